"""Gives the finish the pictures that it needs from a library."""

import threading
from functools import lru_cache
from pathlib import Path

from PIL import Image

from ..errors import InputError
from ..finish.painter import CANVAS_SIDES, Choices, Drawing, Material, finish, sketch
from ..store.library import LARGE, Library
from ..values.framing import View, bounded_size
from ..values.picture import encoded, read_picture
from ..values.recipe import Recipe
from .sources import source_alpha

SKETCH_SIDE = 512
_sketching = threading.Lock()  # Sketches are made by the server itself, which must stay free to answer.


def finished(library: Library, recipe: Recipe, drawing: Drawing) -> Image.Image:
    """Of a content with several pictures the first is painted, and of a style all lend their marks."""
    assert recipe.finish
    size, pictures = recipe.finish.size, recipe.finish.pictures
    content, styles = None, []
    if recipe.source:
        content = Material(_view(library, recipe.source.view, min(size)), 1)
    elif recipe.content and (views := pictures.get(recipe.content.adapter)):
        content = Material(_view(library, views[0], min(size)), recipe.content.weight)
    style_side = min(max(min(size), 512), CANVAS_SIDES[1])  # A moodboard's pictures are all held at once.
    for style in recipe.styles:
        views = pictures.get(style.adapter, ()) if style.weight else ()
        styles += [Material(_view(library, view, style_side), style.weight / len(views)) for view in views]
    choices = Choices(recipe.finish.brush, recipe.keep_colours, recipe.seed, recipe.framing, recipe.variations)
    return finish(drawing, content, styles, size, choices, source_alpha(library, recipe))


def sketch_jpeg(library: Library, content_id: str, style_id: str) -> bytes:
    """A first impression of two cards, which need not be learned yet."""
    content, style = (library.card(card_id).cover_keys for card_id in (content_id, style_id))
    if not (content and style):
        raise InputError("A sketch takes two pictures.")
    with _sketching:
        return _sketch(library.thumbnail(content[0], LARGE), library.thumbnail(style[0], LARGE))


@lru_cache(maxsize=64)
def _sketch(content_path: Path, style_path: Path) -> bytes:
    content = read_picture(content_path)
    return encoded(sketch(content, read_picture(style_path), bounded_size(content.size, SKETCH_SIDE)), "JPEG")


def _view(library: Library, view: View, side: int) -> Image.Image:
    """Small ones are remembered, since a large upload can take longer to decode than to paint."""
    return _small_view(library, view, side) if side <= LARGE else library.view(view, side)


_small_view = lru_cache(maxsize=4)(Library.view)
