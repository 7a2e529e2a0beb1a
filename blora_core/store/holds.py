"""Cards that a running process or an open window is working with. A hold ends by itself, should its holder die."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .files import write_atomically
from .library import Library


@dataclass(frozen=True)
class Hold:
    """A file of card ids, whose time is when it ends."""

    library: Library
    name: str
    seconds: float

    def add(self, card_id: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            print(card_id, file=file)
        self._renew()

    def replace(self, card_ids: Iterable[str]) -> None:
        listing = "\n".join(sorted(card_ids)).encode()
        with suppress(FileNotFoundError):
            if self._path.read_bytes() == listing:
                return self._renew()
        with self.library.lock_keeping():
            write_atomically(self._path, listing)
            return self._renew()

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    @property
    def active(self) -> bool:
        with suppress(FileNotFoundError):
            return self._path.stat().st_mtime > time.time()
        return False

    @property
    def _path(self) -> Path:
        return self.library.scratch / "holds" / self.name

    def _renew(self) -> None:
        os.utime(self._path, (time.time(), time.time() + self.seconds))


def held_cards(library: Library) -> set[str]:
    """The ids in all holds. Those that have ended are removed."""
    ids: set[str] = set()
    for path in library.scratch.glob("holds/[!.]*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime > time.time():
                ids.update(path.read_text().split())
            else:
                path.unlink()
    return ids
