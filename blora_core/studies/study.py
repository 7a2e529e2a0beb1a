"""A labelled table of recipes, and its life in a library."""

from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from ..errors import InputError
from ..jobs.tasks import Lane, Learn, Output, Task, duration
from ..store.card import Card, adapter_key
from ..store.library import Library
from ..studio import Studio
from ..values.recipe import Recipe
from ..values.value import Stored, Text, Value, digest

MAX_CELLS = 400


class Heading(Value):
    always_in_id = ("picture",)

    label: Text
    picture: str = ""  # The key of a reference picture.

    @classmethod
    def of(cls, card: Card) -> Self:
        return cls(label=card.name, picture=next(iter(card.cover_keys), ""))


class Study(Stored):
    always_in_id = ("format", "scored", "swapped")

    title: Text
    rows: tuple[Heading, ...]
    columns: tuple[Heading, ...]
    cells: tuple[tuple[Recipe | None, ...], ...]
    cards: tuple[Card, ...] = ()  # Adapters that exist for this study's sake.
    scored: bool = False
    swapped: tuple[bool, ...] = ()  # In a blind pick, the rows whose two cells are shown the other way round.
    opened_as: Annotated[str, Field(exclude=True)] = ""

    @cached_property
    def key(self) -> str:
        """Its file's name. A new study is named by its hash, so that starting it again finds the same one."""
        return self.opened_as or f"studies/{digest(self.identity(exclude={'cards'}))}.json"

    @cached_property
    def table(self) -> list[list[Output | None]]:
        return [[Output.cell(recipe) if recipe else None for recipe in row] for row in self.cells]

    @property
    def outputs(self) -> list[Output]:
        return [output for row in self.table for output in row if output]

    def plan(self, studio: Studio) -> list[Task]:
        return studio.plan(self.outputs, Lane.CELLS, score=self.scored, cards=self.cards)

    def forecast(self, studio: Studio) -> str:
        """What starting would take, in a sentence."""
        tasks, count = self.plan(studio), len(self.outputs)
        work = "1 cell" if count == 1 else f"{count} cells"
        if learning := sum(isinstance(task, Learn) for task in tasks):
            work += f", {learning} to learn first"
        if (seconds := studio.estimate(tasks)) is None:
            return f"{work}: the time is known once a first picture has been made."
        return f"{work}: about {duration(seconds)}." if seconds else f"{work}: drawn already."

    def start(self, studio: Studio) -> None:
        """Queue what is missing. Finished cells are kept, so this also continues a study that was stopped."""
        studio.submit(self.plan(studio))
        for card in self.cards:
            if not studio.library.find_card(card.id):
                studio.library.save_card(card)
        studio.library.save(self.key, self)

    def stop(self, studio: Studio) -> None:
        """Stop its cells and their learning, but no learning that the Create tab asked for."""
        adapters = [adapter_key(part.adapter) for output in self.outputs for part in output.recipe.ingredients]
        scores = [output.score_key(studio.config.scorer) for output in self.outputs]
        targets = {*adapters, *scores, *(output.key for output in self.outputs)}
        studio.jobs.cancel(studio.owner, targets, lanes=[Lane.STUDY, Lane.CELLS, Lane.SCORE])

    def delete(self, studio: Studio) -> None:
        """Remove the study with whatever only it uses."""
        library = studio.library
        self.stop(studio)
        library.remove([self.key, picks_key(self)])
        others = recent_studies(library)
        library.remove(
            {output.key for output in self.outputs} - {output.key for other in others for output in other.outputs}
        )
        own = {card.id for card in self.cards} - {card.id for other in others for card in other.cards}
        library.remove_cards(card for card in map(library.find_card, own) if card and card.lab)


def picks_key(study: Study) -> str:
    return study.key.replace("studies/", "picks/")


def open_study(library: Library, key: str) -> Study:
    if not library.has(key):
        raise InputError("That comparison is not in your library.")
    return _read_study(library.path(key), key)


def recent_studies(library: Library, count: int | None = None) -> list[Study]:
    """Those started last come first. A damaged one is passed over."""
    studies = []
    for key in sorted(library.keys("studies"), key=lambda key: -library.path(key).stat().st_mtime)[:count]:
        with suppress(InputError):
            studies.append(open_study(library, key))
    return studies


def check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"That would be {count} cells, and the limit is {MAX_CELLS}.")


@lru_cache(maxsize=32)  # Its name is its hash, so what a path holds never changes.
def _read_study(path: Path, key: str) -> Study:
    return Study.parse(path.read_bytes()).model_copy(update={"opened_as": key})
