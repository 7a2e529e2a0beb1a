"""From a request to its recipe: the one place where defaults, methods and sizes are settled."""

from typing import NamedTuple

from ..errors import InputError
from ..store.card import Card
from ..store.library import Library
from ..store.output import Output
from ..values import vocabulary
from ..values.finishers import NO_FINISH, TILES, Brief, Finisher
from ..values.framing import LEAST_SIDE, MOST_SIDE, Size, View
from ..values.model_spec import ModelSpec
from ..values.recipe import Finish, Recipe
from ..values.settings import Profile, Sampling
from ..values.source import KEEP_LAYOUT, MOST_KEPT, Mask, Source
from .adapters import Adapters, find_adapters
from .request import Request
from .texts import texts_of


class Resolved(NamedTuple):
    request: Request
    recipe: Recipe
    cards: list[Card]  # Of its adapters. The library lacks those that its method has yet to learn.

    def result(self, batch: str = "") -> Output:
        return Output.result(self.recipe, batch, self.stored_request)

    @property
    def stored_request(self) -> str:
        return self.request.model_dump_json(exclude_defaults=True)


def resolve(request: Request, library: Library, spec: ModelSpec) -> Resolved:
    """It reads the library, and changes nothing."""
    finisher = _finisher(request, spec)
    _check_method(request, spec.profile)
    adapters = find_adapters(request, library, spec)
    sizes = finisher.sizes(_brief(request, finisher, library, spec))
    _check_size(sizes.painted or sizes.resized or sizes.drawn)
    frame = request.subject or request
    recipe = Recipe(
        model=spec.model,
        method=request.method,
        content=adapters.content,
        styles=tuple(adapters.styles),
        merged=adapters.merged,
        references=_references(request),
        source=_source(request, finisher, library, spec.profile),
        keep_colours=request.keep_colours,
        seed=request.seed,
        variations=request.variation,
        sampling=_sampling(request, spec.profile),
        draft=request.draft,
        size=sizes.drawn,
        output_size=sizes.resized,
        finish=_finish(request, adapters, sizes.painted) if sizes.painted else None,
        across=frame.across,
        down=frame.down,
        **texts_of(request),
    )
    _check_subject(request, recipe, spec)
    return Resolved(request, recipe, adapters.cards)


def _finisher(request: Request, spec: ModelSpec) -> Finisher:
    if not spec.finisher.paints:
        if request.brush is not None:
            raise InputError(f"The model {spec.model.name} draws its own detail: it has no finish and no brush.")
        return spec.finisher
    if request.no_finish:
        return TILES if request.tiled else NO_FINISH
    return spec.finisher


def _check_method(request: Request, profile: Profile) -> None:
    method = request.by
    if problem := method.why_not(profile):
        raise InputError(problem)
    if method.takes_one_style and len(request.styles) != 1:
        raise InputError(f"{method.label} takes exactly one style: a picture, or a moodboard.")
    if method.shared_attention and (request.draft or _asks_for_a_layout(request)):
        raise InputError(f"{method.label} can neither draw a draft nor keep a composition.")


def _check_size(size: Size) -> None:
    if not all(LEAST_SIDE <= side <= MOST_SIDE for side in size):
        raise InputError(
            f"That size would be {size[0]}x{size[1]}, and each side must be from {LEAST_SIDE} to {MOST_SIDE}."
        )


def _check_subject(request: Request, recipe: Recipe, spec: ModelSpec) -> None:
    ignored = vocabulary.ignored_words([recipe], spec.profile)
    if ignored and vocabulary.lacks_a_subject(recipe, spec.profile) and recipe.main_prompt != request.drawn_before:
        raise InputError(f"That leaves nothing to draw. {vocabulary.about(ignored, spec)}")


def _sampling(request: Request, profile: Profile) -> Sampling:
    method = request.by
    usual = method.sampling(profile.sampling).using(method.sampler or request.sampler)
    return usual.overridden(steps=request.steps, guidance=request.guidance, spacing=request.spacing)


def _references(request: Request) -> tuple[View, ...]:
    """The style's pictures, for a method that looks at them instead of learning them."""
    method = request.by
    if method.style:
        return ()
    (style,) = request.styles
    if not style.views:
        raise InputError(f"{method.label} looks at the style's picture, and {style.name} came without one.")
    return tuple(view.but(shape=None) for view in (style.views[:1] if method.shared_attention else style.views))


def _brief(request: Request, finisher: Finisher, library: Library, spec: ModelSpec) -> Brief:
    """Neither the method nor the composition has a say in a result's size."""
    card = library.find_card(request.content.card) if request.content else None
    native = (card.origin.size if card and card.made_for(spec) else None) or (spec.profile.side, spec.profile.side)
    subject = native
    for view in request.subject.views[:1] if request.subject else ():
        as_learned = finisher.paints and not request.source  # The painter paints what was learned.
        if library.has(view.key):
            subject = library.shape(view if as_learned else view.but(shape=None))
    return Brief(spec.profile, request.shape, subject, native, as_it_lies=bool(request.source))


def _finish(request: Request, adapters: Adapters, size: Size) -> Finish:
    pairs = [(adapters.content, request.content), *zip(adapters.styles, request.styles, strict=True)]
    pictures = {ref.adapter: picture.views for ref, picture in pairs if ref and picture and picture.views}
    return Finish(size=size, pictures=pictures).overridden(brush=request.brush)


def _asks_for_a_layout(request: Request) -> bool:
    masked = request.subject and request.subject.mask
    return bool(request.source or masked or request.keep_layout or request.edges or request.redraw not in (None, 1))


def _source(request: Request, finisher: Finisher, library: Library, profile: Profile) -> Source | None:
    """The subject's own picture, where anything calls for it. Without that, a result is exactly the paper's."""
    picture = request.subject
    called_for = _asks_for_a_layout(request) or bool(picture and not request.by.content)
    if not (picture and picture.views):
        if called_for and picture:
            raise InputError(f"{picture.name} came without its picture, so it has no composition to keep.")
        if called_for:
            raise InputError("There is no composition to keep: give a source, or a content picture.")
        return None
    if not (called_for or finisher.paints):
        return None
    view = picture.views[0].but(shape=None)
    cutout = not picture.flattened and library.has(view.key) and library.is_cutout(view)
    if not (called_for or cutout):
        return None
    edges, img2img_strength = _layout(request, profile)
    controlnet = request.controlnet or (profile.controlnet.name if profile.controlnet else "")
    return Source(
        card=picture.card,
        name=picture.name,
        view=view,
        edges=edges,
        img2img_strength=img2img_strength,
        controlnet=controlnet if edges else "",
        mask=picture.mask,
        transparent=cutout and picture.mask != Mask(file=view.upload, inverted=True),  # That mask fills the gaps.
    )


def _layout(request: Request, profile: Profile) -> tuple[float, float]:
    """ControlNet's scale and img2img's strength."""
    keep_layout = KEEP_LAYOUT if request.source and request.keep_layout is None else request.keep_layout or 0
    followed = not (request.source or request.by.content or keep_layout)  # The method does not learn the content.
    if followed and profile.controlnet:
        edges, img2img_strength = request.by.edges, 1.0
    else:
        keep_layout = KEEP_LAYOUT if followed else keep_layout
        edges, img2img_strength = keep_layout if profile.controlnet else 0, round(1 - MOST_KEPT * keep_layout, 6)
    return (
        edges if request.edges is None else request.edges,
        img2img_strength if request.redraw is None else request.redraw,
    )
