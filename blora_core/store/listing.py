"""Remembers what was worked out from large folders, for as long as they stay as they are."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

LARGE = 1000  # Smaller folders are read afresh: that is quick, and right also where a folder's time is not kept.
CLOCK_TICK = 50_000_000  # Nanoseconds within which two changes may get the same time.
_Item = TypeVar("_Item")


def listed(name: str, folders: tuple[Path, ...], read: Callable[[], Sequence[_Item]]) -> Sequence[_Item]:
    """What `read` gives. Every file is written by a rename, which changes the time of its folder."""
    times = tuple(folder.stat().st_mtime_ns if folder.exists() else 0 for folder in folders)
    memory = _memory(name, folders)
    items: Sequence[_Item] | None = memory.get(times)
    if items is None:
        settled = time.time_ns() - max(times) > CLOCK_TICK
        items = read()
        memory.clear()
        if settled and len(items) >= LARGE:
            memory[times] = items
    return items


@lru_cache(maxsize=64)
def _memory(_name: str, _folders: tuple[Path, ...]) -> dict[tuple[int, ...], Any]:
    return {}
