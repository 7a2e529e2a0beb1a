"""Where a recipe's picture and its scores are kept."""

import secrets
import time
from pathlib import Path
from typing import Self

from PIL import Image

from ..values.credits import Credits
from ..values.recipe import Recipe, note_in
from ..values.value import Stored, Value, digest


class Output(Value):
    """A recipe, and where its picture goes."""

    recipe: Recipe
    key: str
    request: str = ""  # What was asked for, as JSON. The store only carries it.

    @classmethod
    def result(cls, recipe: Recipe, batch: str = "", request: str = "") -> Self:
        """A new entry of the history. Its name ends in its recipe's id, so that its twins are found by name."""
        key = f"results/{time.time_ns()}-{batch or secrets.token_hex(8)}-{recipe.id}.png"
        return cls(recipe=recipe, key=key, request=request)

    @classmethod
    def cell(cls, recipe: Recipe, request: str = "") -> Self:
        """A picture that is drawn once, however many grids and cards show it."""
        return cls(recipe=recipe, key=f"cells/{recipe.id}.png", request=request)

    @classmethod
    def read(cls, png: Path, key: str = "") -> Self:
        return cls(recipe=Recipe.from_png(png), key=key, request=note_in(png, "blora-request"))

    def to_png(self, picture: Image.Image, seconds: float = 0, credits: Credits | None = None) -> bytes:
        return self.recipe.to_png(picture, seconds, self.request, credits)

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
