"""What the Create tab asks for, as it is on screen."""

from blora_core.errors import InputError
from blora_core.requests.request import Picture, Request
from blora_core.studio import Card
from blora_core.values.methods import DEFAULT_METHOD, METHODS

from ..runtime.event import PageEvent
from ..runtime.workspace import Role
from .choices import is_as_is, request_of


def slot_pictures(event: PageEvent) -> dict[Role, Picture]:
    """Under their present names. One that has been deleted leaves its slot empty."""
    found = (
        (role, picture, event.studio.cards.find(picture.card)) for role, picture in event.workspace.pictures.items()
    )
    return {role: _as_it_is_now(event, picture, card) for role, picture, card in found if card}


def _as_it_is_now(event: PageEvent, picture: Picture, card: Card) -> Picture:
    """Its original may have gone while the window was closed, and the same pixels have come again in another file."""
    replaced = card.uploads and not all(event.studio.has(view.key) for view in picture.views)
    return (Picture.of(card) if replaced else picture).but(name=card.label)


def slot_card(event: PageEvent, role: Role) -> Card | None:
    """The card of a slot's picture."""
    picture = event.workspace.pictures.get(role)
    return event.studio.cards.find(picture.card) if picture else None


def slot_adapter(event: PageEvent, role: Role) -> Card | None:
    """The card that a slot's picture is learned in by the method on screen, if it is learned."""
    picture = slot_pictures(event).get(role)
    if not picture or (role == "content" and is_as_is(event.form, picture)):
        return None
    method = METHODS.get(event.form["method"], DEFAULT_METHOD)
    return event.studio.cards.version_for(picture, "content" if role == "content" else "style", method)


def batch_photos(event: PageEvent, most: int | None = None) -> list[Picture]:
    return [photo for photo in event.workspace.photos[:most] if event.studio.cards.find(photo.card)]


def on_screen(event: PageEvent, photo: Picture | None = None) -> Request:
    """What Create would draw: of a batch, for this photo or else for the first."""
    slots, values, extras = slot_pictures(event), event.form, event.workspace.extras
    if photo := photo or next(iter(batch_photos(event, 1)), None):
        if "style" not in slots:
            raise InputError("Add a style picture for these photos.")
        return request_of(values | {"as_is": True}, slots | {"content": photo}, extras)
    if slots.keys() == {"content"} and is_as_is(values, slots["content"]) and not values["words"].strip():
        raise InputError("Add a style picture for this photo.")
    if not (slots or values["words"].strip()):
        raise InputError("Add a content picture and a style picture, or try an example.")
    return request_of(values, slots, extras)
