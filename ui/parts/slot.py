"""A place for one picture: drop or pick it, crop it, and watch it being learned."""

import gradio as gr

from blora_core.store.card import Card
from blora_core.values.picture import CENTRE, Crop
from blora_core.values.settings import Training

from ..runtime.event import Visit
from ..runtime.wiring import Frame
from ..runtime.workspace import Role
from .form import Form, training_of

RECENT = 5
_TITLES: dict[Role, tuple[str, str]] = {
    "content": ("Content", "What to draw. One picture, or up to ten of one subject."),
    "style": ("Style", "How it should look."),
    "blend": ("Second style", "Blended with the first."),
}


class Slot:
    def __init__(self, frame: Frame, form: Form, role: Role) -> None:
        self.form, self.role = form, role
        with gr.Column(elem_id=f"{role}-slot", elem_classes="slot", min_width=130):
            self.controls: list[gr.Slider] = []
            clicks = {"pick": self._pick, "clear": self._clear, "stop": self._stop, "retry": self._retry}
            self.view = frame.view(f"{role}-view", clicks, outputs=self.controls)
            # Unfiltered, so that the one reader sees every file as it was saved.
            self.upload = gr.File(
                file_count="multiple",
                label=f"{_TITLES[role][0]} picture",
                elem_id=f"{role}-upload",
                elem_classes="drop",
            )
            with gr.Accordion("Crop", open=False, elem_classes=["crop", "settles"]):
                self.controls += [
                    gr.Slider(1, 4, 1, step=0.05, label="Zoom", buttons=[], min_width=80),
                    gr.Slider(0, 1, 0.5, step=0.02, label="Left to right", buttons=[], min_width=80),
                    gr.Slider(0, 1, 0.5, step=0.02, label="Top to bottom", buttons=[], min_width=80),
                ]
                settled = gr.Button(elem_classes="settled")
            if role != "content":
                centre = gr.Button("Crop to the centre", size="sm", elem_classes="centre")
                frame.on([centre.click], lambda visit: self.relearn(visit, CENTRE), outputs=self.controls)
        frame.on([self.upload.upload], self._receive, [self.upload], [*self.controls, self.upload])
        frame.on([settled.click], self._slide, self.controls, mode="always_last")
        frame.paints(self._paint, self.view)

    def card(self, visit: Visit) -> Card | None:
        return visit.studio.library.find_card(visit.desk.slots.get(self.role, ""))

    def place(self, visit: Visit, card: Card | None) -> None:
        """Put a card here and start learning it."""
        if card:
            card.check_fit(visit.site.base)
        visit.remember_in("slots", {self.role: card.id if card else ""})
        self.show_crop(visit)
        if card:
            visit.remember(sketching=visit.desk.sketching or not visit.studio.library.has(card.key))
            visit.studio.learn(card)

    def relearn(self, visit: Visit, crop: Crop | None = None) -> None:
        """Learn the same pictures with the form's settings, in place of a learning that is still under way."""
        if card := self.card(visit):
            self._replace(visit, card, visit.studio.intake.again(card, self.training(visit), crop or card.crop))

    def _replace(self, visit: Visit, old: Card, new: Card | None) -> None:
        self.place(visit, new)
        if old.id not in visit.desk.slots.values():
            visit.studio.abandon(old)

    def show_crop(self, visit: Visit) -> None:
        crop = card.crop if (card := self.card(visit)) else Crop()
        visit.updates |= dict(zip(self.controls, (crop.zoom, crop.across, crop.down), strict=True))

    def training(self, visit: Visit) -> Training:
        return training_of(self.form.read(visit), visit.site.base.profile)

    def _paint(self, visit: Visit) -> None:
        card, (title, hint) = self.card(visit), _TITLES[self.role]
        others = [c for c in visit.cards if c.id not in visit.desk.slots.values() and c.fits(visit.site.base)]
        state = visit.states([card.key])[card.key] if card else None
        visit.updates[self.view] = visit.render(
            "slot", title=title, hint=hint, card=card, state=state, recent=others[:RECENT]
        )

    def _receive(self, visit: Visit) -> None:
        with visit.uploads(self.upload) as paths:
            card = visit.studio.intake.files(paths, self.training(visit))
            visit.notice = card.left_out
            self.place(visit, card)

    def _slide(self, visit: Visit) -> None:
        zoom, across, down = (visit.values[control] for control in self.controls)
        self.relearn(visit, Crop(zoom=zoom, across=across, down=down))

    def _pick(self, visit: Visit) -> None:
        self.place(visit, visit.studio.library.card(visit.clicked))

    def _clear(self, visit: Visit) -> None:
        if card := self.card(visit):
            self._replace(visit, card, None)

    def _stop(self, visit: Visit) -> None:
        if card := self.card(visit):
            visit.studio.stop([card.key])

    def _retry(self, visit: Visit) -> None:
        if card := self.card(visit):
            visit.studio.learn(card)
