"""The subcommands that make adapters and pictures."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..jobs.queue import Jobs
from ..jobs.tasks import Output
from ..store.card import Card
from ..store.config import Config
from ..store.files import write_atomically
from ..studies import report
from ..studies.grid import Grid
from ..studies.sheet import sheet_png
from ..studies.study import Study, check_cell_count
from ..studio import Studio
from ..values.adapter import read_adapter
from ..values.model_spec import MINI, find_model
from ..values.recipe import Recipe
from ..values.settings import Sampling
from .execution import execute


def train(options: Namespace) -> None:
    _check_out(options.out, ".safetensors")
    with _studio(options) as studio:
        chosen = {name: getattr(options, name) for name in ("steps", "rank", "lr", "seed", "prompt", "blocks")}
        card = studio.intake.pictures(options.pictures, studio.spec.profile.training.overridden(**chosen))
        execute(studio, studio.plan_learning(card), options.device)
        write_atomically(options.out, read_adapter(studio.library.path(card.key)).to_bytes())
        print(f"Wrote {options.out}. Its trigger is {card.origin.trigger}.")


def stylize(options: Namespace) -> None:
    _check_out(options.out, ".png")
    earlier = Recipe.from_png(options.recipe) if options.recipe else None
    if earlier and earlier.model == find_model(MINI).model:
        options.model = options.model or MINI
    with _studio(options) as studio:
        output = Output.result(_recipe(studio, options, earlier))
        execute(studio, studio.plan_results([output]), options.device)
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
        from ..engine.devices import default_model, find_device  # noqa: PLC0415  torch takes seconds to import.

        device = find_device(options.device)
        options.model = options.model or default_model(device)
    config, spec = Config.from_environment(), find_model(options.model)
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

    chosen = {name: getattr(options, name) for name in ("prompt", "keep_colours", "preset", "negative", "seed")}
    chosen["block_prompts"] = (earlier.block_prompts if earlier else {}) | dict(options.block_prompt or ())
    chosen["sampling"] = _sampling(earlier.sampling if earlier else studio.spec.profile.sampling, options)
    if earlier:
        return _refinished(studio, earlier.overridden(content=content, styles=styles, **chosen), options)
    return studio.recipe(content, styles, size=options.size, finish=options.finish, brush=options.brush, **chosen)


def _refinished(studio: Studio, recipe: Recipe, options: Namespace) -> Recipe:
    """An earlier recipe is finished as it was, or not at all, unless the options say otherwise."""
    if options.finish is False or not (recipe.finish or options.brush is not None):
        return recipe.but(finish=None).overridden(size=options.size)
    if not recipe.finish:
        return studio.finished(recipe, options.size, options.brush)
    finish = recipe.finish.overridden(size=options.size, brush=options.brush)
    if options.content or options.style:
        return studio.finished(recipe, options.size if options.content else finish.size, finish.brush)
    return recipe.but(finish=finish)


def _sampling(usual: Sampling, options: Namespace) -> Sampling:
    return usual.using(options.sampler).overridden(steps=options.steps, guidance=options.guidance)


def _card(studio: Studio, path: Path, trigger: str | None = None) -> Card:
    card = studio.intake.files([path], trigger=trigger)
    if card.left_out:
        print(f"{path.name}: {card.left_out}")
    return card


def _draw_grid(studio: Studio, options: Namespace, *, scored: bool) -> Study:
    check_cell_count(len(options.content) * len(options.style) * len(options.alpha) * len(options.seed))
    _check_out(options.out / "sheet.png", ".png")
    layout = Grid(
        rows=("content", "seed"),
        columns=("style", "alpha"),
        content=tuple(_card(studio, path) for path in options.content),
        style=tuple(_card(studio, path) for path in options.style),
        alpha=options.alpha,
        seed=options.seed,
        sampling=_sampling(studio.spec.profile.sampling, options),
        finish=options.finish,
        brush=options.brush,
    )
    study = layout.study(studio).but(scored=scored)
    print(study.forecast(studio), flush=True)
    execute(studio, study.plan(studio), options.device)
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
    elif profile.note:
        print(profile.note)


def _check_out(path: Path, suffix: str) -> None:
    """Refuse now what could not be written after the work is done."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"--out must name a {suffix} file, not {path}.")
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a folder that you may write to.")
