"""The supplement's user study, for one's own pictures: pick between two settings without knowing which is which."""

import math
import random
import time
from statistics import NormalDist

from ..errors import InputError
from ..store.study import Picks, Study, picks_key
from ..studio import Studio
from .grid import LABELS, Dimension, Grid


def blind_study(studio: Studio, grid: Grid, setting: Dimension) -> Study:
    """A row for each pair and seed of the grid, and a column for each of the setting's two values."""
    if len(set(values := getattr(grid, setting))) != 2 or len(values) != 2:
        raise InputError(f"A blind pick needs exactly two different values of {LABELS[setting].lower()}.")
    rows = [name for name in ("content", "style", "seed") if name != setting and getattr(grid, name)]
    study = grid.but(rows=rows, columns=[setting]).study(studio)
    if any(len({output.recipe.drawn_alike for output in row if output}) < 2 for row in study.table):
        raise InputError("Those two would draw the same picture, so there would be nothing to pick.")
    title = f"Blind pick: {' or '.join(column.label for column in study.columns)}"
    swapped = [random.random() < 0.5 for _ in study.rows]
    return study.but(title=title, note="", scored=False, swapped=swapped, started=time.time())


def picks(studio: Studio, study: Study) -> Picks:
    return studio.library.load(picks_key(study), Picks) or Picks()


def pick(studio: Studio, study: Study, row: int, side: int) -> None:
    """Record that the picture on the left (0) or the right (1) of a row is the better one."""
    if not 0 <= row < len(study.swapped):
        raise InputError("That pair is not part of this blind pick.")
    earlier = picks(studio, study)
    studio.library.save(picks_key(study), earlier.but(columns={row: side ^ study.swapped[row]} | earlier.columns))


def wilson_interval(wins: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share (Wilson, 1927), which stays honest for a handful of trials."""
    z = NormalDist().inv_cdf(0.975)
    centre, reach = wins + z**2 / 2, z * math.sqrt(wins * (trials - wins) / trials + z**2 / 4)
    return max(0, (centre - reach) / (trials + z**2)), min(1, (centre + reach) / (trials + z**2))
