"""What one window has in front of it. It lives on the server, so a reload finds it as it was."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict

from blora_core.errors import InputError
from blora_core.store.files import write_atomically
from blora_core.store.library import Library
from blora_core.store.output import Output
from blora_core.values.recipe import Recipe
from blora_core.values.value import Stored, Text, digest

Role = Literal["content", "style", "blend"]
KEPT_WINDOWS = 30
OPEN_SECONDS = 80  # A window in the background is heard from once a minute.
_editing = threading.RLock()  # Also for reading: Windows will not replace a file that is open.


class Workspace(Stored):
    model_config = ConfigDict(extra="ignore")

    tab: str = "create"
    form: dict[str, Any] = {}  # Every control, by name.
    pages: dict[str, tuple[str, int]] = {}  # For each list, what it was narrowed to and the page that it is at.

    slots: dict[Role, str] = {}  # Card ids.
    dropped: tuple[str, ...] = ()  # Those of them that came into the library by way of a slot.
    batch: tuple[tuple[str, Text], ...] = ()  # In place of a content: each photo's card and name.
    asking: bool = False  # Whether those may still turn out to be one subject.
    tool: Literal["", "mask", "frame"] = ""  # The dialog that is open on the content.
    selecting: str = ""  # The key of the part that was last clicked there.
    cropping: str = ""  # The id of the card whose crop is open.
    restored: tuple[Recipe, Recipe] | None = (
        None  # A recipe that the controls cannot express, and what they make of it.
    )

    requests: tuple[tuple[Output, ...], ...] = ()  # The latest one, after any earlier ones that are unfinished.
    redrawn: str = ""  # The key of what a slider last asked for.
    viewing: Text = ""  # The key of the result in the result pane, if one was picked.
    sketching: bool = False  # Whether the slots have had a new picture since.
    mode: Literal["result", "beside", "wipe"] = "result"

    marked: dict[str, tuple[str, ...]] = {}  # The cards picked for studies, by tab and role.
    studies: dict[str, str] = {}  # The key of the study that each tab shows.

    shelf: Text = "all"  # What the Gallery lists.
    inside: Text = ""  # The batch or study that it has open,
    enlarged: Text = ""  # and the picture.
    selected: tuple[str, ...] = ()

    @property
    def project(self) -> str | None:
        """The one whose shelf the Gallery lists."""
        return self.shelf.removeprefix("project ") if self.shelf.startswith("project ") else None

    @property
    def card_ids(self) -> list[str]:
        return [*self.slots.values(), *(card_id for card_id, _ in self.batch)]


@dataclass(frozen=True)
class Window:
    library: Library
    name: str

    @classmethod
    def of(cls, library: Library, model: str, token: str) -> "Window":
        """Each model has its own: the mini model's steps and rate would ruin SDXL's pictures."""
        return cls(library, f"desk-{model}-{digest(token)}")

    def open(self) -> None:
        """A new window starts as a copy of the one that was used last."""
        with _editing:
            others = self._others()
            if others and not self._path.exists():
                write_atomically(self._path, others[0].read_bytes())
            for forgotten in others[KEPT_WINDOWS:]:
                forgotten.unlink()
                forgotten.with_suffix(".open").unlink(missing_ok=True)

    def read(self) -> Workspace:
        with suppress(OSError, InputError), _editing:
            return Workspace.parse(self._path.read_bytes())
        return Workspace()

    def edit(self, change: Callable[[Workspace], Workspace]) -> Workspace:
        with _editing:
            workspace = change(before := self.read())
            if workspace != before:
                write_atomically(self._path, workspace.model_dump_json().encode())
            return workspace

    def stay_open(self) -> None:
        with suppress(OSError):
            self._path.with_suffix(".open").touch()

    def cards_in_other_windows(self) -> set[str]:
        with _editing:
            signs = (path.with_suffix(".open") for path in self._others())
            heard = (sign for sign in signs if sign.exists() and time.time() - sign.stat().st_mtime < OPEN_SECONDS)
            return {card for path in heard for card in Window(self.library, path.stem).read().card_ids}

    @property
    def _path(self) -> Path:
        return self.library.scratch / f"{self.name}.json"

    def _others(self) -> list[Path]:
        paths = set(self.library.scratch.glob(f"{self.name.rpartition('-')[0]}*.json")) - {self._path}
        return sorted(paths, key=lambda path: -path.stat().st_mtime)
