"""What one window has in front of it. It lives on the server, so a reload finds it as it was."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict

from blora_core.errors import InputError
from blora_core.requests.request import Picture, Request
from blora_core.studio import Desk, Output
from blora_core.values.value import Stored, Text

Role = Literal["content", "style", "blend"]


class Workspace(Stored):
    model_config = ConfigDict(extra="ignore")

    tab: str = "create"
    controls: dict[str, Any] = {}  # By name.
    pages: dict[str, tuple[str, int]] = {}  # For each list, what it was narrowed to and the page that it is at.

    pictures: dict[Role, Picture] = {}  # In the slots.
    learning: tuple[str, ...] = ()  # The ids of the cards that those are learned in.
    prepared: tuple[Picture, ...] = ()  # Those that were given a mask or a frame, which they come back with.
    photos: tuple[Picture, ...] = ()  # A batch, in place of a content.
    left_out: tuple[Text, ...] = ()  # Each file that came with them and gave no photo, and why.
    asking: bool = False  # Whether those may still turn out to be one subject.
    extras: Request = Request()  # What a restored request asks for that no control can say.

    tool: Literal["", "mask", "frame"] = ""  # The dialog that is open on the content.
    framing: int = 0  # Which of a batch's photos that dialog shows.
    selecting: str = ""  # The key of the part that was last clicked there.
    cropping: str = ""  # The id of the card whose crop is open.

    asked: tuple[tuple[Output, ...], ...] = ()  # The latest request's results, after any that are unfinished.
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
    def card_ids(self) -> set[str]:
        """All that the window keeps in the library."""
        pictures = [*self.pictures.values(), *self.prepared, *self.photos, *self.extras.styles, self.extras.source]
        ids = {picture.card for picture in pictures if picture}
        ids |= {card_id for outputs in self.asked for card_id in outputs[0].recipe.card_ids}
        return ids.union(self.learning, *self.marked.values())


@dataclass(frozen=True)
class Window:
    desk: Desk

    def read(self) -> Workspace:
        with suppress(InputError):
            return Workspace.parse(self.desk.read())
        return Workspace()

    def edit(self, change: Callable[[Workspace], Workspace]) -> Workspace:
        with self.desk.editing():
            workspace = change(before := self.read())
            if workspace != before:
                self.desk.write(workspace.model_dump_json().encode())
            return workspace

    def stay_open(self) -> None:
        """Hold its cards for a while longer."""
        with self.desk.editing():
            self.desk.hold.replace(self.read().card_ids)

    def learning_elsewhere(self) -> set[str]:
        """The ids of the cards that other open windows' slots are learned in."""
        return {card_id for desk in self.desk.other_open_ones() for card_id in Window(desk).read().learning}
