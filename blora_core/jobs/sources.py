"""A recipe's source as pixels: for the model to start from, and to lay back over the result."""

import math

import cv2
import numpy as np
from PIL import Image, ImageOps

from ..store.library import Library
from ..values.framing import Size, View, fitted, viewed
from ..values.mask import read_mask
from ..values.picture import flattened, read_cutout
from ..values.recipe import Recipe

FEATHER = 1 / 700  # Of the result's side. It lies within what is restyled.


def source_to_draw(library: Library, recipe: Recipe) -> Image.Image:
    assert recipe.source
    return _as_drawn(library.view(recipe.source.view, 2 * max(recipe.size)), recipe)


def mask_to_draw(library: Library, recipe: Recipe) -> Image.Image:
    return _as_drawn(_mask(library, recipe), recipe)


def source_alpha(library: Library, recipe: Recipe) -> Image.Image | None:
    """The transparency that the result will have, over the source's whole view."""
    source = recipe.source
    if not (source and source.transparent):
        return None
    return _cutout(library, source.view).convert("RGBA").getchannel("A")


def over_the_source(library: Library, recipe: Recipe, picture: Image.Image) -> Image.Image:
    """The result, with the source's own pixels wherever they are kept, and with its transparency."""
    source = recipe.source
    if not (source and (source.mask or source.transparent)):
        return picture
    own = _cutout(library, source.view)
    own = fitted(own if source.transparent else flattened(own), picture.size, recipe.framing)
    if source.mask:
        mask = fitted(_mask(library, recipe), picture.size, recipe.framing)
        picture = Image.composite(picture, own.convert("RGB"), mask if source.masked_by_itself else _feathered(mask))
    if source.transparent and own.mode == "RGBA":
        picture.putalpha(own.getchannel("A"))
    return picture


def _cutout(library: Library, view: View) -> Image.Image:
    return viewed(read_cutout(library.path(view.key)), view)


def _mask(library: Library, recipe: Recipe) -> Image.Image:
    source = recipe.source
    assert source and source.mask and source.mask_key  # noqa: PT018
    mask = viewed(read_mask(library.path(source.mask_key), own=source.masked_by_itself), source.view)
    return ImageOps.invert(mask) if source.mask.inverted else mask


def _as_drawn(picture: Image.Image, recipe: Recipe) -> Image.Image:
    """Under a finish the model sees the whole frame, as it learns it."""
    shape: Size = picture.size if recipe.finish else recipe.result_size
    return fitted(picture, shape, recipe.framing, recipe.size)


def _feathered(mask: Image.Image) -> Image.Image:
    width = 2 * math.ceil(FEATHER * math.sqrt(mask.width * mask.height)) + 1
    return Image.fromarray(cv2.blur(cv2.erode(np.asarray(mask), np.ones((width, width), np.uint8)), (width, width)))
