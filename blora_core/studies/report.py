"""A study as files and figures: its cells, its scores and their means."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..store.archive import table
from ..store.library import Library
from ..store.output import Output, Scores
from ..store.study import Study
from ..studio import Studio
from ..values import wording
from ..values.adapter import seconds_to_learn
from ..values.recipe import seconds_to_draw

ROLES = ("content", "style")


def cell_files(library: Library, study: Study) -> dict[str, str]:
    """The key of each finished cell, by a file name that holds no text of the user's."""
    return {
        f"row{row:03}-column{column:03}.png": output.key
        for row, outputs in enumerate(study.table, 1)
        for column, output in enumerate(outputs, 1)
        if output and library.has(output.key)
    }


def sweep(studio: Studio, study: Study) -> dict[str, dict[float, float]]:
    """For content and for style, the mean score at each strength."""
    by_alpha = defaultdict(list)
    for output in study.outputs:
        if output.recipe.styles and (scores := studio.scores(output)):
            by_alpha[output.recipe.styles[0].weight].append(scores)
    return {
        role: {alpha: statistics.mean(known) for alpha in sorted(by_alpha) if (known := _known(by_alpha[alpha], role))}
        for role in ROLES
    }


class MethodRow(NamedTuple):
    """Means over the pairs. The seconds are from two new pictures to a first result, as they were taken."""

    method: str
    content: float | None
    style: float | None
    seconds: float


def by_method(studio: Studio, study: Study) -> list[MethodRow]:
    """For a study whose columns are methods, and otherwise nothing."""
    columns = [[output for output in column if output] for column in zip(*study.table, strict=True)]
    methods = [outputs[0].recipe.by.label for outputs in columns if outputs]
    if study.kind != "lab" or methods != [column.label for column in study.columns]:
        return []
    rows = []
    for outputs in columns:
        scores = list(filter(None, map(studio.scores, outputs)))
        content, style = (statistics.mean(known) if (known := _known(scores, role)) else None for role in ROLES)
        seconds = statistics.mean(_seconds(studio.library, output) for output in outputs)
        rows.append(MethodRow(outputs[0].recipe.method, content, style, seconds))
    return rows


def methods_csv(rows: Sequence[MethodRow]) -> bytes:
    return table([MethodRow._fields, *rows])


def _seconds(library: Library, output: Output) -> float:
    cards = library.find_cards(part.adapter for part in output.recipe.adapters)
    learned = {one.key for card in cards for one in (card, *card.parents)}
    return seconds_to_draw(library.path(output.key)) + sum(seconds_to_learn(library.path(key)) for key in learned)


def scores_csv(studio: Studio, study: Study) -> bytes:
    rows: list[Sequence[object]] = [("content", "style", "alpha", "seed", "content_score", "style_score", "method")]
    for output in study.outputs:
        recipe, scores = output.recipe, studio.scores(output) or Scores(content=None, style=None)
        names = wording.subject(recipe), recipe.styles[0].name
        rows.append((*names, recipe.styles[0].weight, recipe.seed, scores.content, scores.style, recipe.method))
    return table(rows)


def summary(studio: Studio, study: Study) -> list[tuple[str, float, float, int]]:
    """Each role's mean score, sample standard deviation and count."""
    scores = list(filter(None, map(studio.scores, study.outputs)))
    known = {role: values for role in ROLES if (values := _known(scores, role))}
    return [(role, statistics.mean(v), statistics.stdev(v) if len(v) > 1 else 0.0, len(v)) for role, v in known.items()]


def summary_csv(studio: Studio, study: Study) -> bytes:
    rows = [(*row, studio.config.scorer, studio.spec.model.name) for row in summary(studio, study)]
    return table([("score", "mean", "std", "count", "scorer", "model"), *rows])


def _known(scores: Iterable[Scores], role: str) -> list[float]:
    return [value for each in scores if (value := getattr(each, role)) is not None]
