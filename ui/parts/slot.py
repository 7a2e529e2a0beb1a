"""A place for one picture or a few: drop, paste or pick them, crop them, and watch them being learned."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import get_args

import gradio as gr

from blora_core.requests.request import Picture
from blora_core.studies.batch import without_results
from blora_core.studio import Card, State, without_system_files
from blora_core.values.framing import Crop, window
from blora_core.values.source import KEEP_LAYOUT
from blora_core.values.text import group_name
from blora_core.values.training import MAX_PICTURES, Training

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role
from .choices import training_of
from .layout import frame_of
from .learning import cancel_learning, clicked_card, retry_learning
from .placing import fill_slots, place, place_version, remove_second_style
from .screen import batch_photos, slot_adapter, slot_card, slot_pictures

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

    def _paint(self, event: PageEvent) -> str:
        if self.role == "content" and (photos := batch_photos(event, SHOWN_OF_A_BATCH)):
            cards = event.studio.cards.find_all(photo.card for photo in photos)
            return event.render("batch_slot", photos=cards, workspace=event.workspace)
        card, adapter, (title, hint) = slot_card(event, self.role), slot_adapter(event, self.role), _TITLES[self.role]
        in_slots = {picture.card for picture in event.workspace.pictures.values()}
        others = (other for other in event.usable_cards() if other.id not in in_slots)
        cropping = card and event.workspace.cropping == f"{self.role} {card.id}"
        return event.render(
            "slot",
            title=title,
            hint=hint,
            card=card,
            adapter=adapter,
            state=_state(event, adapter) if adapter else None,
            recent=[] if card else list(islice(others, RECENT)),
            most=MAX_PICTURES,
            frame=frame_of(event) if self.role == "content" else None,
            box=window((10_000, 10_000), card.crop.size_in((10_000, 10_000)), card.crop) if card and cropping else None,
        )

    def _receive(self, event: PageEvent) -> None:
        with event.uploads() as uploaded:
            paths = without_system_files(uploaded)
            if self.role == "content" and paths[1:]:
                _receive_batch(event, paths)
                return
            card = event.studio.cards.dropped(paths, training_for(event))
            event.notice = card.left_out
            (place_version if paths[0].suffix.lower() == ".safetensors" else place)(event, self.role, card)

    def _add(self, event: PageEvent) -> None:
        with event.uploads() as paths:
            card = event.studio.cards.regrouped(clicked_card(event), training_for(event), adding=paths)
        event.notice = card.left_out
        place(event, self.role, card)

    def _take_out(self, event: PageEvent) -> None:
        card = event.studio.cards.regrouped(clicked_card(event), training_for(event), without=event.click.answer)
        place(event, self.role, card)

    def _crop(self, event: PageEvent) -> None:
        event.remember(cropping="")
        card, crop = clicked_card(event), Crop().but(box=event.click.answer.split())
        if set(card.crops) != {crop}:
            place(event, self.role, event.studio.cards.again(card, training_for(event), crop))

    def _clear(self, event: PageEvent) -> None:
        """A second style moves up in place of the first, with its strength."""
        second = slot_pictures(event).get("blend")
        if self.role == "style" and second:
            fill_slots(event, {"style": second, "blend": None})
            event.fill({"alpha": event.form["blend"]})
            event.notice = f"{second.name} was the second style, and is now the style."
        elif self.role == "blend":
            remove_second_style(event)
        else:
            fill_slots(event, {self.role: None})


def _state(event: PageEvent, card: Card) -> State:
    """While an earlier phase of its learning runs, that one's."""
    states = event.states([card.key, *(parent.key for parent in card.parents)])
    running = [state for state in states.values() if state.progress]
    return running[0] if running and states[card.key].active else states[card.key]


def _receive_batch(event: PageEvent, paths: Sequence[Path]) -> None:
    fill_slots(event, {"content": None})
    wanted = without_results(paths)
    cards, problems = event.studio.cards.photos(wanted)
    left_out = [*problems.values(), *(f"{path.name} is an earlier result." for path in paths if path not in wanted)]
    event.remember(photos=map(Picture.of, cards.values()), left_out=left_out, asking=1 < len(cards) <= MAX_PICTURES)
    if not event.workspace.asking:
        _restyle_each(event)
    notes = [card.left_out for card in cards.values() if card.left_out]
    count = [f"Left out {len(left_out)} of {len(paths)}."] if left_out else []
    event.notice, event.failed = " ".join([*count, *left_out[:3], *notes[:3]]), bool(left_out)


def _restyle_each(event: PageEvent) -> None:
    event.remember(asking=False)
    event.fill({"keep_layout": event.form["keep_layout"] or KEEP_LAYOUT})


def _learn_together(event: PageEvent) -> None:
    if photos := batch_photos(event):
        originals, name = [photo.views[0].key for photo in photos], group_name(photos[0].name, len(photos))
        event.fill({"as_is": False})
        place(event, "content", event.studio.cards.of_stored(originals, training_for(event), name))


def training_for(event: PageEvent) -> Training:
    return training_of(event.form, event.site.spec.profile)


def relearn(event: PageEvent) -> None:
    """The slots' pictures with the form's training settings."""
    for role in get_args(Role):
        if (card := slot_card(event, role)) and card.uploads:
            place(event, role, event.studio.cards.again(card, training_for(event)))
