"""Finds the adapters that a method needs of a request's pictures."""

from typing import Literal, NamedTuple

from ..errors import InputError
from ..store.card import Card
from ..store.library import Library
from ..values.methods import DEFAULT_METHOD, Method
from ..values.model_spec import ModelSpec
from ..values.recipe import AdapterRef
from ..values.training import B_LORA, Training, TrainingMethod
from .request import Picture, Request

AdapterRole = Literal["content", "style"]


class Adapters(NamedTuple):
    """A recipe's adapters, and the cards of those that have weights. The library need not have these yet."""

    content: AdapterRef | None
    styles: list[AdapterRef]
    merged: AdapterRef | None
    cards: list[Card]


def find_adapters(request: Request, library: Library, spec: ModelSpec) -> Adapters:
    method = request.by
    content = request.content and version_for(request.content, "content", method, library, spec)
    styles = [version_for(picture, "style", method, library, spec) for picture in request.styles]
    if method.merge:
        (style,) = styles
        if not (content and style):
            raise InputError(f"{method.label} takes a content as well.")
        merge, named = _merge(method.merge, content, style, spec), [style.named_only(request.strengths[0])]
        return Adapters(content.named_only(), named, merge.as_content(), [content, style, merge])
    refs = [
        card.as_style(strength) if card else card_of(picture, library).named_only(strength)
        for card, picture, strength in zip(styles, request.styles, request.strengths, strict=True)
    ]
    cards = [card for card in (content, *styles) if card]
    return Adapters(content.as_content(request.content_alpha) if content else None, refs, None, cards)


def version_for(picture: Picture, role: AdapterRole, method: Method, library: Library, spec: ModelSpec) -> Card | None:
    """The card in which a method learns a picture for a role, if it learns it. An adapter file is used as it is."""
    wanted = method.content if role == "content" else method.style
    if not wanted:
        return None
    card = card_of(picture, library)
    if card.learned_by and picture.training and picture.training != card.origin.training:
        card = _version(card, picture.training, library)
    if card.learned_by in (wanted, None) or (picture.pinned and method == DEFAULT_METHOD):
        return card
    base = library.find_card(card.base or "") or card
    own = base.origin.training if base.learned_by == B_LORA and base.made_for(spec) else None
    return _version(base, wanted.settings(own or spec.profile.training, as_style=role == "style"), library)


def _version(base: Card, training: Training, library: Library) -> Card:
    version = base.trained_with(training)
    return library.find_card(version.id) or version.but(base=base.id, unlisted=False, provisional=True, chosen=0)


def card_of(picture: Picture, library: Library) -> Card:
    if card := library.find_card(picture.card):
        return card
    raise InputError(f"{picture.name} is not in this library. Add its picture or its adapter file, or use another.")


def _merge(by: TrainingMethod, content: Card, style: Card, spec: ModelSpec) -> Card:
    if not (content.learned_by and style.learned_by):
        raise InputError(f"{by.label} learns its merge from the two pictures, so it cannot take adapter files.")
    training = by.settings(spec.profile.training)
    pictures = (content.origin.pictures[0], style.origin.pictures[0])
    origin = content.origin.but(training=training, pictures=pictures, parents=(content.origin, style.origin))
    return Card(
        id=origin.id,
        name=f"{content.name} + {style.name}",
        origin=origin,
        blocks=training.blocks,
        text_width=content.text_width,
        provisional=True,
    )
