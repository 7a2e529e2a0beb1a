"""The request that draws a stored picture again, with its pictures found in this library."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product

from ..errors import InputError
from ..store.card import Card
from ..store.intake import Intake
from ..store.library import Library
from ..store.output import Output
from ..values.blocks import Block
from ..values.framing import RATIOS
from ..values.methods import DEFAULT_METHOD
from ..values.prompts import PRESETS, by_picture, compose, decompose
from ..values.recipe import AdapterRef, Recipe
from ..values.settings import Sampling
from ..values.source import Source
from .request import Picture, Request
from .resolve import resolve


def recall(output: Output, intake: Intake) -> Request:
    """The request that it holds. Where it has none, or that no longer gives its recipe, one is worked out."""
    recipe, stored = output.recipe, None
    with suppress(InputError):
        stored = _with_cards(Request.parse(output.request), intake)
    if recipe.model.id != intake.spec.model.id:
        return _for_another_model(stored or _with_cards(_spelled_out(recipe, intake), intake))
    if stored and _recipe_id(stored, intake) == recipe.id:
        return stored
    worked_out = _with_cards(_spelled_out(recipe, intake), intake)
    if not _recipe_id(worked_out, intake):  # Its pictures are missing.
        return stored or worked_out
    return _plainest(worked_out, recipe, intake)


def _recipe_id(request: Request, intake: Intake) -> str | None:
    with suppress(InputError):
        return resolve(request, intake.library, intake.spec).recipe.id
    return None


def _for_another_model(request: Request) -> Request:
    """One model's sizes and sampling would not suit another."""
    unsuited = (*Sampling.model_fields, "brush", "no_finish", "size", "width", "edges", "redraw", "tiled", "controlnet")
    return request.but(**{name: Request.model_fields[name].default for name in unsuited})


def _with_cards(request: Request, intake: Intake) -> Request:
    def found(picture: Picture) -> Picture:
        card = intake.library.find_adapter(picture.card, picture.trigger) or _taken_in_again(picture, intake)
        return picture.but(card=card.id) if card else picture

    return request.with_pictures(found)


def _taken_in_again(picture: Picture, intake: Intake) -> Card | None:
    """A version that was deleted comes back from its originals, if those are there and still give the same one."""
    library, views = intake.library, picture.views
    if not (views and all(library.has(view.key) for view in views)):
        return None
    others = library.versions_of(frozenset(view.upload for view in views))
    card = intake.pictures(
        [library.path(view.key) for view in views],
        picture.training or intake.spec.profile.training,
        [view.crop for view in views],
        others[0].name if others else picture.name,
    )
    return card if card.id == picture.card else None


def _spelled_out(recipe: Recipe, intake: Intake) -> Request:
    """A request that leaves nothing but the model's usual sampling to be settled."""
    source, (width, height) = recipe.source, recipe.result_size
    usual = recipe.by.sampling(intake.spec.profile.sampling)
    usual = usual.using(recipe.sampling.sampler).but(sampler=usual.sampler)
    flattened = not (source and source.transparent)
    request = Request(
        content=_picture(recipe.content, recipe, intake.library).but(flattened=flattened) if recipe.content else None,
        styles=tuple(_picture(style, recipe, intake.library) for style in recipe.styles),
        alpha=tuple(style.weight for style in recipe.styles),
        content_alpha=recipe.content.weight if recipe.content else 1,
        prompt=recipe.prompt,
        block_prompt=_block_prompts(recipe),
        variation=recipe.variations,
        size=f"{width}:{height}" if recipe.output_size else f"{width}x{height}",
        width=width if recipe.output_size else None,
        brush=recipe.finish.brush if recipe.finish else None,
        no_finish=intake.spec.finisher.paints and not recipe.finish,
        tiled=intake.spec.finisher.paints and bool(recipe.output_size),
        drawn_before=recipe.main_prompt,
        **{name: getattr(recipe, name) for name in _SAME_FIELDS},
        **{name: value for name, value in recipe.sampling if value != getattr(usual, name)},
    )
    if source:
        request = _with_source(request, source, painted=bool(recipe.finish))
    return _in_words(request).edited(across=recipe.across, down=recipe.down)


_SAME_FIELDS = ("keep_colours", "preset", "negative", "seed", "method", "draft", "aligned_with")


def _picture(ref: AdapterRef, recipe: Recipe, library: Library) -> Picture:
    card = library.find_card(ref.adapter)
    picture = Picture.of(card) if card else Picture(card=ref.adapter, name=ref.name, trigger=ref.trigger)
    if card and recipe.by == DEFAULT_METHOD:
        picture = Picture.exactly(card)
    if recipe.finish:
        return picture.but(views=recipe.finish.pictures.get(ref.adapter, ()))
    return picture.but(views=picture.views or (recipe.references if ref in recipe.styles else ()))


def _block_prompts(recipe: Recipe) -> dict[Block, str]:
    """With a preset's own prompts wherever `resolve` would put words that this recipe has not."""
    preset, worded = PRESETS[recipe.preset], by_picture(recipe.main_prompt)
    if not (preset.covers_all_blocks and recipe.content):
        return recipe.block_prompts
    bare = {block: usual for block, usual in preset.prompts.items() if worded[usual] != usual}
    return bare | recipe.block_prompts


def _with_source(request: Request, source: Source, *, painted: bool) -> Request:
    content = request.content
    called_for = source.edges or source.img2img_strength < 1 or source.mask or (source.transparent and painted)
    if content and content.card == source.card and called_for:
        request = request.but(content=content.but(mask=source.mask))
    else:
        photo = Picture(card=source.card, name=source.name, views=(source.view,), mask=source.mask)
        request = request.but(source=photo.but(flattened=not source.transparent))
    return request.but(
        keep_layout=source.keep_layout, edges=source.edges, redraw=source.img2img_strength, controlnet=source.controlnet
    )


def _in_words(request: Request) -> Request:
    roles = {"content": bool(request.content), "style": bool(request.styles)}
    words = decompose(request.prompt, **roles)
    return request.edited(words=words) if words and compose(words, **roles) == request.prompt else request


def _plainest(request: Request, recipe: Recipe, intake: Intake) -> Request:
    """The request without all that makes no difference to its recipe."""
    wanted = _recipe_id(request, intake)

    def first_of(trials: Iterable[Request]) -> Request:
        return next((trial for trial in trials if _recipe_id(trial, intake) == wanted), request)

    for name in ("drawn_before", "controlnet", "edges", "redraw", "keep_layout", "brush"):
        request = first_of([request.but(**{name: Request.model_fields[name].default})])
    request = first_of([request.with_pictures(lambda picture: picture.but(flattened=False))])
    shapes = product((None, recipe.result_size[0]), ("", *RATIOS))
    return first_of(request.but(size=ratio, width=width) for width, ratio in shapes)
