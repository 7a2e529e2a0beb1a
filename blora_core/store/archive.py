"""Many pictures as one download."""

import codecs
import csv
import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ..errors import InputError
from ..values import wording
from ..values.delivery import in_format
from ..values.recipe import Recipe
from ..values.settings import Sampling
from .library import Library

_AS_THEY_ARE = ("keep_colours", "preset", "negative", "seed", "draft", "across", "down", "method")
_COLUMNS = (
    *("file", "content", "style", "strength", "prompt", "block_prompts", "width", "height", "model"),
    *_AS_THEY_ARE,
    *Sampling.model_fields,
    "brush",
)


def pictures_zip(library: Library, keys: Iterable[str], suffix: str = "png") -> Iterator[bytes]:
    """Each under a name that says what it is, and a table of their settings."""
    return zipped(_named_files(library, keys, suffix))


def zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """A file at a time, since they can come to gigabytes."""
    with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
            yield pipe.drain()
    yield pipe.drain()


class Names:
    """Gives out file names that differ, even where case does not count."""

    def __init__(self) -> None:
        self._counts: dict[str, Iterator[int]] = {}

    def new(self, stem: str, suffix: str) -> str:
        name, numbers = stem, self._counts.get(stem.casefold(), itertools.count(2))
        while name.casefold() in self._counts:
            name = f"{stem}-{next(numbers)}"
        self._counts[name.casefold()] = itertools.count(2)
        return f"{name}.{suffix}"


def _named_files(library: Library, keys: Iterable[str], suffix: str) -> Iterator[tuple[str, bytes]]:
    names, rows = Names(), list[Sequence[object]]([_COLUMNS])
    for key in keys:
        with suppress(InputError, FileNotFoundError):  # It was deleted meanwhile.
            recipe = library.recipe(key)
            name = names.new(wording.file_stem(recipe), suffix)
            yield name, in_format(library.path(key), suffix)
            rows.append([name, *_settings(recipe)])
    yield "settings.csv", codecs.BOM_UTF8 + table(rows)  # Excel needs the mark for names with accents.


def _settings(recipe: Recipe) -> list[object]:
    return [
        wording.subject(recipe),
        " + ".join(style.name for style in recipe.styles),
        " + ".join(f"{style.weight:g}" for style in recipe.styles),
        recipe.main_prompt,
        "; ".join(f"{block}: {text}" for block, text in recipe.block_prompts.items()),
        *recipe.result_size,
        recipe.model.name,
        *(getattr(recipe, name) for name in _AS_THEY_ARE),
        *recipe.sampling.model_dump().values(),
        recipe.finish and recipe.finish.brush,
    ]


def table(rows: Iterable[Sequence[object]]) -> bytes:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # A spreadsheet would run it as a formula.
        return round(value, 4) if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode()


class _Pipe(io.BytesIO):
    def tell(self) -> int:
        raise io.UnsupportedOperation  # So that zipfile never goes back to what has been drained.

    def drain(self) -> bytes:
        data = self.getvalue()
        self.truncate(self.seek(0))
        return data
