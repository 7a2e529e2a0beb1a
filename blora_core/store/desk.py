"""What one window of the page has in front of it, as a file. The page says what is in it."""

import threading
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .files import write_atomically
from .holds import Hold
from .library import Library

KEPT_WINDOWS = 30
OPEN_SECONDS = 80  # A window in the background is heard from once a minute.
_editing = threading.RLock()  # Also for reading: Windows will not replace a file that is open.


@dataclass(frozen=True)
class Desk:
    library: Library
    model: str  # Each has its own desks: the mini model's steps and rate would ruin SDXL's pictures.
    window: str  # A digest.

    @property
    def hold(self) -> Hold:
        """It lasts for as long as the window is open."""
        return Hold(self.library, self._path.stem, OPEN_SECONDS)

    def open(self) -> None:
        """A new window starts as a copy of the one that was used last."""
        with _editing:
            others = self._others()
            if others and not self._path.exists():
                self.write(others[0].read())
            for forgotten in others[KEPT_WINDOWS:]:
                forgotten._path.unlink()

    def editing(self) -> AbstractContextManager[object]:
        return _editing

    def read(self) -> bytes:
        with suppress(OSError), _editing:
            return self._path.read_bytes()
        return b""

    def write(self, data: bytes) -> None:
        write_atomically(self._path, data)

    def other_open_ones(self) -> list["Desk"]:
        with _editing:
            return [desk for desk in self._others() if desk.hold.active]

    @property
    def _path(self) -> Path:
        return self.library.scratch / f"desk-{self.model}-{self.window}.json"

    def _others(self) -> list["Desk"]:
        """The same model's other desks, from the one that was used last."""
        paths = set(self.library.scratch.glob(f"desk-{self.model}-*.json")) - {self._path}
        latest_first = sorted(paths, key=lambda path: -path.stat().st_mtime)
        return [replace(self, window=path.stem.rpartition("-")[2]) for path in latest_first]
