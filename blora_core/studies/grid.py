"""Grids: every combination of some choices, with some down the side and the others along the top."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from textwrap import shorten
from typing import Any, Literal

from ..errors import InputError
from ..requests.request import Picture, Request
from ..store.card import Card
from ..store.study import Heading, Study, check_cell_count
from ..studio import Studio
from ..values.methods import DEFAULT_METHOD, METHODS, MethodName
from ..values.prompts import PRESETS, compose
from ..values.training import B_LORA
from ..values.value import Value
from .table import study_of

Dimension = Literal["content", "style", "alpha", "keep_colours", "seed", "prompt", "preset", "method"]
LONGEST_WORDS = 1900
STRENGTHS = (0.4, 0.6, 0.8, 1.0, 1.2, 1.4)
LABELS: dict[Dimension, str] = {
    "content": "Content",
    "style": "Style",
    "alpha": "Style strength",
    "keep_colours": "Original colours",
    "seed": "Seed",
    "prompt": "Words",
    "preset": "Block preset",
    "method": "Method",
}
_LOOK_FOR: dict[Dimension, str] = {
    "content": "Look for the contents that stay themselves in the style.",
    "style": "Look along a row for a subject that stays itself, and down a column for a style that stays the same.",
    "alpha": "Look for the highest strength at which the subject is still itself.",
    "keep_colours": "Look for the least that brings the subject's own colours back.",
    "seed": "Look for the seed that keeps the most of the subject. Some are always better than others.",
    "prompt": "Look for the words that show without losing the subject or the style.",
    "preset": "Look for the preset that keeps the subject's shape, and keeps the style's own objects out.",
    "method": "Look for the column that keeps the subject and has the style, and at what it costs below.",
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
    method: tuple[MethodName, ...] = (DEFAULT_METHOD.name,)
    matching: bool = False  # Whether each cell shares the attention of the one with the first words (StyleAligned).
    base: Request = Request()  # What all cells share.
    files: frozenset[str] = frozenset()  # The ids of the cards that were given as adapter files.

    def study(self, studio: Studio) -> Study:
        self._check()
        rows, columns = self._choices(self.rows), self._choices(self.columns)
        first = {name: next(iter(getattr(self, name)), None) for name in LABELS}
        notes = [_LOOK_FOR.get(self.columns[0], "") if self.columns else "", self.left_out]
        return study_of(
            studio,
            ([self._request(first | row | column) for column in columns] for row in rows),
            title=self._title(),
            note=" ".join(filter(None, notes)),
            rows=[self._heading(row) for row in rows],
            columns=[self._heading(column) for column in columns],
            scored="method" in self.columns or ("alpha" in self.rows + self.columns and len(self.alpha) > 1),
        )

    @property
    def left_out(self) -> str:
        """Says which value is used, where several are given for what is on neither axis."""
        unused = [name for name in LABELS if name not in self.rows + self.columns and len(getattr(self, name)) > 1]
        used = (f"{LABELS[name].lower()}: {_value(name, getattr(self, name)[0])[:200]}" for name in unused)
        return f"Only the first is used of {'; '.join(used)}." if unused else ""

    def _title(self) -> str:
        axes = " by ".join(LABELS[axis[0]] for axis in (self.rows, self.columns) if axis).capitalize()
        names = [
            ", ".join(self._picture(card).name for card in (cards if role in self.rows + self.columns else cards[:1]))
            for role, cards in (("content", self.content), ("style", self.style))
        ]
        return shorten(f"{axes}: {' + '.join(filter(None, names))}".removesuffix(": "), 200, placeholder="…")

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

    def _request(self, choice: Mapping[Dimension, Any]) -> Request:
        content, style = choice["content"], choice["style"]
        redrawn = content and style and content.id == style.id  # The diagonal of the paper's grids.

        def prompt_of(words: str) -> str:
            # Words that are too long fail their own cells, once a worker has counted their tokens.
            return compose(words[:LONGEST_WORDS], content=bool(content), style=bool(style and not redrawn))

        return self.base.edited(
            content=content and self._picture(content),
            styles=[self._picture(style)] if style else [],
            alpha=[choice["alpha"]] if style else [],
            aligned_with=prompt_of(self.prompt[0]) if self.matching else "",
            no_finish=self.base.no_finish or "method" in self.rows + self.columns,  # It would hide how methods differ.
            **{name: choice[name] for name in ("keep_colours", "seed", "preset", "method")},
            **{"prompt": prompt_of(choice["prompt"])} if redrawn else {"words": choice["prompt"][:LONGEST_WORDS]},
        )

    def _picture(self, card: Card) -> Picture:
        return Picture.exactly(card) if card.id in self.files else Picture.of(card).but(name=_name(card))

    def _heading(self, choice: Mapping[Dimension, Any]) -> Heading:
        # Of several dimensions on one axis, those with a single value would only repeat themselves.
        telling = {
            name: value for name, value in choice.items() if len(getattr(self, name)) > 1 or isinstance(value, Card)
        }
        label = " · ".join(_label(name, value) for name, value in (telling or choice).items())[:200]
        card = next((value for value in choice.values() if isinstance(value, Card)), None)
        return Heading.of(card).but(label=label) if card else Heading(label=label)


def strength_sweep(studio: Studio, request: Request) -> Study:
    """One result again at each of the usual strengths."""
    pictures = list(filter(None, [request.subject, *request.styles]))
    card = studio.cards.find(pictures[0].card)
    return study_of(
        studio,
        [map(request.with_strength, STRENGTHS)],
        title=f"Style strengths for {' + '.join(picture.name for picture in pictures)}",
        rows=[Heading.of(card) if card else Heading(label="")],
        columns=[Heading(label=_label("alpha", alpha)) for alpha in STRENGTHS],
        scored=True,
        note=_LOOK_FOR["alpha"],
    )


def _name(card: Card) -> str:
    """A grid names a picture, and its cells' method says how that is learned."""
    return card.label if card.learned_by in (B_LORA, None) else card.name


def _label(name: Dimension, value: Any) -> str:
    return f"{LABELS[name]} {_value(name, value)}" if name in ("alpha", "keep_colours", "seed") else _value(name, value)


def _value(name: Dimension, value: Any) -> str:
    match name:
        case "content" | "style":
            return _name(value)
        case "method":
            return METHODS[value].label
        case "prompt":
            return str(value or "No words")
        case "preset":
            return f"{value}: {PRESETS[value].label}"
        case _:
            return f"{value:g}" if isinstance(value, float) else str(value)
