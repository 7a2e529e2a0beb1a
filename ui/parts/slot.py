"""A place for one picture: drop or pick it, crop it, and watch it being learned."""

from itertools import islice

import gradio as gr

from blora_core.store.card import Card
from blora_core.values.picture import CENTRE, Crop
from blora_core.values.settings import Training

from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring
from ..runtime.workspace import Role
from .form import Form, training_of
from .learning import cancel_learning, fill_slots, learn_for_slot, retry_learning

RECENT = 5
_TITLES: dict[Role, tuple[str, str]] = {
    "content": ("Content", "What to draw. One picture, or up to ten of one subject."),
    "style": ("Style", "How it should look."),
    "blend": ("Second style", "Blended with the first."),
}


class Slot:
    def __init__(self, wiring: Wiring, form: Form, role: Role) -> None:
        self.form, self.role = form, role
        with gr.Column(elem_id=f"{role}-slot", elem_classes="slot", min_width=130):
            clicks = {"pick": self._pick, "clear": self._clear, "stop": self._stop, "retry": self._retry}
            self.view = wiring.view(f"{role}-view", clicks, outputs=lambda: self.controls)
            # Unfiltered, so that the one reader sees every file as it was saved.
            self.upload = gr.File(
                file_count="multiple",
                label=f"{_TITLES[role][0]} picture",
                elem_id=f"{role}-upload",
                elem_classes="drop",
            )
            with gr.Accordion("Crop", open=False, elem_classes=["crop", "settles"]):
                self.controls: list[gr.Slider] = [
                    gr.Slider(1, 4, 1, step=0.05, label="Zoom", buttons=[], min_width=80),
                    gr.Slider(0, 1, 0.5, step=0.02, label="Left to right", buttons=[], min_width=80),
                    gr.Slider(0, 1, 0.5, step=0.02, label="Top to bottom", buttons=[], min_width=80),
                ]
                settled = gr.Button(elem_classes="settled")
            if role != "content":
                centre = gr.Button("Crop to the centre", size="sm", elem_classes="centre")
                wiring.on([centre.click], lambda event: self.relearn(event, CENTRE), outputs=self.controls)
        wiring.on([self.upload.upload], self._receive, [self.upload], [*self.controls, self.upload])
        wiring.on([settled.click], self._slide, self.controls, mode="always_last")
        wiring.paints(self._paint, self.view)

    def card(self, event: PageEvent) -> Card | None:
        return event.studio.library.find_card(event.workspace.slots.get(self.role, ""))

    def place(self, event: PageEvent, card: Card) -> None:
        """Put a card here and start learning it."""
        card.check_fit(event.site.spec)
        learn_for_slot(event, card)
        fill_slots(event, {self.role: card})
        event.remember(sketching=event.workspace.sketching or not event.studio.library.has(card.key))
        self.show_crop(event)

    def relearn(self, event: PageEvent, crop: Crop | None = None) -> None:
        """Learn the same pictures with the form's settings, in place of a learning that is still under way."""
        if card := self.card(event):
            self.place(event, event.studio.intake.again(card, self.training(event), crop or card.crop))

    def show_crop(self, event: PageEvent) -> None:
        crop = card.crop if (card := self.card(event)) else Crop()
        event.updates |= dict(zip(self.controls, (crop.zoom, crop.across, crop.down), strict=True))

    def training(self, event: PageEvent) -> Training:
        return training_of(self.form.read(event), event.site.spec.profile)

    def _paint(self, event: PageEvent) -> None:
        card, (title, hint) = self.card(event), _TITLES[self.role]
        others = (other for other in event.usable_cards() if other.id not in event.workspace.slots.values())
        state = event.states([card.key])[card.key] if card else None
        event.updates[self.view] = event.render(
            "slot", title=title, hint=hint, card=card, state=state, recent=list(islice(others, RECENT))
        )

    def _receive(self, event: PageEvent) -> None:
        with event.uploads(self.upload) as paths:
            card = event.studio.intake.files(paths, self.training(event))
            event.notice = card.left_out
            self.place(event, card)

    def _slide(self, event: PageEvent) -> None:
        zoom, across, down = (event.values[control] for control in self.controls)
        self.relearn(event, Crop(zoom=zoom, across=across, down=down))

    def _pick(self, event: PageEvent) -> None:
        self.place(event, event.studio.library.card(event.clicked))

    def _clear(self, event: PageEvent) -> None:
        fill_slots(event, {self.role: None})
        self.show_crop(event)

    def _stop(self, event: PageEvent) -> None:
        if card := self.card(event):
            cancel_learning(event, card)

    def _retry(self, event: PageEvent) -> None:
        if card := self.card(event):
            retry_learning(event, card)
