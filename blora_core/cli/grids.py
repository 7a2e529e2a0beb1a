"""`blora grid` and `blora evaluate`."""

from argparse import Namespace

from ..jobs.tasks import Urgency
from ..scripting.destination import check_destination
from ..scripting.execution import execute
from ..scripting.filling import Filler
from ..scripting.options import Options
from ..store.files import write_atomically
from ..store.study import Study, check_cell_count
from ..studies import lab, report
from ..studies.grid import Grid
from ..studies.sheet import sheet_png
from ..studio import Studio
from ..values.text import duration
from .arguments import GRID_OPTIONS
from .reporting import say, say_if_unfinished, started


def grid(options: Namespace) -> None:
    with started(options) as studio:
        _draw_grid(studio, options, scored=False)


def evaluate(options: Namespace) -> None:
    with started(options) as studio:
        study = _draw_grid(studio, options, scored=True)
        write_atomically(options.out / "scores.csv", report.scores_csv(studio, study))
        write_atomically(options.out / "summary.csv", report.summary_csv(studio, study))
        if methods := report.by_method(studio, study):
            write_atomically(options.out / "methods.csv", report.methods_csv(methods))
        for row in methods:
            content, style = ("unknown" if score is None else f"{score:.3f}" for score in (row.content, row.style))
            print(f"{row.method}: content {content}, style {style}, {duration(row.seconds)}")
        for role, mean, spread, count in () if methods else report.summary(studio, study):
            print(f"Likeness to the {role}: mean {mean:.3f}, standard deviation {spread:.3f}, over {count} pictures")


def _draw_grid(studio: Studio, options: Namespace, *, scored: bool) -> Study:
    check_cell_count(len(options.content) * len(options.style) * len(options.alpha) * len(options.seed))
    for path in (options.out / "sheet.png", *options.out.glob("cells/row*-column*.png")):
        check_destination(path, ".png", options.content + options.style)
    filler = Filler(studio, Options.of({name: getattr(options, name) for name in GRID_OPTIONS}))
    contents, styles = ([filler.picture(path) for path in paths] for paths in (options.content, options.style))
    layout = Grid(
        rows=("content", "seed"),
        columns=("style", "alpha"),
        content=tuple(studio.cards.get(picture.card) for picture in contents),
        style=tuple(studio.cards.get(picture.card) for picture in styles),
        alpha=options.alpha,
        seed=options.seed,
        base=filler.without_a_source(),
        files=frozenset(picture.card for picture in contents + styles if picture.pinned),
    )
    methods = list(dict.fromkeys(getattr(options, "method", None) or ()))
    study = lab.methods(studio, layout.but(method=methods)) if methods else layout.study(studio).but(scored=scored)
    say(*filler.notes, study.note if methods else "", *studio.advice(study.outputs), studio.forecast(study))
    studio.keep(study)  # The page lists it, and deleting it there frees its cells.
    execute(studio, studio.plan.study(study), options.device, Urgency.STUDY)
    cells = report.cell_files(studio.library, study)
    for name, key in cells.items():
        write_atomically(options.out / "cells" / name, studio.library.path(key).read_bytes())
    write_atomically(options.out / "sheet.png", sheet_png(studio, study))
    print(f"Wrote {options.out / 'sheet.png'} and its {len(cells)} cells.")
    say_if_unfinished(studio, study.outputs[0].recipe)
    return study
