"""A labelled table of recipes, as a library keeps it."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..errors import InputError
from ..values.recipe import Recipe
from ..values.value import Stored, Text, Value, digest
from .card import Card, entry_key
from .library import Library
from .output import Output

MAX_CELLS = 400


class Heading(Value):
    always_in_id = ("picture",)

    label: Text
    picture: Annotated[str, Field(pattern=r"^([a-z]+/[0-9a-z-]+(\.[a-z]+)?)?$")] = ""  # The key of a reference picture.

    @classmethod
    def of(cls, card: Card) -> Self:
        return cls(label=card.label, picture=next(iter(card.cover_keys), ""))


class Study(Stored):
    always_in_id = ("format", "scored", "swapped")

    title: Text
    rows: tuple[Heading, ...]
    columns: tuple[Heading, ...]
    cells: tuple[tuple[Recipe | None, ...], ...]
    requests: tuple[str, ...] = ()  # What was asked for in each cell, row by row, as JSON.
    cards: tuple[Card, ...] = ()  # Adapters that exist for this study's sake.
    scored: bool = False
    swapped: tuple[bool, ...] = ()  # In a blind pick, the rows whose two cells are shown the other way round.
    kind: Literal["grid", "lab", "batch"] = "grid"
    note: Text = ""  # What to look for.
    left_out: tuple[Text, ...] = ()  # Of a batch: each file that it could not use, and why.
    started: float = 0  # Of a blind pick, so that repeating it starts a new tally.
    opened_as: Annotated[str, Field(exclude=True)] = ""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        widths = [len(row) for row in self.cells]
        in_pairs = not self.swapped or (
            len(self.swapped) == len(self.rows) and widths == [2] * len(widths) and all(map(all, self.cells))
        )
        if widths != [len(self.columns)] * len(self.rows) or not (in_pairs and any(map(any, self.cells))):
            raise InputError("The stored study is damaged.")
        return self

    @cached_property
    def key(self) -> str:
        """Its file's name. A new study is named by its hash, so that starting it again finds the same one."""
        prefix = "batch-" if self.kind == "batch" else ""  # So that the Gallery can sort it without reading it.
        return self.opened_as or f"studies/{prefix}{digest(self.identity(exclude={'cards', 'requests'}))}.json"

    @cached_property
    def table(self) -> list[list[Output | None]]:
        requests = iter(self.requests)
        return [[Output.cell(recipe, next(requests, "")) if recipe else None for recipe in row] for row in self.cells]

    @property
    def outputs(self) -> list[Output]:
        return [output for row in self.table for output in row if output]


class Picks(Stored):
    """What has been chosen in a blind pick."""

    columns: dict[int, Literal[0, 1]] = {}  # The column picked in each row that has been judged.

    @property
    def wins(self) -> tuple[int, int]:
        second = sum(self.columns.values())
        return len(self.columns) - second, second


class References:
    """The cards and cells that a library's studies use."""

    def __init__(self, library: Library) -> None:
        self._of_each = [_references(f"{library.root}/{key}", key) for key in library.keys("studies")]

    def __contains__(self, key: str) -> bool:
        return self.count(key) > 0

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._of_each)

    def count(self, key: str) -> int:
        """How many studies use this file."""
        return sum(key in references for references in self._of_each)


def picks_key(study: Study) -> str:
    return study.key.replace("studies/", "picks/")


def open_study(library: Library, key: str) -> Study:
    if not library.has(key):
        raise InputError("That comparison is not in your library.")
    return _read_study(library.path(key), key)


def check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"That would be {count} cells, and the limit is {MAX_CELLS}.")


@lru_cache(maxsize=64)  # Its name is its hash, so what a path holds never changes.
def _read_study(path: Path, key: str) -> Study:
    return Study.parse(path.read_bytes()).model_copy(update={"opened_as": key})


@lru_cache(maxsize=10_000)
def _references(path: str, key: str) -> frozenset[str]:
    try:
        study = _read_study(Path(path), key)
    except (InputError, FileNotFoundError):
        return frozenset()
    ids = {card_id for output in study.outputs for card_id in output.recipe.card_ids}
    ids |= {card.id for card in study.cards}
    return frozenset({*map(entry_key, ids), *(output.key for output in study.outputs)})
