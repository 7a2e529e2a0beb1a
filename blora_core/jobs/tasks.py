"""The three kinds of work. Each makes some files of a library, and may need others first."""

import secrets
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter

from ..errors import InputError
from ..store.card import Card, adapter_key
from ..store.config import Config
from ..store.files import write_atomically
from ..values.model_spec import ModelSpec
from ..values.recipe import Recipe
from ..values.value import Stored, Value, digest


class Lane(StrEnum):
    """A queue. A device goes to the first of these that has work for it."""

    MIX = "mix"
    LEARN = "learn"
    SCORE = "score"
    CELLS = "cells"
    STUDY = "study"  # Learning for a grid or the Lab.
    SAMPLES = "samples"


class Output(Value):
    """A recipe, and where its picture goes."""

    recipe: Recipe
    key: str

    @classmethod
    def result(cls, recipe: Recipe) -> Self:
        """A new entry of the history."""
        return cls(recipe=recipe, key=f"results/{time.time_ns()}-{secrets.token_hex(4)}.png")

    @classmethod
    def cell(cls, recipe: Recipe) -> Self:
        """A picture that is drawn once, however many grids and cards show it."""
        return cls(recipe=recipe, key=f"cells/{recipe.id}.png")

    def score_key(self, scorer: str) -> str:
        return f"scores/{digest(self.recipe.id, scorer)}.json"


class Learn(Value):
    kind: Literal["learn"] = "learn"
    lane: Lane = Lane.LEARN
    card: Card

    @property
    def targets(self) -> list[str]:
        return [self.card.key]

    @property
    def needs(self) -> list[str]:
        return []


class Draw(Value):
    kind: Literal["draw"] = "draw"
    lane: Lane = Lane.MIX
    outputs: tuple[Output, ...]

    @property
    def targets(self) -> list[str]:
        return [output.key for output in self.outputs]

    @property
    def needs(self) -> list[str]:
        return sorted({adapter_key(part.adapter) for output in self.outputs for part in output.recipe.ingredients})


class Score(Value):
    kind: Literal["score"] = "score"
    lane: Lane = Lane.SCORE
    outputs: tuple[Output, ...]
    scorer: str

    @property
    def targets(self) -> list[str]:
        return [output.score_key(self.scorer) for output in self.outputs]

    @property
    def needs(self) -> list[str]:
        return [output.key for output in self.outputs]


Task = Learn | Draw | Score
parse_task = TypeAdapter[Task](Annotated[Task, Field(discriminator="kind")]).validate_json


class Progress(Value):
    target: str
    done: int
    total: int
    seconds_left: float | None = None
    preview: str = ""  # A JPEG, in base 64.
    pausable: bool = True  # False while the UNet holds this task's mix.


class State(Value):
    """How far a file is from being there."""

    kind: Literal["ready", "running", "queued", "waiting", "stopped", "failed"]
    progress: Progress | None = None
    ahead: int = 0  # Jobs before it in its queue.
    problem: str = ""

    @property
    def active(self) -> bool:
        return self.kind in ("running", "queued", "waiting")


class Scores(Stored):
    """Cosine similarity of a result to its references. None where a role is empty or its picture is unknown."""

    content: float | None
    style: float | None

    @property
    def overall(self) -> float:
        known = [score for score in (self.content, self.style) if score is not None]
        return sum(known) / len(known) if known else 0.0


class Pace(Stored):
    """Seconds a step, as last measured with a model here. Estimates come from nothing else."""

    learning: float | None = None
    drawing: float | None = None

    @classmethod
    def read(cls, config: Config, spec: ModelSpec) -> Self:
        try:
            return cls.parse(_pace_path(config, spec).read_bytes())
        except (OSError, InputError):
            return cls()

    def write(self, config: Config, spec: ModelSpec) -> None:
        write_atomically(_pace_path(config, spec), self.model_dump_json().encode())

    def seconds(self, tasks: list[Task]) -> float | None:
        """How long the tasks will take, or None before such work has been measured."""
        learning = sum(t.card.origin.training.steps for t in tasks if isinstance(t, Learn) and t.card.origin.training)
        drawing = sum(output.recipe.sampling.steps for t in tasks if isinstance(t, Draw) for output in t.outputs)
        if (learning and self.learning is None) or (drawing and self.drawing is None):
            return None
        return learning * (self.learning or 0) + drawing * (self.drawing or 0)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _pace_path(config: Config, spec: ModelSpec) -> Path:
    return config.state / f"pace-{spec.model.id}.json"
