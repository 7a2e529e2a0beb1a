"""All that a person has made: results, batches and studies."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ..errors import InputError
from .library import Library
from .listing import listed
from .marks import lone_cells
from .output import Output
from .study import open_study


class Entry(NamedTuple):
    created: float
    key: str
    members: tuple[str, ...]  # The files that it is found by: a result, a batch's results, or a study.

    @property
    def shelf(self) -> str:
        folder = "batches" if self.key.startswith("studies/batch-") else self.key.partition("/")[0]
        return "results" if folder == "cells" else folder


@dataclass(frozen=True)
class Gallery:
    library: Library

    @cached_property
    def entries(self) -> Sequence[Entry]:
        """Newest first. Results that were asked for together are one entry, whose key names no file."""
        folders = tuple(self.library.root / name for name in ("results", "studies", "marks"))
        return listed("gallery", folders, self._read_entries)

    def alone(self, keys: Iterable[str]) -> list[Entry]:
        """An entry for each of these files that is there."""
        entries = []
        for key in keys:
            with suppress(FileNotFoundError, InputError):
                entries.append(Entry(os.stat(self.library.path(key)).st_mtime, key, (key,)))
        return entries

    def pictures(self, *keys: str) -> list[str]:
        """The finished pictures that entries stand for."""
        pictures: list[str] = []
        for key in self.files(*keys):
            own = [output.key for output in outputs_of(self.library, key)] if is_study(key) else [key]
            with suppress(InputError):
                pictures += filter(self.library.has, own)
        return list(dict.fromkeys(pictures))

    def files(self, *keys: str) -> list[str]:
        """The keys, with each batch's results in its place."""
        return [file for key in keys for file in (self._batches.get(key, ()) if key.startswith("batches/") else [key])]

    @cached_property
    def _batches(self) -> dict[str, tuple[str, ...]]:
        return {entry.key: entry.members for entry in self.entries if entry.members[1:]}

    def _read_entries(self) -> list[Entry]:
        others = self.alone([*self.library.keys("studies"), *lone_cells(self.library)])
        return sorted([*self._results(), *others], reverse=True)

    def _results(self) -> Iterable[Entry]:
        for batch, together in groupby(self.library.history(), lambda key: key[:-4].split("-", 2)[1:2] or [key]):
            keys = tuple(together)[::-1]
            started = keys[0].removeprefix("results/").partition("-")[0]
            created = int(started) / 1e9 if started.isdecimal() and len(started) < 20 else 0
            yield Entry(created, f"batches/{batch[0]}" if keys[1:] else keys[0], keys)


def is_study(key: str) -> bool:
    return key.startswith("studies/")


def outputs_of(library: Library, key: str) -> list[Output]:
    """A picture, or a study's cells. A file that is damaged or gone has none."""
    with suppress(InputError):
        return open_study(library, key).outputs if is_study(key) else [library.output(key)]
    return []
