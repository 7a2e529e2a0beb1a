"""Where a recipe's picture and its scores are kept."""

import secrets
import time
from typing import Self

from ..values.recipe import Recipe
from ..values.value import Stored, Value, digest


class Output(Value):
    """A recipe, and where its picture goes."""

    recipe: Recipe
    key: str

    @classmethod
    def result(cls, recipe: Recipe, batch: str = "") -> Self:
        """A new entry of the history. Its name ends in its recipe's id, so that its twins are found by name."""
        return cls(recipe=recipe, key=f"results/{time.time_ns()}-{batch or secrets.token_hex(8)}-{recipe.id}.png")

    @classmethod
    def cell(cls, recipe: Recipe) -> Self:
        """A picture that is drawn once, however many grids and cards show it."""
        return cls(recipe=recipe, key=f"cells/{recipe.id}.png")

    def score_key(self, scorer: str) -> str:
        return f"scores/{digest(self.recipe.id, scorer)}.json"


class Scores(Stored):
    """Cosine similarity of a result to its references. None where a role is empty or its picture is unknown."""

    content: float | None
    style: float | None

    @property
    def overall(self) -> float:
        known = [score for score in (self.content, self.style) if score is not None]
        return sum(known) / len(known) if known else 0.0
