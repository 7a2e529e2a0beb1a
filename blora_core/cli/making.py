"""The subcommands that make adapters and pictures."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..jobs.queue import Jobs
from ..jobs.tasks import Urgency
from ..store.card import Card
from ..store.config import Config
from ..store.files import write_atomically
from ..store.output import Output
from ..store.study import Study, check_cell_count
from ..studies import report
from ..studies.grid import Grid
from ..studies.sheet import sheet_png
from ..studio import Studio
from ..values.adapter import read_adapter
from ..values.model_spec import MINI, find_model
from ..values.recipe import DRAWING_SETTINGS, SETTINGS, Recipe
from .destination import check_destination
from .execution import execute


def train(options: Namespace) -> None:
    check_destination(options.out, ".safetensors", options.pictures)
    with _studio(options) as studio:
        chosen = {name: getattr(options, name) for name in ("steps", "rank", "lr", "seed", "prompt", "blocks")}
        card = studio.intake.pictures(options.pictures, studio.spec.profile.training.overridden(**chosen))
        execute(studio, studio.plan.learning(card), options.device)
        write_atomically(options.out, replace(read_adapter(studio.library.path(card.key)), name=card.label).to_bytes())
        print(f"Wrote {options.out}. Its trigger is {card.origin.trigger}.")


def stylize(options: Namespace) -> None:
    check_destination(options.out, ".png", [options.content, options.recipe, *(options.style or ())])
    earlier = Recipe.from_png(options.recipe) if options.recipe else None
    if earlier and earlier.model == find_model(MINI).model:
        options.model = options.model or MINI
    with _studio(options) as studio:
        output = Output.result(_recipe(studio, options, earlier and studio.recipes.relinked(earlier)))
        for advice in output.recipe.advice:
            print(advice, flush=True)
        execute(studio, studio.plan.results([output]), options.device)
        write_atomically(options.out, studio.library.path(output.key).read_bytes())
        print(f"Wrote {options.out}: {output.recipe.main_text}")
        _print_note(studio, output.recipe)


def grid(options: Namespace) -> None:
    with _studio(options) as studio:
        _draw_grid(studio, options, scored=False)


def evaluate(options: Namespace) -> None:
    with _studio(options) as studio:
        study = _draw_grid(studio, options, scored=True)
        write_atomically(options.out / "scores.csv", report.scores_csv(studio, study))
        write_atomically(options.out / "summary.csv", report.summary_csv(studio, study))
        for role, mean, spread, count in report.summary(studio, study):
            print(f"Likeness to the {role}: mean {mean:.3f}, standard deviation {spread:.3f}, over {count} pictures")


@contextmanager
def _studio(options: Namespace) -> Iterator[Studio]:
    if options.device or not options.model:
        from ..engine.hardware import survey  # noqa: PLC0415  torch takes seconds to import.

        spec = survey(options.device).spec(options.model)
    else:
        spec = find_model(options.model)
    if spec.profile.note:
        print(spec.profile.note, flush=True)
    config = Config.from_environment()
    studio = Studio(config, spec, Jobs(config, spec))
    with studio.all_or_nothing():
        yield studio


def _recipe(studio: Studio, options: Namespace, earlier: Recipe | None) -> Recipe:
    """The earlier recipe, or the usual one, with whatever the options change."""
    content, styles = (earlier.content, earlier.styles) if earlier else (None, ())
    if options.content:
        content = _card(studio, options.content, options.content_trigger).as_content(content.weight if content else 1)
    if options.style:
        weights = [style.weight for style in styles] + [1 / len(options.style)] * len(options.style)
        cards = [_card(studio, path, options.style_trigger) for path in options.style]
        styles = tuple(card.as_style(weight) for card, weight in zip(cards, weights, strict=False))
    if options.alpha and styles:
        if len(options.alpha) != len(styles):
            raise InputError(f"Give one --alpha for each of the {len(styles)} styles.")
        styles = tuple(style.but(weight=alpha) for style, alpha in zip(styles, options.alpha, strict=True))
    content = content and content.overridden(weight=options.content_alpha)

    chosen = {name: getattr(options, name) for name in ("prompt", *SETTINGS)}
    chosen["block_prompts"] = (earlier.block_prompts if earlier else {}) | dict(options.block_prompt or ())
    if not earlier:
        return studio.recipes.new(content, styles, size=options.size, finish=options.finish, **chosen)
    recipe = earlier.overridden(content=content, styles=styles, **Recipe.own_choices(chosen))
    return _refinished(studio, recipe, options).with_choices(chosen)


def _refinished(studio: Studio, recipe: Recipe, options: Namespace) -> Recipe:
    """An earlier recipe is finished as it was, or not at all, unless the options say otherwise."""
    if options.finish is False or not (recipe.finish or options.brush is not None):
        return recipe.but(finish=None).overridden(size=options.size)
    if options.content or not recipe.finish:
        return studio.recipes.finished(recipe, options.size)
    if options.style:
        return studio.recipes.finished(recipe, options.size or recipe.finish.size)
    return recipe.but(finish=recipe.finish.overridden(size=options.size))


def _card(studio: Studio, path: Path, trigger: str | None = None) -> Card:
    card = studio.intake.files([path], trigger=trigger)
    if card.left_out:
        print(f"{path.name}: {card.left_out}")
    return card


def _draw_grid(studio: Studio, options: Namespace, *, scored: bool) -> Study:
    check_cell_count(len(options.content) * len(options.style) * len(options.alpha) * len(options.seed))
    for path in (options.out / "sheet.png", *options.out.glob("cells/row*-column*.png")):
        check_destination(path, ".png", options.content + options.style)
    layout = Grid(
        rows=("content", "seed"),
        columns=("style", "alpha"),
        content=tuple(_card(studio, path) for path in options.content),
        style=tuple(_card(studio, path) for path in options.style),
        alpha=options.alpha,
        seed=options.seed,
        settings={name: getattr(options, name) for name in ("finish", *DRAWING_SETTINGS)},
    )
    study = layout.study(studio).but(scored=scored)
    print(studio.plan.forecast(study), flush=True)
    studio.keep(study)  # The page lists it, and deleting it there frees its cells.
    execute(studio, studio.plan.study(study), options.device, Urgency.STUDY)
    cells = report.cell_files(studio.library, study)
    for name, key in cells.items():
        write_atomically(options.out / "cells" / name, studio.library.path(key).read_bytes())
    write_atomically(options.out / "sheet.png", sheet_png(studio.library, study))
    print(f"Wrote {options.out / 'sheet.png'} and its {len(cells)} cells.")
    _print_note(studio, study.outputs[0].recipe)
    return study


def _print_note(studio: Studio, recipe: Recipe) -> None:
    profile = studio.spec.profile
    if profile.finish and not recipe.finish:
        print(f"This is what the {studio.spec.model.name} model draws by itself, without its finish.")
