"""Fills the Create tab so that its button draws a given recipe."""

from itertools import zip_longest
from typing import get_args

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.values.recipe import Recipe

from ..runtime.event import PageEvent
from ..runtime.workspace import Role
from .choices import is_as_is, recipe_of, values_of, with_restored
from .learning import fill_slots


def slot_cards(event: PageEvent) -> dict[Role, Card]:
    found = {role: event.studio.library.find_card(card_id) for role, card_id in event.workspace.slots.items()}
    return {role: card for role, card in found.items() if card}


def batch_photos(event: PageEvent, most: int | None = None) -> list[Card]:
    found = ((event.studio.library.find_card(card_id), name) for card_id, name in event.workspace.batch[:most])
    return [card.but(name=name) for card, name in found if card]


def on_screen(event: PageEvent, photo: Card | None = None) -> Recipe:
    """What Create would draw: of a batch, for this photo or else for the first."""
    cards = slot_cards(event)
    if photo := photo or next(iter(batch_photos(event, 1)), None):
        if "style" not in cards:
            raise InputError("Add a style picture for these photos.")
        return recipe_of(event.form | {"as_is": True}, cards | {"content": photo}, event.studio)
    if cards.keys() == {"content"} and is_as_is(event.form, cards["content"]) and not event.form["words"].strip():
        raise InputError("Add a style picture for this photo.")
    if not (cards or event.form["words"].strip()):
        raise InputError("Add a content picture and a style picture, or try an example.")
    return with_restored(recipe_of(event.form, cards, event.studio), event.workspace.restored)


def restore(event: PageEvent, recipe: Recipe) -> None:
    library, recipe = event.studio.library, event.studio.recipes.relinked(recipe)
    ids = [part.adapter if part else "" for part in (recipe.content, *recipe.styles[:2])]
    ids[0] = ids[0] or (recipe.source.card if recipe.source else "")
    fill_slots(event, dict(zip_longest(get_args(Role), map(library.find_card, ids))))
    event.fill(values_of(recipe, event.studio))
    event.remember(tab="create", restored=None)
    missing = [part.name for part in recipe.refs if not library.find_card(part.adapter)]
    if missing := missing + ([recipe.source.name] if recipe.source and not library.has(recipe.source.view.key) else []):
        raise InputError(f"The settings are restored, but not {' or '.join(missing)}: add that picture again.")
    if recipe.model.id != event.site.spec.model.id:
        event.notice = (
            f"That was drawn with {recipe.model.name}. Its settings are restored as far as they suit this model."
        )
        return
    nearest = on_screen(event)
    event.remember(restored=(recipe, nearest) if nearest.id != recipe.id else None)
    event.notice = "The settings are restored. For other pictures like it, remove the seed above Create."


def open_in_create(event: PageEvent) -> None:
    """The picture that was clicked, with its settings."""
    recipe = event.studio.library.recipe(event.click.id)
    event.remember(viewing=event.click.id, sketching=False, enlarged="")
    event.remember_in("studies", {"create": ""})
    restore(event, recipe)
