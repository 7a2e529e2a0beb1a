"""What the page asks to have learned, and what it takes back."""

import time
from collections.abc import Mapping, Sequence

from blora_core.store.card import Card
from blora_core.store.garbage import collect
from blora_core.store.output import Output
from blora_core.values.source import KEEP_LAYOUT

from ..runtime.event import PageEvent
from ..runtime.workspace import Role
from .choices import is_as_is


def place(event: PageEvent, role: Role, card: Card) -> None:
    """Put a card in a slot and start learning it."""
    card.check_fit(event.site.spec)
    role = "style" if role == "blend" and not event.workspace.slots.get("style") else role
    earlier = event.studio.library.find_card(event.workspace.slots.get(role, ""))
    if not (role == "content" and is_as_is(event.form, card)):
        event.studio.learn(card, _slot_request(card.id))
    event.studio.library.choose(card)
    fill_slots(event, {role: card})
    if not event.studio.library.has(card.key) and not (earlier and earlier.family & card.family):
        event.remember(sketching=True)


def fill_slots(event: PageEvent, cards: Mapping[Role, Card | None]) -> None:
    """A picture that leaves the slots stops being learned for them. If it was only just dropped there, it goes."""
    if "content" in cards:
        clear_batch(event)
    studio, before = event.studio, event.workspace
    event.remember_in("slots", {role: card.id if card else "" for role, card in cards.items()})
    present = set(event.workspace.slots.values())
    dropped = {*before.dropped, *(card.id for card in studio.intake.added)}
    event.remember(dropped=sorted(dropped & present))
    for card in studio.library.find_cards(set(before.slots.values()) - present - event.window.cards_in_other_windows()):
        studio.withdraw(_slot_request(card.id))
        if card.id in dropped and not any(card.id in marked for marked in before.marked.values()):
            studio.abandon(card)


def clear_batch(event: PageEvent) -> None:
    """Its photos go unless a started batch or another window has them, and so do those that a closed window left."""
    own = {card_id for card_id, _ in event.workspace.batch}
    event.remember(batch=(), asking=False)
    if own:
        held, yesterday = event.window.cards_in_other_windows(), time.time() - 24 * 3600
        unlisted = (card for card in event.studio.library.cards() if card.lab and card.id not in held)
        collect(event.studio.recipes, [card for card in unlisted if card.id in own or card.created < yesterday])


def follow_as_is(event: PageEvent) -> None:
    """Stop or start learning the content, as its checkbox says."""
    if event.form["as_is"] and not event.form["keep_layout"]:
        event.fill({"keep_layout": KEEP_LAYOUT})
    for card in event.studio.library.find_cards([event.workspace.slots.get("content", "")]):
        if not is_as_is(event.form, card):
            event.studio.learn(card, _slot_request(card.id))
        elif card.id not in (event.workspace.slots.get("style"), event.workspace.slots.get("blend")):
            event.studio.withdraw(_slot_request(card.id))


def cancel_learning(event: PageEvent) -> None:
    """Create's results would keep the learning going, so they stop too. Whatever else needs it keeps it going."""
    studio, card = event.studio, clicked_card(event)
    studio.withdraw(card.key, _slot_request(card.id))
    for outputs in _requests_with(event, card):
        studio.stop(outputs)
    if card.key in studio.jobs.making(studio.owner):
        event.notice = f"{card.label} goes on being learned, since a comparison or another request is waiting for it."


def retry_learning(event: PageEvent) -> None:
    """A result that stopped or failed with the learning comes back with it."""
    card = clicked_card(event)
    event.studio.learn(card, _slot_request(card.id) if card.id in event.workspace.slots.values() else "")
    for outputs in _requests_with(event, card):
        event.studio.resume(outputs)


def clicked_card(event: PageEvent) -> Card:
    return event.studio.library.card(event.click.id)


def _requests_with(event: PageEvent, card: Card) -> list[Sequence[Output]]:
    requests = event.workspace.requests
    return [outputs for outputs in requests if any(part.adapter == card.id for part in outputs[0].recipe.refs)]


def _slot_request(card_id: str) -> str:
    return f"slot of {card_id}"
