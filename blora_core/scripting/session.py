"""A studio without a page."""

import io
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from ..jobs.queue import Jobs
from ..store.config import Config
from ..store.files import remove_abandoned_drafts, write_atomically
from ..store.output import Output
from ..studio import Studio
from ..values.delivery import in_format, noted_png
from ..values.model_spec import MINI, ModelSpec, find_controlnet, find_model
from ..values.recipe import Recipe
from .destination import check_picture_destination
from .execution import execute
from .filling import Filler
from .options import Options

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@contextmanager
def local_studio(model: str | None, device: str | None, options: Options | None = None) -> Iterator[Studio]:
    """A refusal leaves none of the block's unlearned pictures in its library."""
    if not model and options and options.recipe and Recipe.from_png(options.recipe).model == find_model(MINI).model:
        model = MINI
    config, spec = Config.from_environment(), _spec(model, device)
    with equipped(Studio(config, spec, Jobs(config, spec)), options).holding() as studio:
        remove_abandoned_drafts(studio.library.root)
        yield studio


def equipped(studio: Studio, options: Options | None) -> Studio:
    """With the ControlNet that the options name."""
    if not (options and options.controlnet):
        return studio
    profile = studio.spec.profile.but(controlnet=find_controlnet(options.controlnet))
    return replace(studio, spec=studio.spec.but(profile=profile))


def draw(studio: Studio, options: Options, device: str | None, say: Callable[[str], object]) -> Output:
    """The result, which joins the Gallery. What there is to say of it is said before it is drawn."""
    filler = Filler(studio, options)
    outputs, tasks = studio.prepare([filler.request()])
    for sentence in (*filler.notes, *studio.advice(outputs)):
        say(sentence)
    execute(studio, tasks, device)
    return outputs[0]


def stylize(
    *, model: str | None = None, device: str | None = None, out: str | PathLike[str] | None = None, **given: Any
) -> Image.Image:
    with tempfile.TemporaryDirectory() as folder:
        options = Options.of({name: _as_files(value, Path(folder, name)) for name, value in given.items()})
        suffix = check_picture_destination(Path(out), options.inputs) if out else ""
        with local_studio(os.fspath(model or os.getenv("BLORA_MODEL") or ""), device, options) as studio:
            result = draw(studio, options, device, partial(warnings.warn, stacklevel=4))
            png = studio.files.path(result.key)
    if out:
        write_atomically(Path(out), in_format(png, suffix))
    return Image.open(io.BytesIO(png.read_bytes()))


def _as_files(value: Any, stem: Path) -> Any:
    """A `PIL.Image` goes through the one reader too, with its profile, its orientation and any recipe."""
    if isinstance(value, list | tuple):
        return [_as_files(one, stem.with_name(f"{stem.name} {number}")) for number, one in enumerate(value, 1)]
    if not isinstance(value, Image.Image):
        return value
    stem.mkdir()
    path = stem / Path(getattr(value, "filename", "") or stem).stem
    if "blora" in value.info:
        path.write_bytes(noted_png(value, {"blora": value.info["blora"]}))
    else:
        resolution = {"dpi": value.info["dpi"]} if "dpi" in value.info else {}
        kind = "PNG" if value.mode in _PNG_MODES else "TIFF"
        value.save(path, kind, exif=value.getexif(), compress_level=1, **resolution)
    return path


def _spec(model: str | None, device: str | None) -> ModelSpec:
    if model and not device:
        return find_model(model)
    from ..engine.hardware import survey  # noqa: PLC0415  torch takes seconds to import.

    return survey(device).spec(model)
