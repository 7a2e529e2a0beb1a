"""What the page asks to have learned, and what it takes back."""

from collections.abc import Collection, Sequence
from typing import get_args

from blora_core.studio import Card, Output

from ..runtime.event import PageEvent
from ..runtime.workspace import Role
from .screen import slot_adapter


def learn_slots(event: PageEvent, roles: Collection[Role] = get_args(Role)) -> None:
    """Stop learning what the slots no longer need, and start on what these of them do, unless that costs."""
    needed = {role: card for role in get_args(Role) if (card := slot_adapter(event, role))}
    ids = {card.id for card in needed.values()}
    if left := set(event.workspace.learning) - ids:
        event.studio.withdraw(*map(_for_a_slot, left - event.window.learning_elsewhere()))
    event.remember(learning=sorted(ids))
    for role in () if event.studio.metered else needed.keys() & roles:
        event.studio.learn(needed[role], _for_a_slot(needed[role].id))


def cancel_learning(event: PageEvent) -> None:
    """Create's results would keep the learning going, so they stop too. Whatever else needs it keeps it going."""
    studio, card = event.studio, clicked_card(event)
    studio.withdraw(card.key, _for_a_slot(card.id))
    for outputs in _asked_with(event, card):
        studio.stop(outputs)
    if studio.cards.is_being_learned(card):
        event.notice = f"{card.label} goes on being learned, since a comparison or another request is waiting for it."


def retry_learning(event: PageEvent) -> None:
    """A result that stopped or failed with the learning comes back with it."""
    in_slots = (slot_adapter(event, role) for role in get_args(Role))
    own = next((card for card in in_slots if card and card.id == event.click.id), None)
    card = own or clicked_card(event)
    event.studio.learn(card, _for_a_slot(card.id) if own else "")
    for outputs in _asked_with(event, card):
        event.studio.resume(outputs)


def clicked_card(event: PageEvent) -> Card:
    return event.studio.cards.get(event.click.id)


def _asked_with(event: PageEvent, card: Card) -> list[Sequence[Output]]:
    return [
        outputs for outputs in event.workspace.asked if any(ref.adapter == card.id for ref in outputs[0].recipe.refs)
    ]


def _for_a_slot(card_id: str) -> str:
    return f"slot of {card_id}"
