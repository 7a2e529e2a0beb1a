"""Choosing several contents and styles by their pictures, for the Compare and Lab tabs."""

from functools import partial

import gradio as gr

from blora_core.store.card import Card

from ..runtime.event import Visit, matching
from ..runtime.wiring import Frame
from ..runtime.workspace import Role

SHOWN = 12
_ROLES: tuple[Role, Role] = ("content", "style")


class Picker:
    def __init__(self, frame: Frame, name: str, *, several: bool) -> None:
        self.several = several
        self.view = frame.view(f"{name}-picker", {role: partial(self._toggle, role) for role in _ROLES})
        with gr.Accordion("Find or add pictures", open=False):
            self.search = gr.Textbox(label="Find in the library", max_lines=1)
            self.upload = gr.File(file_count="multiple", label="Add pictures", elem_id=f"{name}-upload", height=110)
        frame.on([self.upload.upload], self._receive, [self.upload], [self.upload])
        frame.repaint_on([self.search])
        frame.paints(self._paint, self.view, reads=[self.search])

    def chosen(self, visit: Visit, role: Role) -> list[Card]:
        """The cards picked for a role. Until any is, that is the Create tab's."""
        ids = visit.desk.chosen.get(role, [visit.desk.slots.get(role, "")])
        cards = list(filter(None, map(visit.studio.library.find_card, ids)))
        return cards if self.several else cards[-1:]

    def _paint(self, visit: Visit) -> None:
        chosen = {role: [card.id for card in self.chosen(visit, role)] for role in _ROLES}
        usable = [card for card in visit.cards if card.fits(visit.site.base)]
        ids = {card.id for card in matching(usable, visit.values[self.search] or "")[:SHOWN]}.union(*chosen.values())
        visit.updates[self.view] = visit.render(
            "picker", cards=[card for card in usable if card.id in ids], chosen=chosen
        )

    def _toggle(self, role: Role, visit: Visit) -> None:
        picked = visit.studio.library.card(visit.clicked).id
        ids = [card.id for card in self.chosen(visit, role)]
        others = [other for other in ids if other != picked] if self.several else []
        visit.remember_in("chosen", {role: others if picked in ids else [*others, picked]})

    def _receive(self, visit: Visit) -> None:
        with visit.uploads(self.upload) as paths:
            for path in paths:
                visit.studio.intake.files([path])
