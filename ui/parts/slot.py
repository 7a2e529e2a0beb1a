"""A place for one picture or a few: drop, paste or pick them, crop them, and watch them being learned."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import gradio as gr

from blora_core.store.card import Card
from blora_core.store.files import without_system_files
from blora_core.values.framing import Crop, window
from blora_core.values.source import KEEP_LAYOUT
from blora_core.values.text import group_name
from blora_core.values.training import MAX_PICTURES, Training

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role
from .choices import is_as_is, training_of
from .layout import framing
from .learning import cancel_learning, clicked_card, fill_slots, place, retry_learning
from .restoring import batch_photos, slot_cards

RECENT, SHOWN_OF_A_BATCH = 5, 12
_TITLES: dict[Role, tuple[str, str]] = {
    "content": ("Content", "What to draw: one picture, up to ten of one subject, or a folder to restyle."),
    "style": ("Style", "How it should look: one picture, or a moodboard of up to ten."),
    "blend": ("Second style", "It is blended with the first."),
}


class Slot:
    def __init__(self, wiring: Wiring, role: Role) -> None:
        self.role = role
        clicks: dict[str, Action] = {
            "drop": self._receive,
            "add": self._add,
            "each": _restyle_each,
            "together": _learn_together,
            "without": self._take_out,
            "pick": lambda event: place(event, role, clicked_card(event)),
            "clear": self._clear,
            "crop": lambda event: event.remember(cropping=f"{role} {event.click.id}"),
            "close": lambda event: event.remember(cropping=""),
            "apply": self._crop,
            "stop": cancel_learning,
            "retry": retry_learning,
        }
        with gr.Column(elem_classes="slot", min_width=130):
            wiring.view(f"{role}-slot", self._paint, clicks)

    def card(self, event: PageEvent) -> Card | None:
        return event.studio.library.find_card(event.workspace.slots.get(self.role, ""))

    def _paint(self, event: PageEvent) -> str:
        if self.role == "content" and (photos := batch_photos(event, SHOWN_OF_A_BATCH)):
            return event.render("batch_slot", photos=photos, workspace=event.workspace)
        card, (title, hint) = self.card(event), _TITLES[self.role]
        others = (other for other in event.usable_cards() if other.id not in event.workspace.slots.values())
        cropping = card and event.workspace.cropping == f"{self.role} {card.id}"
        return event.render(
            "slot",
            title=title,
            hint=hint,
            card=card,
            state=event.states([card.key])[card.key] if card else None,
            recent=[] if card else list(islice(others, RECENT)),
            most=MAX_PICTURES,
            as_is=self.role == "content" and card and is_as_is(event.form, card),
            frame=framing(event) if self.role == "content" else None,
            box=window((10_000, 10_000), card.crop.size_in((10_000, 10_000)), card.crop) if card and cropping else None,
        )

    def _receive(self, event: PageEvent) -> None:
        with event.uploads() as uploaded:
            paths = without_system_files(uploaded)
            if self.role == "content" and paths[1:]:
                _receive_batch(event, paths)
                return
            card = event.studio.intake.dropped(paths, training_for(event, self.role))
            event.notice = card.left_out
            place(event, self.role, card)

    def _add(self, event: PageEvent) -> None:
        card = clicked_card(event)
        with event.uploads() as paths:
            self._learn(event, card, [*map(event.studio.library.path, card.upload_keys), *paths])

    def _take_out(self, event: PageEvent) -> None:
        card = clicked_card(event)
        self._learn(
            event, card, [event.studio.library.path(key) for key in card.upload_keys if key != event.click.answer]
        )

    def _learn(self, event: PageEvent, card: Card, paths: Sequence[Path]) -> None:
        name = group_name(card.name, len(paths))
        place(event, self.role, event.studio.intake.pictures(paths, training_for(event, self.role), name=name))

    def _crop(self, event: PageEvent) -> None:
        event.remember(cropping="")
        card, crop = clicked_card(event), Crop().but(box=event.click.answer.split())
        if crop != card.crop:
            place(event, self.role, event.studio.intake.again(card, training_for(event, self.role), crop))

    def _clear(self, event: PageEvent) -> None:
        """A second style moves up in place of the first, with its strength."""
        second = event.studio.library.find_card(event.workspace.slots.get("blend", ""))
        if self.role == "style" and second:
            fill_slots(event, {"style": second, "blend": None})
            event.fill({"alpha": event.form["blend"]})
            event.notice = f"{second.label} was the second style, and is now the style."
        else:
            fill_slots(event, {self.role: None})


def _receive_batch(event: PageEvent, paths: Sequence[Path]) -> None:
    fill_slots(event, {"content": None})
    photos, problems = event.studio.intake.photos(paths)
    event.remember(batch=[(card.id, card.name) for card in photos.values()], asking=1 < len(photos) <= MAX_PICTURES)
    if not event.workspace.asking:
        _restyle_each(event)
    if problems:
        event.notice, event.failed = f"Left out {len(problems)} of {len(paths)}. {' '.join(problems[:3])}", True


def _restyle_each(event: PageEvent) -> None:
    event.remember(asking=False)
    event.fill({"keep_layout": event.form["keep_layout"] or KEEP_LAYOUT})


def _learn_together(event: PageEvent) -> None:
    if photos := batch_photos(event):
        paths = [event.studio.library.path(photo.upload_keys[0]) for photo in photos]
        event.fill({"as_is": False})
        place(
            event,
            "content",
            event.studio.intake.pictures(
                paths, training_for(event, "content"), name=group_name(photos[0].name, len(paths))
            ),
        )


def training_for(event: PageEvent, role: Role) -> Training:
    return training_of(event.form, event.site.spec.profile, role)


def relearn(event: PageEvent) -> None:
    """The slots' pictures with the form's training settings."""
    for role, card in slot_cards(event).items():
        if card.uploads:
            place(event, role, event.studio.intake.again(card, training_for(event, role), card.crop))
