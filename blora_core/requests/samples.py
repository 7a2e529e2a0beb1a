"""The pictures that show what an adapter has learned."""

from contextlib import suppress
from functools import lru_cache

from ..errors import InputError
from ..store.card import Card
from ..store.library import Library
from ..store.output import Output
from ..values.blocks import STYLE
from ..values.model_spec import ModelSpec
from .request import Picture, Request
from .resolve import resolve


def reconstruction(card: Card, spec: ModelSpec) -> Request:
    """All of an adapter's blocks, under the prompt that it was trained with, as the model alone draws them."""
    picture, prompt, trigger = Picture.exactly(card), card.origin.prompt, card.origin.trigger
    if card.blocks == (STYLE,):
        size = card.origin.size if card.made_for(spec) else None
        return Request(styles=(picture,), prompt=prompt.replace(trigger, "[s]"), no_finish=True).overridden(size=size)
    colours = float(STYLE in card.blocks and not card.origin.whole)
    return Request(content=picture, keep_colours=colours, prompt=prompt.replace(trigger, "[c]"), no_finish=True)


def samples(card: Card, library: Library, spec: ModelSpec, *, finished: bool = True) -> dict[str, Output]:
    """What a card shows of its adapter, by label."""
    stored = library.find_card(card.id)
    return _samples(stored, library, spec.model_dump_json(), finished) if stored and stored.fits(spec) else {}


@lru_cache(maxsize=256)  # The Library tab asks for a dozen cards' at every tick.
def _samples(card: Card, library: Library, spec_json: str, finished: bool) -> dict[str, Output]:
    spec = ModelSpec.parse(spec_json)
    with suppress(InputError):  # A card that cannot be drawn must not break the page that lists it.
        requests = _requests(card, spec)
        if finished:
            requests = {label: _small(request, library, spec) for label, request in requests.items()}
        return {label: Output.cell(resolve(request, library, spec).recipe) for label, request in requests.items()}
    return {}


def _requests(card: Card, spec: ModelSpec) -> dict[str, Request]:
    requests = {"Redrawn": reconstruction(card, spec)}
    if len(card.blocks) > 1 and STYLE in card.blocks and not card.origin.whole:
        picture = Picture.exactly(card)
        requests["Content only"] = Request(content=picture, no_finish=True)
        requests["Style only"] = Request(styles=(picture,), words=spec.profile.subjects[0], no_finish=True)
    return requests


def _small(request: Request, library: Library, spec: ModelSpec) -> Request:
    """With the model's finish, at the size that a card needs."""
    views = request.content.views if request.content else ()
    size = spec.finisher.sample_size(library.shape(views[0]) if views else (1, 1))
    return request.with_pictures(lambda picture: picture.but(flattened=True)).overridden(size=size, no_finish=False)
