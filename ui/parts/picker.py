"""Choosing contents and styles by their pictures, for the Compare and Lab tabs. Each tab has its own marks."""

from functools import partial

import gradio as gr

from blora_core.errors import InputError
from blora_core.store.card import Card

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role
from .learning import clicked_card

SHOWN = 12
_ROLES: tuple[Role, Role] = ("content", "style")


class Picker:
    def __init__(self, wiring: Wiring, tab: str) -> None:
        self.tab = tab
        clicks: dict[str, Action] = {role: partial(self._toggle, role) for role in _ROLES}
        wiring.view(f"{tab}-picker", self._paint, clicks | {"drop": _receive})
        search = gr.Textbox("", label="Find a picture", placeholder="Find a picture", container=False, max_lines=1)
        wiring.control(f"{tab}-search", search)

    def chosen(self, event: PageEvent, role: Role) -> list[Card]:
        """The cards marked for a role. Until any is, that is the Create tab's."""
        ids = event.workspace.marked.get(f"{self.tab} {role}", [event.workspace.slots.get(role, "")])
        return [card for card in event.studio.library.find_cards(ids) if not card.lab]

    def _paint(self, event: PageEvent) -> str:
        """What is marked is on every page, so that nothing unseen takes part."""
        chosen, search = {role: self.chosen(event, role) for role in _ROLES}, event.form[f"{self.tab}-search"]
        listed, paging = event.paged(f"{self.tab}-picker", event.versions(search), SHOWN, search)
        cards = [card for versions in listed for card in versions[:SHOWN] if card.fits(event.site.spec)]
        shown = {card.id: card for card in (*cards, *chosen["content"], *chosen["style"])}
        ids = {role: [card.id for card in marked] for role, marked in chosen.items()}
        return event.render("picker", cards=shown.values(), chosen=ids, paging=paging, search=search)

    def _toggle(self, role: Role, event: PageEvent) -> None:
        picked, ids = clicked_card(event).id, [card.id for card in self.chosen(event, role)]
        others = [other for other in ids if other != picked]
        event.remember_in("marked", {f"{self.tab} {role}": others if picked in ids else [*others, picked]})


def _receive(event: PageEvent) -> None:
    """A bad file costs only itself."""
    problems = []
    with event.uploads() as paths:
        for path in paths:
            try:
                event.studio.intake.dropped([path], event.site.spec.profile.training)
            except InputError as error:
                problems.append(str(error))
    if problems:
        event.notice, event.failed = f"Added {len(paths) - len(problems)} of {len(paths)}. {' '.join(problems)}", True
