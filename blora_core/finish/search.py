"""Finds the style's nearest patch for each of a picture's.

Every product here is of whole numbers that float32 holds exactly. So no rounding depends on how the matrix library
divides its work, which would change some choices, and with them the picture.
"""

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from .filters import Pixels

PATCH = 8
MEAN_WEIGHT, CHROMA_WEIGHT = 0.63, 0.85
_PRECISION, _CHUNK = 256, 512


def _cosines() -> Pixels:
    """(192, 27): the 21 lowest frequencies of a patch's tones, and 3 for each of its colour channels."""
    waves = np.cos(np.pi * np.outer(np.arange(PATCH), np.arange(PATCH) + 0.5) / PATCH)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    columns = []
    for channel, limit, weight in zip(np.eye(3), (6, 2, 2), (1, CHROMA_WEIGHT, CHROMA_WEIGHT), strict=True):
        for down in range(limit):
            for across in range(limit - down):
                pattern = np.outer(waves[down], waves[across]) * (1 if down + across else MEAN_WEIGHT)
                columns.append(np.outer(pattern, channel * weight).ravel())
    return (np.array(columns).T * _PRECISION).round().astype(np.float32)


_COSINES = _cosines()
_THREADS = ThreadpoolController()


def nearest(patches: Pixels, candidates: Pixels, spread: float, groups: int, random: Generator) -> Pixels:
    """The number of a candidate for each patch. Both are (count, 8, 8, 3) bytes.

    `spread`, from 0 to 1, is how far candidates that nothing would choose are helped. Without it flat ones take over.
    Each patch chooses from a random one of so many `groups`. That is faster, and an even area does not repeat a mark.
    """
    # On so small products, the matrix library's threads gain nothing, and spin against another worker's.
    with _THREADS.limit(limits=1, user_api="blas"):
        return _nearest(_described(patches), _described(candidates), spread, groups, random)


def _nearest(queries: Pixels, keys: Pixels, spread: float, groups: int, random: Generator) -> Pixels:
    lengths = (keys * keys).sum(1)
    distances = lengths - 2 * queries[random.integers(len(queries), size=512)] @ keys.T
    handicaps = (distances - distances.min(1, keepdims=True)).min(0)
    # With a 1 after each query, one product gives the distances less a constant.
    costs = np.vstack([-2 * keys.T, lengths - (spread * handicaps).round()])
    queries = np.pad(queries, ((0, 0), (0, 1)), constant_values=1)

    chosen, dealt = np.empty(len(queries), int), random.integers(groups, size=len(queries))
    for group in range(groups):
        members, own_costs = np.flatnonzero(dealt == group), costs[:, group::groups].copy()
        for start in range(0, len(members), _CHUNK):
            chunk = members[start : start + _CHUNK]
            chosen[chunk] = group + groups * (queries[chunk] @ own_costs).argmin(1)
    return chosen


def _described(patches: Pixels) -> Pixels:
    centred = patches.reshape(len(patches), -1) - np.float32(128)
    description: Pixels = (centred @ _COSINES / _PRECISION).round()
    return description
