"""What a person has in front of them. It lives on the server, so a reload or a second tab finds it as it was."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from blora_core.errors import InputError
from blora_core.jobs.tasks import Shot
from blora_core.store.files import write_atomically
from blora_core.studio import Studio
from blora_core.values.value import Stored, Text

Role = Literal["content", "style", "blend"]
_editing = threading.RLock()  # Also for reading: Windows will not replace a file that is open.


class Desk(Stored):
    slots: dict[Role, str] = {}  # Card ids.
    form: dict[str, Any] = {}  # The Create tab's controls, as last touched.
    shots: tuple[Shot, ...] = ()  # The latest request.
    viewing: Text = ""  # The key of the result on the stage, if one was picked.
    sketching: bool = False  # Whether the slots have had a new picture since.
    mode: Literal["result", "beside", "wipe"] = "result"
    history_page: int = 0
    library_page: int = 0
    chosen: dict[Role, tuple[str, ...]] = {}  # The cards picked for comparisons.
    studies: dict[str, str] = {}  # The key of the study that each tab shows.


def read_desk(studio: Studio) -> Desk:
    try:
        with _editing:
            return Desk.parse(_path(studio).read_bytes())
    except (OSError, InputError):
        return Desk()


def edit_desk(studio: Studio, edit: Callable[[Desk], Desk]) -> Desk:
    with _editing:
        desk = edit(before := read_desk(studio))
        if desk != before:
            write_atomically(_path(studio), desk.model_dump_json().encode())
        return desk


def _path(studio: Studio) -> Path:
    """One for each model: the mini model's steps and rate would ruin SDXL's pictures."""
    return studio.library.scratch / f"desk-{studio.base.model.id}.json"
