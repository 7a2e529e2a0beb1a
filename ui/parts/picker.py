"""Choosing contents and styles by their pictures, for the Compare and Lab tabs. Each tab has its own marks."""

from collections.abc import Sequence
from functools import partial

import gradio as gr

from blora_core.errors import InputError
from blora_core.studio import Card
from blora_core.values.training import B_LORA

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
        in_slot = event.workspace.pictures.get(role)
        ids = event.workspace.marked.get(f"{self.tab} {role}", [in_slot.card] if in_slot else [])
        return [card for card in event.studio.cards.find_all(ids) if card.listed]

    def _paint(self, event: PageEvent) -> str:
        """What is marked is on every page, so that nothing unseen takes part."""
        chosen, search = {role: self.chosen(event, role) for role in _ROLES}, event.form[f"{self.tab}-search"]
        listed, paging = event.paged(f"{self.tab}-picker", event.studio.cards.families(search), SHOWN, search)
        cards = [card for versions in listed for card in _as_pictures(versions)[:SHOWN] if card.fits(event.site.spec)]
        shown = {card.id: card for card in (*cards, *chosen["content"], *chosen["style"])}
        ids = {role: [card.id for card in marked] for role, marked in chosen.items()}
        return event.render("picker", cards=shown.values(), chosen=ids, paging=paging, search=search)

    def _toggle(self, role: Role, event: PageEvent) -> None:
        picked, ids = clicked_card(event).id, [card.id for card in self.chosen(event, role)]
        others = [other for other in ids if other != picked]
        event.remember_in("marked", {f"{self.tab} {role}": others if picked in ids else [*others, picked]})


def _as_pictures(versions: Sequence[Card]) -> Sequence[Card]:
    """Without the other methods' versions: a study's cells say for themselves how a picture is learned."""
    return [card for card in versions if card.learned_by in (B_LORA, None)] or versions[:1]


def _receive(event: PageEvent) -> None:
    """A bad file costs only itself."""
    problems, notes = [], []
    with event.uploads() as paths:
        for path in paths:
            try:
                notes.append(event.studio.cards.add(path).left_out)
            except InputError as error:
                problems.append(str(error))
    event.notice = " ".join(filter(None, notes))
    if problems:
        event.notice, event.failed = f"Added {len(paths) - len(problems)} of {len(paths)}. {' '.join(problems)}", True
