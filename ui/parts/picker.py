"""Choosing several contents and styles by their pictures, for the Compare and Lab tabs."""

from functools import partial
from itertools import chain, islice

import gradio as gr

from blora_core.store.card import Card

from ..runtime.event import PageEvent, matching
from ..runtime.wiring import Wiring
from ..runtime.workspace import Role

SHOWN = 12
_ROLES: tuple[Role, Role] = ("content", "style")


class Picker:
    def __init__(self, wiring: Wiring, name: str, *, several: bool) -> None:
        self.several = several
        self.view = wiring.view(f"{name}-picker", {role: partial(self._toggle, role) for role in _ROLES})
        with gr.Accordion("Find or add pictures", open=False):
            self.search = gr.Textbox(label="Find in the library", max_lines=1)
            self.upload = gr.File(file_count="multiple", label="Add pictures", elem_id=f"{name}-upload", height=110)
        wiring.on([self.upload.upload], self._receive, [self.upload], [self.upload])
        wiring.repaint_on([self.search])
        wiring.paints(self._paint, self.view, reads=[self.search])

    def chosen(self, event: PageEvent, role: Role) -> list[Card]:
        """The cards picked for a role. Until any is, that is the Create tab's."""
        ids = event.workspace.chosen.get(role, [event.workspace.slots.get(role, "")])
        cards = event.studio.library.find_cards(ids)
        return cards if self.several else cards[-1:]

    def _paint(self, event: PageEvent) -> None:
        chosen = {role: [card.id for card in self.chosen(event, role)] for role in _ROLES}
        found = islice(matching(event.usable_cards(), event.values[self.search] or ""), SHOWN)
        shown = {card.id: card for card in chain(found, *(self.chosen(event, role) for role in _ROLES))}
        cards = sorted(shown.values(), key=lambda card: -card.created)
        event.updates[self.view] = event.render("picker", cards=[c for c in cards if not c.lab], chosen=chosen)

    def _toggle(self, role: Role, event: PageEvent) -> None:
        picked = event.studio.library.card(event.clicked).id
        ids = [card.id for card in self.chosen(event, role)]
        others = [other for other in ids if other != picked] if self.several else []
        event.remember_in("chosen", {role: others if picked in ids else [*others, picked]})

    def _receive(self, event: PageEvent) -> None:
        with event.uploads(self.upload) as paths:
            for path in paths:
                event.studio.intake.files([path])
                event.studio.intake.added.clear()  # It stays, even if a later file is refused.
