"""The subcommands that make adapters and pictures."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..jobs.progress import duration
from ..jobs.tasks import Urgency
from ..scripting.destination import check_destination, check_picture_destination, protect_inputs
from ..scripting.execution import execute
from ..scripting.options import NAMES, Options, Order, card_of
from ..scripting.session import draw, local_studio
from ..store.archive import Names
from ..store.card import Card
from ..store.files import write_atomically
from ..store.intake import MaskError, without_system_files
from ..store.output import Output
from ..store.study import Study, check_cell_count
from ..studies import lab, report
from ..studies.batch import batch_study
from ..studies.grid import Grid
from ..studies.sheet import sheet_png
from ..studio import Studio
from ..values.adapter import read_adapter
from ..values.methods import training_by
from ..values.picture import delivered
from ..values.recipe import DRAWING_SETTINGS, Recipe
from ..values.settings import Training, TrainingMethod
from ..values.text import file_name


def train(options: Namespace) -> None:
    pictures = without_system_files(options.pictures)
    check_destination(options.out, ".safetensors", pictures)
    with _studio(options) as studio:
        card = studio.intake.pictures(pictures, _training(options, studio.spec.profile.training))
        execute(studio, studio.plan.learning(card), options.device)
        write_atomically(options.out, replace(read_adapter(studio.library.path(card.key)), name=card.label).to_bytes())
        print(f"Wrote {options.out}. Its trigger is {card.origin.trigger}.")


def stylize(arguments: Namespace) -> None:
    options = _options(arguments)
    suffix = check_picture_destination(arguments.out, options.inputs)
    with _studio(arguments, options) as studio:
        order = Order(studio, options)
        recipe = order.recipe()
        _say(*order.notes, *recipe.advice)
        write_atomically(arguments.out, delivered(draw(studio, recipe, arguments.device), suffix))
        print(f"Wrote {arguments.out}: {recipe.main_text}")
        _print_note(studio, recipe)


def batch(arguments: Namespace) -> None:
    """A file that cannot be used costs only itself, and the exit status says that there was one."""
    options, out = _options(arguments), arguments.out.resolve()
    paths = [path for path in without_system_files(arguments.pictures) if not _is_earlier_output(path, out)]
    check_destination(out / "any.png", ".png", ())
    with _studio(arguments, options) as studio:
        order, recipes = Order(studio, options), dict[Path, tuple[Card, Recipe]]()
        photos, problems = studio.intake.photos(paths)
        for path, photo in photos.items():
            try:
                recipes[path] = photo, order.recipe(photo)
            except MaskError as error:
                problems.append(str(error))
        _say(*order.notes, *problems)
        study, files = batch_study(list(recipes.values())), _file_names(recipes, arguments.format)
        for name in files:
            protect_inputs(out / name, [path for path in (*paths, *options.inputs) if path.name == name])
        _say(*study.outputs[0].recipe.advice, studio.plan.forecast(study))
        studio.keep(study)  # The Gallery lists it, and a second run draws only what is missing.
        execute(studio, studio.plan.study(study), arguments.device, Urgency.STUDY)

        def write(name: str, output: Output) -> None:
            write_atomically(out / name, delivered(studio.library.path(output.key).read_bytes(), arguments.format))

        with ThreadPoolExecutor(2) as threads:
            list(threads.map(write, files, study.outputs))
    print(f"Wrote {len(files)} pictures to {arguments.out}.")
    if problems:
        raise InputError(f"{len(problems)} of the {len(paths)} files were left out. {problems[0]}")


def grid(options: Namespace) -> None:
    with _studio(options) as studio:
        _draw_grid(studio, options, scored=False)


def evaluate(options: Namespace) -> None:
    with _studio(options) as studio:
        study = _draw_grid(studio, options, scored=True)
        write_atomically(options.out / "scores.csv", report.scores_csv(studio, study))
        write_atomically(options.out / "summary.csv", report.summary_csv(studio, study))
        if methods := report.by_method(studio, study):
            write_atomically(options.out / "methods.csv", report.methods_csv(studio, study))
        for row in methods:
            content, style = ("unknown" if score is None else f"{score:.3f}" for score in (row.content, row.style))
            print(f"{row.method}: content {content}, style {style}, {duration(row.seconds)}")
        for role, mean, spread, count in () if methods else report.summary(studio, study):
            print(f"Likeness to the {role}: mean {mean:.3f}, standard deviation {spread:.3f}, over {count} pictures")


@contextmanager
def _studio(arguments: Namespace, options: Options | None = None) -> Iterator[Studio]:
    with local_studio(arguments.model, arguments.device, options) as studio:
        _say(studio.spec.profile.note)
        yield studio


def _training(options: Namespace, usual: Training) -> Training:
    """ConsisLoRA's file is its last phase's, which serves as a content and as a style."""
    method: TrainingMethod = "consislora-style" if options.method == "consislora" else options.method
    if options.blocks and method != "b-lora":
        raise InputError("Only B-LoRA takes --blocks. The other methods have their own.")
    chosen = {name: getattr(options, name) for name in ("steps", "rank", "lr", "seed", "prompt", "blocks")}
    return (usual if method == "b-lora" else training_by(method, usual)).overridden(**chosen)


def _options(arguments: Namespace) -> Options:
    return Options.of({name: getattr(arguments, name, None) for name in NAMES})


def _is_earlier_output(path: Path, out: Path) -> bool:
    """An output folder may lie within the photos' own, or be it."""
    return path.resolve().is_relative_to(out) and bool(re.search(r"_strength-.*_\d+x\d+(-\d+)?$", path.stem))


def _file_names(recipes: Mapping[Path, tuple[Card, Recipe]], suffix: str) -> list[str]:
    names = Names()
    stems = (
        f"{path.stem[:60]}_{recipe.file_stem.removeprefix(file_name(recipe.subject) + '_')}"
        for path, (_, recipe) in recipes.items()
    )
    return [names.new(stem, suffix) for stem in stems]


def _card(studio: Studio, path: Path) -> Card:
    card = card_of(studio, path)
    _say(card.left_out and f"{path.name}: {card.left_out}")
    return card


def _say(*lines: str) -> None:
    for line in filter(None, lines):
        print(line, flush=True)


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
        settings={name: getattr(options, name) for name in DRAWING_SETTINGS}
        | ({"finish": False} if options.no_finish else {}),
    )
    methods = list(dict.fromkeys(getattr(options, "method", None) or ()))
    study = lab.methods(studio, layout.but(method=methods)) if methods else layout.study(studio).but(scored=scored)
    _say(study.note if methods else "")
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
