"""Refuses at once what could not or must not be written after the work is done."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..store.files import remove_abandoned_drafts
from ..values.delivery import FORMATS


def check_destination(path: Path, suffix: str, inputs: Iterable[Path | None]) -> None:
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"--out must name a {suffix} file, not {path}.")
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a folder that you may write to.")
    protect_inputs(path, inputs)
    remove_abandoned_drafts(path.parent)


def check_picture_destination(path: Path, inputs: Iterable[Path]) -> str:
    """Gives its format."""
    suffix = path.suffix.lower().removeprefix(".")
    known = {"jpeg": "jpg", "tiff": "tif"}.get(suffix, suffix)
    if known not in FORMATS:
        raise InputError(f"--out must name a .png, .jpg, .webp or .tif file, not {path}.")
    check_destination(path, f".{suffix}", inputs)
    return known


def protect_inputs(path: Path, inputs: Iterable[Path | None]) -> None:
    """By identity, since one file has many spellings."""
    path = path.resolve()
    for source in filter(None, inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"That would overwrite {source}, which is an input. Give the output another name.")
