"""From a model's small picture to the finished one."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from ..values.framing import Crop, Size, fitted, scaled, window
from .filters import Pixels, blurred, combed, guided, resized, side_of, size_of, to_bytes, to_pixels
from .marks import painted
from .style import Style
from .underpainting import underpainting

PLAN_SIDE = 724  # Shapes and colours are planned at this size at most, so they are the same at every larger one.
CANVAS_SIDES = (256, 2896)  # Few style pictures hold finer marks than the larger has room for.
ZOOM = 0.79  # The style's size against the result's.
COMB = 3.6  # The length of a stroke that smooths the photo, in pixels of the plan.


class Material(NamedTuple):
    picture: Image.Image
    strength: float


class Drawing(NamedTuple):
    """What the model drew. The painter draws its colours towards the style's palette."""

    picture: Image.Image
    in_style_colours: Image.Image  # Drawn without colour words and kept colours, so that the difference is theirs.


class Choices(NamedTuple):
    brush: float = 1.0
    keep_colours: float = 0.0
    seed: int = 0
    framing: Crop = Crop()  # Which part of the content another aspect takes.
    variations: tuple[int, ...] = ()  # They give other marks on the same underpainting.


def finish(
    drawing: Drawing,
    content: Material | None,
    styles: Sequence[Material],
    size: Size,
    choices: Choices | None = None,
    alpha: Image.Image | None = None,
) -> Image.Image:
    """The strengths of the styles add up to how much is painted: 0 leaves the content in the model's colours.

    `alpha` is a cut-out's. Its backdrop will not show, so that takes no share of the palette.
    """
    choices = choices or Choices()
    keep_colours, framing = choices.keep_colours, choices.framing
    plan_size = scaled(size, np.clip(side_of(size), CANVAS_SIDES[0], PLAN_SIDE))
    frame = content.picture.size if content else drawing.picture.size
    colours, style_colours = (_reframed(picture, frame, size, framing) for picture in drawing)
    edges = min(content.strength, 1) if content else 0
    shapes = blurred(resized(colours, plan_size), side_of(plan_size) / 128)
    if content:
        photo = to_pixels(
            ImageOps.fit(content.picture, size, Image.Resampling.BICUBIC, 0, (framing.across, framing.down))
        )
        planned_photo = resized(photo, plan_size).astype(np.float32)
        shapes += edges * (planned_photo - shapes)

    canvas = _tinted(shapes, colours)
    strength = sum(style.strength for style in styles)
    paint = min(strength, 1)
    if strength:
        shown = np.asarray(fitted(alpha or Image.new("L", plan_size, 255), plan_size, framing), np.float32)
        marked = _marked(shapes, shown, colours, style_colours, Style(styles), size, choices)
        overdrive = min(strength - paint, 1) / 2
        canvas = cv2.addWeighted(marked, paint + overdrive, resized(canvas, size_of(marked)), 1 - paint - overdrive, 0)
    if content and keep_colours:
        own = resized(planned_photo, size_of(canvas))
        canvas[..., 1:] += min(keep_colours, 1) * edges * 0.8 * (own - canvas)[..., 1:]

    result = resized(to_bytes(canvas), size)
    if content and paint < 1:
        # What is not painted over keeps the photo's detail, also where that is finer than the plan.
        fine = photo[..., 0].astype(np.float32) - resized(planned_photo[..., 0].copy(), size)
        result[..., 0] = to_bytes(result[..., 0] + edges * (1 - paint) * fine)
    return Image.fromarray(cv2.cvtColor(result, cv2.COLOR_YCrCb2RGB))


def sketch(content: Image.Image, style: Image.Image, size: Size) -> Image.Image:
    """The finish alone: the content's own tones stand in for a model's picture."""
    small = content.resize((128, 128)).convert("L").convert("RGB")
    return finish(Drawing(small, small), Material(content, 1), [Material(style, 1)], size)


def _reframed(drawn: Image.Image, frame: Size, size: Size, framing: Crop) -> Pixels:
    """A model's picture, stretched to the content's frame and then cut as that is."""
    left, top, right, bottom = window(frame, size, framing)
    across, down = drawn.width / frame[0], drawn.height / frame[1]
    box = (left * across, top * down, min(right * across, drawn.width), min(bottom * down, drawn.height))
    return to_pixels(drawn.resize(scaled(size, 128), Image.Resampling.BICUBIC, box)).astype(np.float32)


def _tinted(shapes: Pixels, colours: Pixels) -> Pixels:
    """The model's colours and broad tones, with the detail of the shapes."""
    tinted = guided(colours, shapes)
    tones = shapes[..., 0]
    tinted[..., 0] = tones + blurred(tinted[..., 0] - tones, side_of(size_of(shapes)) / 24)
    return tinted


def _marked(
    shapes: Pixels, shown: Pixels, colours: Pixels, style_colours: Pixels, style: Style, size: Size, choices: Choices
) -> Pixels:
    brush, random, plan_side = choices.brush, np.random.default_rng(choices.seed), side_of(size_of(shapes))
    zoom = ZOOM * max(min(size) / side_of(size), 0.7)  # By the shorter side, unless the picture is a strip.
    strokes = combed(cv2.bilateralFilter(shapes, 5, 25, 2), COMB * brush**0.5 * plan_side / PLAN_SIDE)
    aim = underpainting(strokes, guided(style_colours, strokes), shown, style, zoom * plan_side, random)
    if choices.variations:
        random = np.random.default_rng([choices.seed, *choices.variations])
    canvas = painted(aim, style, scaled(size, np.clip(side_of(size), *CANVAS_SIDES)), zoom, brush, random)
    if not np.array_equal(colours, style_colours):
        canvas += resized(guided(colours - style_colours, strokes), size_of(canvas))
    return canvas
