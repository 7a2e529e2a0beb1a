"""What a person has in front of them. It lives on the server, so a reload or a second tab finds it as it was."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from blora_core.errors import InputError
from blora_core.store.files import write_atomically
from blora_core.store.output import Output
from blora_core.studio import Studio
from blora_core.values.value import Stored, Text

Role = Literal["content", "style", "blend"]
_editing = threading.RLock()  # Also for reading: Windows will not replace a file that is open.


class Workspace(Stored):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    slots: dict[Role, str] = {}  # Card ids.
    dropped: tuple[str, ...] = ()  # Those of them that came into the library by way of a slot.
    form: dict[str, Any] = {}  # The Create tab's controls, as last touched.
    outputs: Annotated[tuple[Output, ...], Field(alias="shots")] = ()  # The latest request.
    viewing: Text = ""  # The key of the result in the result pane, if one was picked.
    sketching: bool = False  # Whether the slots have had a new picture since.
    mode: Literal["result", "beside", "wipe"] = "result"
    history_page: int = 0
    library_page: int = 0
    chosen: dict[Role, tuple[str, ...]] = {}  # The cards picked for comparisons.
    studies: dict[str, str] = {}  # The key of the study that each tab shows.


def read_workspace(studio: Studio) -> Workspace:
    try:
        with _editing:
            return Workspace.parse(_path(studio).read_bytes())
    except (OSError, InputError):
        return Workspace()


def edit_workspace(studio: Studio, edit: Callable[[Workspace], Workspace]) -> Workspace:
    with _editing:
        workspace = edit(before := read_workspace(studio))
        if workspace != before:
            write_atomically(_path(studio), workspace.model_dump_json().encode())
        return workspace


def _path(studio: Studio) -> Path:
    """One for each model: the mini model's steps and rate would ruin SDXL's pictures."""
    return studio.library.scratch / f"desk-{studio.spec.model.id}.json"
