"""A study as files and figures: its cells, its scores and their means."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..store.archive import table
from ..store.library import Library
from ..store.output import Scores
from ..store.study import Study
from ..studio import Studio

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


def scores_csv(studio: Studio, study: Study) -> bytes:
    rows: list[Sequence[object]] = [("content", "style", "alpha", "seed", "content_score", "style_score")]
    for output in study.outputs:
        recipe, scores = output.recipe, studio.scores(output) or Scores(content=None, style=None)
        names = (part.name for part in recipe.ingredients)
        rows.append((*names, recipe.styles[0].weight, recipe.seed, scores.content, scores.style))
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
