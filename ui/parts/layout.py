"""The tools for the content's picture: which part of it is restyled, and which part another shape takes."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from blora_core.errors import InputError
from blora_core.requests.request import Picture
from blora_core.studio import Card
from blora_core.values.framing import Crop, Size, View, window
from blora_core.values.source import Mask

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from .learning import clicked_card
from .placing import edit_content
from .screen import on_screen, slot_card, slot_pictures

CANVAS_SIDE = 1600  # The longer one, of a mask that is painted.


class Frame(NamedTuple):
    card: Card
    size: Size  # The picture's.
    box: tuple[float, ...]  # In shares of that.


def build_layout(wiring: Wiring) -> None:
    clicks: dict[str, Action] = {
        "tool": _open_tool,
        "close": lambda event: event.remember(tool=""),
        "frame": _move_frame,
        "next-frame": partial(_move_frame, onwards=True),
        "mask": _take_mask,
        "own": _use_transparency,
        "select": _select,
    }
    wiring.view("layout", _paint, clicks)


def frame_of(event: PageEvent, photo: Picture | None = None) -> Frame | None:
    """Where the result's shape cuts a batch's photo, or else the content's picture, if it does."""
    picture = photo or slot_pictures(event).get("content")
    if not (picture and picture.views):
        return None
    with suppress(InputError):
        recipe = event.studio.resolve(on_screen(event, photo)).recipe
        if recipe.source or recipe.finish:
            size = event.studio.cards.shape(recipe.source.view if recipe.source else picture.views[0])
            sides = window(size, recipe.result_size, recipe.framing)
            left, top, right, bottom = (side / whole for side, whole in zip(sides, size * 2, strict=True))
            if (right - left) * (bottom - top) < 0.99:
                return Frame(event.studio.cards.get(picture.card), size, (left, top, right, bottom))
    return None


def _next_cut(event: PageEvent, start: int) -> tuple[int, Frame | None]:
    """The number and the frame of the first photo of a batch, from this one on, that the shape cuts."""
    frames = (
        (number, frame_of(event, photo)) for number, photo in enumerate(event.workspace.photos) if number >= start
    )
    return next(((number, frame) for number, frame in frames if frame), (0, None))


def _paint(event: PageEvent) -> str:
    workspace, picture = event.workspace, slot_pictures(event).get("content")
    number, frame = _next_cut(event, workspace.framing) if workspace.photos else (0, frame_of(event))
    card = slot_card(event, "content") if picture and picture.views else None
    masking = _masking(event, picture) if picture and card and workspace.tool == "mask" else None
    return event.render("layout", workspace=workspace, card=card, frame=frame, number=number, masking=masking)


def _masking(event: PageEvent, picture: Picture) -> dict[str, object]:
    whole, selecting = View(upload=picture.views[0].upload), event.workspace.selecting
    width, height = event.studio.cards.shape(whole)
    scale = CANVAS_SIDE / max(width, height)
    return {
        "canvas": (max(round(width * scale), 1), max(round(height * scale), 1)),
        "cutout": event.studio.cards.is_cutout(whole),
        "mask": picture.mask and picture.mask.key_for(whole),
        "inverted": bool(picture.mask and picture.mask.inverted),
        "selection": event.states([selecting])[selecting] if selecting else None,
    }


def _open_tool(event: PageEvent) -> None:
    event.remember(tool=event.click.id, selecting="", framing=0)


def _move_frame(event: PageEvent, *, onwards: bool = False) -> None:
    left, top, right, bottom = Crop().but(box=event.click.answer.split()).box
    frame = {"across": _position(left, right), "down": _position(top, bottom)}
    photos, number = event.workspace.photos, event.click.number
    if photos:
        event.remember(photos=[photo.but(**frame) if place == number else photo for place, photo in enumerate(photos)])
    else:
        edit_content(event, **frame)
    following, more = _next_cut(event, number + 1) if onwards else (0, None)
    event.remember(tool="frame" if more else "", framing=following)


def _position(start: float, end: float) -> float:
    """How far along its room a frame lies, from 0 to 1."""
    spare = 1 - end + start
    return min(round(start / spare, 2), 1) if spare > 0.005 else 0.5


def _take_mask(event: PageEvent) -> None:
    with event.uploads() as paths:
        for path in paths[:1]:
            _use_mask(event, event.studio.cards.mask(path, clicked_card(event)))


def _use_transparency(event: PageEvent) -> None:
    for upload in clicked_card(event).uploads[:1]:
        _use_mask(event, Mask(file=upload, inverted=event.click.answer == "inverted"))


def _use_mask(event: PageEvent, mask: Mask) -> None:
    """It is for the picture that it was made on, whatever the slot has had since."""
    if slot_card(event, "content") != clicked_card(event):
        raise InputError("The content has changed since that mask was made. Mark the part again.")
    edit_content(event, mask=mask)
    event.remember(tool="")


def _select(event: PageEvent) -> None:
    for upload in clicked_card(event).uploads[:1]:
        event.remember(selecting=event.studio.select(upload, event.click.answer.split()))
