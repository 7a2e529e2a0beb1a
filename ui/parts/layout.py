"""The tools for the content's picture: which part of it is restyled, and which part another shape takes."""

from contextlib import suppress
from typing import NamedTuple

from blora_core.errors import InputError
from blora_core.jobs.tasks import Select
from blora_core.store.card import Card
from blora_core.values.framing import Crop, Size, View, window
from blora_core.values.source import mask_key

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from .choices import mask_of
from .learning import clicked_card
from .restoring import batch_photos, on_screen, slot_cards

CANVAS_SIDE = 1600  # The longer one, of a mask that is painted.


class Frame(NamedTuple):
    card: Card
    size: Size  # The picture's.
    box: tuple[float, ...]  # In shares of that.


def build_layout(wiring: Wiring) -> None:
    clicks: dict[str, Action] = {
        "tool": lambda event: event.remember(tool=event.click.id, selecting=""),
        "close": lambda event: event.remember(tool=""),
        "frame": _move_frame,
        "mask": _take_mask,
        "own": lambda event: _use_mask(event, "".join(clicked_card(event).uploads[:1])),
        "select": _select,
    }
    wiring.view("layout", _paint, clicks)


def framing(event: PageEvent) -> Frame | None:
    """Where the result's shape cuts the content's picture, if it does."""
    card = next(iter(batch_photos(event, 1)), None) or slot_cards(event).get("content")
    with suppress(InputError):
        recipe = on_screen(event)
        if card and card.views and (recipe.source or recipe.finish):
            size = event.studio.library.shape(recipe.source.view if recipe.source else card.views[0])
            box = tuple(
                side / whole
                for side, whole in zip(window(size, recipe.result_size, recipe.framing), size * 2, strict=True)
            )
            return Frame(card, size, box) if (box[2] - box[0]) * (box[3] - box[1]) < 0.99 else None
    return None


def _paint(event: PageEvent) -> str:
    library, workspace, card = event.studio.library, event.workspace, slot_cards(event).get("content")
    context: dict[str, object] = {
        "card": card if card and card.uploads else None,
        "frame": framing(event),
        "masking": False,
    }
    if card and card.uploads and workspace.tool == "mask":
        whole, mask = View(upload=card.uploads[0]), mask_of(event.form, card)
        width, height = library.shape(whole)
        scale = CANVAS_SIDE / max(width, height)
        context |= {
            "masking": True,
            "canvas": (max(round(width * scale), 1), max(round(height * scale), 1)),
            "cutout": library.is_cutout(whole),
            "mask": mask and (whole.key if mask.file == whole.upload else mask_key(whole.upload, mask.file)),
            "selection": event.states([workspace.selecting])[workspace.selecting] if workspace.selecting else None,
        }
    return event.render("layout", workspace=workspace, inverted=event.form["invert"], **context)


def _move_frame(event: PageEvent) -> None:
    left, top, right, bottom = Crop().but(box=event.click.answer.split()).box
    across, down = (
        round(start / spare, 2) if spare > 0.005 else 0.5
        for start, spare in ((left, 1 - right + left), (top, 1 - bottom + top))
    )
    event.fill({"across": min(across, 1), "down": min(down, 1)})
    event.remember(tool="")


def _take_mask(event: PageEvent) -> None:
    with event.uploads() as paths:
        for path in paths[:1]:
            _use_mask(event, event.studio.intake.mask(path, clicked_card(event)).file)


def _use_mask(event: PageEvent, file: str) -> None:
    event.fill(
        {"mask": f"{''.join(clicked_card(event).uploads[:1])}-{file}", "invert": event.click.answer == "inverted"}
    )
    event.remember(tool="")


def _select(event: PageEvent) -> None:
    for upload in clicked_card(event).uploads[:1]:
        task = Select.model_validate({"upload": upload, "point": event.click.answer.split()})
        event.studio.submit(f"selection on {upload}", [task])
        event.remember(selecting=task.target)
