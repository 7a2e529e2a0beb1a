"""Grids: every combination of some choices, with some down the side and the others along the top."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Literal

from ..errors import InputError
from ..store.card import Card
from ..store.study import Heading, Study, check_cell_count
from ..studio import Studio
from ..values.prompts import PRESETS, compose
from ..values.recipe import Recipe
from ..values.value import Value

Dimension = Literal["content", "style", "alpha", "keep_colours", "seed", "prompt", "preset"]
STRENGTHS = (0.4, 0.6, 0.8, 1.0, 1.2, 1.4)
LABELS: dict[Dimension, str] = {
    "content": "Content",
    "style": "Style",
    "alpha": "Style strength",
    "keep_colours": "Original colours",
    "seed": "Seed",
    "prompt": "Words",
    "preset": "Block preset",
}


class Grid(Value):
    """The values of each dimension. One that is on neither axis takes its first."""

    rows: tuple[Dimension, ...] = ("content",)
    columns: tuple[Dimension, ...] = ("style",)
    content: tuple[Card, ...] = ()
    style: tuple[Card, ...] = ()
    alpha: tuple[float, ...] = (1.0,)
    keep_colours: tuple[float, ...] = (0.0,)
    seed: tuple[int, ...] = (0,)
    prompt: tuple[str, ...] = ("",)
    preset: tuple[int, ...] = (1,)
    settings: dict[str, Any] = {}  # Choices that all cells share.

    def study(self, studio: Studio) -> Study:
        self._check()
        rows, columns = self._choices(self.rows), self._choices(self.columns)
        first = {name: next(iter(getattr(self, name)), None) for name in LABELS}
        cells = tuple(tuple(self._recipe(studio, first | row | column) for column in columns) for row in rows)
        return Study(
            title=" by ".join(LABELS[axis[0]] for axis in (self.rows, self.columns) if axis).capitalize(),
            rows=tuple(map(self._heading, rows)),
            columns=tuple(map(self._heading, columns)),
            cells=cells,
            scored="alpha" in self.rows + self.columns and len(self.alpha) > 1,
        )

    def _check(self) -> None:
        axes = self.rows + self.columns
        if len(set(axes)) < len(axes):
            raise InputError("Rows and columns must vary different things.")
        for name in axes:
            if not getattr(self, name):
                raise InputError(f"Choose at least one {LABELS[name].lower()} to compare.")
        if not self.style and "alpha" in axes:
            raise InputError("Choose a style, for its strength to be compared.")
        if not self.content and "keep_colours" in axes:
            raise InputError("Choose a content, for its colours to be kept.")
        check_cell_count(math.prod(len(getattr(self, name)) for name in axes))

    def _choices(self, axis: Sequence[Dimension]) -> list[dict[Dimension, Any]]:
        return [dict(zip(axis, values, strict=True)) for values in product(*(getattr(self, name) for name in axis))]

    def _recipe(self, studio: Studio, choice: Mapping[Dimension, Any]) -> Recipe:
        content, style, words = choice["content"], choice["style"], choice["prompt"]
        redrawn = content and style and content.id == style.id  # The diagonal of the paper's grids.
        styled = bool(style and not redrawn)
        return studio.recipes.new(
            content and content.as_content(),
            [style.as_style(choice["alpha"])] if style else [],
            prompt=compose(words, content=bool(content), style=styled) if words or redrawn else "",
            keep_colours=choice["keep_colours"],
            seed=choice["seed"],
            preset=choice["preset"],
            **self.settings,
        )

    def _heading(self, choice: Mapping[Dimension, Any]) -> Heading:
        # Of several dimensions on one axis, those with a single value would only repeat themselves.
        telling = {
            name: value for name, value in choice.items() if len(getattr(self, name)) > 1 or isinstance(value, Card)
        }
        label = " · ".join(_label(name, value) for name, value in (telling or choice).items())
        card = next((value for value in choice.values() if isinstance(value, Card)), None)
        return Heading.of(card).but(label=label) if card else Heading(label=label)


def strength_sweep(studio: Studio, recipe: Recipe) -> Study:
    """One result again at each of the usual strengths."""
    card = studio.library.find_card(recipe.ingredients[0].adapter)
    return Study(
        title=f"Style strengths for {' + '.join(part.name for part in recipe.ingredients)}",
        rows=(Heading.of(card) if card else Heading(label=""),),
        columns=tuple(Heading(label=_label("alpha", alpha)) for alpha in STRENGTHS),
        cells=(tuple(map(recipe.with_alpha, STRENGTHS)),),
        scored=True,
    )


def _label(name: Dimension, value: Any) -> str:
    match name:
        case "content" | "style":
            return str(value.name)
        case "prompt":
            return str(value or "No words")
        case "preset":
            return f"{value}: {PRESETS[value].label}"
        case "seed":
            return f"Seed {value}"
        case _:
            return f"{LABELS[name]} {value:g}"
