"""Puts pictures in the Create tab's slots, and takes them out."""

from collections.abc import Mapping, Sequence

from blora_core.requests.request import Picture, shared_strength
from blora_core.studio import Card
from blora_core.values.methods import DEFAULT_METHOD, METHODS, usable_methods
from blora_core.values.training import B_LORA

from ..runtime.event import PageEvent
from ..runtime.workspace import Role, Workspace
from .form import STRENGTH_CONTROLS
from .learning import learn_slots
from .screen import slot_adapter, slot_card, slot_pictures

PREPARED = 20  # So many pictures' masks and frames are remembered.


def place(event: PageEvent, role: Role, card: Card) -> None:
    """Put a picture in a slot, with any mask and frame that it had there, and start learning it."""
    card.check_fit(event.site.spec)
    slots = slot_pictures(event)
    role = "style" if role == "blend" and "style" not in slots else role
    earlier = slot_card(event, role)
    if role == "blend" and not earlier and event.form["alpha"] == shared_strength(1):
        event.fill(dict.fromkeys(STRENGTH_CONTROLS.values(), shared_strength(2)))
    event.studio.cards.choose(card)
    fill_slots(event, {role: as_prepared(event, card) if role == "content" else Picture.of(card)})
    learn_slots(event, [role])
    adapter = slot_adapter(event, role) or card
    if not event.studio.has(adapter.key) and not (earlier and earlier.family & card.family):
        event.remember(sketching=True)


def place_version(event: PageEvent, role: Role, card: Card) -> None:
    """As `place`, for a version that was asked for by name. One that another method learned brings its method along."""
    present = METHODS.get(event.form["method"], DEFAULT_METHOD)
    for method in (present, *usable_methods(event.site.spec.profile)) if card.learned_by not in (B_LORA, None) else ():
        if card.learned_by in (method.content, method.style):
            event.fill({"method": method.name})
            event.notice = f"{card.label} was learned by another method than B-LoRA, so Create now uses {method.label}."
            break
    place(event, role, card)


def fill_slots(event: PageEvent, pictures: Mapping[Role, Picture | None]) -> None:
    """A picture that leaves the slots stops being learned for them."""

    def filled(workspace: Workspace) -> Workspace:
        slots = {role: picture for role, picture in {**workspace.pictures, **pictures}.items() if picture}
        if "content" not in pictures:
            return workspace.but(pictures=slots)
        prepared = _with_prepared(workspace.prepared, pictures["content"])
        extras = workspace.extras.but(source=None, across=0.5, down=0.5)
        return workspace.but(
            pictures=slots, prepared=prepared, extras=extras, photos=(), left_out=(), asking=False, framing=0
        )

    event.workspace = event.window.edit(filled)
    learn_slots(event, ())


def remove_second_style(event: PageEvent) -> None:
    """Where the two only shared a strength, the first has it all again."""
    if all(event.form[control] == shared_strength(2) for control in STRENGTH_CONTROLS.values()):
        event.fill({"alpha": shared_strength(1)})
    fill_slots(event, {"blend": None})


def edit_content(event: PageEvent, **changes: object) -> None:
    """Change the mask or the frame of the content's picture."""
    if picture := slot_pictures(event).get("content"):
        fill_slots(event, {"content": picture.but(**changes)})


def as_prepared(event: PageEvent, card: Card) -> Picture:
    """A card's picture, with the mask and the frame that it last had as the content."""
    picture = Picture.of(card)
    for earlier in event.workspace.prepared:
        if _photo_of(earlier) == _photo_of(picture):
            kept = earlier.mask and event.studio.has(earlier.mask.key_for(earlier.views[0]))
            return picture.but(mask=earlier.mask if kept else None, across=earlier.across, down=earlier.down)
    return picture


def _with_prepared(prepared: Sequence[Picture], picture: Picture | None) -> Sequence[Picture]:
    if not (picture and picture.views):
        return prepared
    others = [other for other in prepared if _photo_of(other) != _photo_of(picture)]
    return [picture, *others][:PREPARED] if picture.mask or picture.reframed else others


def _photo_of(picture: Picture) -> str:
    """The original that a mask and a frame are of."""
    return picture.views[0].upload if picture.views else ""
