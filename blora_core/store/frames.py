"""The pixels that are learned of a picture, and the id that they are stored under."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from ..values.framing import Crop, Size, framed, training_size
from ..values.model_spec import ModelSpec
from ..values.picture import picture_size, pixel_count, read_cutout, read_picture
from ..values.value import digest

HUGE_PIXELS = 52_000_000


def frame_of(path: Path, crop: Crop, spec: ModelSpec) -> tuple[str, Image.Image]:
    """The id of the pixels to learn, and those pixels."""
    profile, squeeze = spec.profile, spec.finisher.squeezes
    # Only a huge one is reduced first, since that gives other pixels than the same picture in another format does.
    huge = pixel_count(path) > HUGE_PIXELS
    picture = read_picture(path, math.ceil(2 * profile.side * crop.magnification) if huge else None)
    own_size = crop.size_in(picture_size(path) if huge else picture.size)
    size = training_size((1, 1) if profile.square_only else own_size, profile.side)
    frame = framed(picture, size, crop, squeeze=squeeze)
    return frame_id(frame, own_size if squeeze else size), frame


def frame_id(frame: Image.Image, squeezed_from: Size) -> str:
    aspect = squeezed_from[0] / squeezed_from[1]
    squeezing = [f"{aspect:.3f}"] if aspect != frame.width / frame.height else []
    return digest(str(frame.size), frame.tobytes(), *squeezing)


def lookalikes_id(frame: str, original: Path) -> str:
    """The id of a frame that another picture has too, since the two differ only in what is not learned."""
    return digest(frame, all_pixels(original))


def all_pixels(path: Path) -> str:
    return digest(read_cutout(path).tobytes())


def possible_ids(frame: Image.Image, originals: Iterable[tuple[Path, Crop]]) -> Iterator[str]:
    """The ids that a frame can have been given, if it is of one of these. The cheapest come first."""
    yield (cut := frame_id(frame, frame.size))
    for path, crop in originals:
        yield (squeezed := frame_id(frame, crop.size_in(picture_size(path))))
        yield from (lookalikes_id(own, path) for own in {cut, squeezed})
