"""What the page asks to have learned, and what it takes back."""

from collections.abc import Mapping

from blora_core.store.card import Card

from ..runtime.event import PageEvent
from ..runtime.workspace import Role


def learn_for_slot(event: PageEvent, card: Card) -> None:
    event.studio.learn(card, _slot_request(card.id))


def fill_slots(event: PageEvent, cards: Mapping[Role, Card | None]) -> None:
    """A picture that leaves the slots stops being learned for them. If it was only just dropped there, it goes."""
    studio, before = event.studio, event.workspace
    event.remember_in("slots", {role: card.id if card else "" for role, card in cards.items()})
    present = set(event.workspace.slots.values())
    dropped = {*before.dropped, *(card.id for card in studio.intake.added)}
    event.remember(dropped=sorted(dropped & present))
    for card in studio.library.find_cards(set(before.slots.values()) - present):
        studio.withdraw(_slot_request(card.id))
        if card.id in dropped and not any(card.id in marked for marked in before.chosen.values()):
            studio.abandon(card)


def cancel_learning(event: PageEvent, card: Card) -> None:
    """Create's result would keep the learning going, so it stops too. Whatever else needs it keeps it going."""
    studio = event.studio
    studio.withdraw(card.key, _slot_request(card.id))
    if _result_uses(event, card):
        studio.stop(event.workspace.outputs)
    if card.key in studio.jobs.making(studio.owner):
        event.notice = f"{card.name} goes on being learned, since a comparison or another request is waiting for it."


def retry_learning(event: PageEvent, card: Card) -> None:
    """A result that stopped or failed with the learning comes back with it."""
    if card.id in event.workspace.slots.values():
        learn_for_slot(event, card)
    else:
        event.studio.learn(card)
    if _result_uses(event, card):
        event.studio.resume(event.workspace.outputs)


def _result_uses(event: PageEvent, card: Card) -> bool:
    return any(part.adapter == card.id for output in event.workspace.outputs for part in output.recipe.ingredients)


def _slot_request(card_id: str) -> str:
    return f"slot of {card_id}"
