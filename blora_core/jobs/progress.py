"""How far work is, and how long it takes."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from ..errors import InputError
from ..store.config import Config
from ..store.files import write_atomically
from ..values.model_spec import ModelSpec
from ..values.recipe import Recipe
from ..values.settings import Profile
from ..values.source import steps_taken
from ..values.tiles import TILE_REDRAW, tiles
from ..values.value import Stored, Value


class Progress(Value):
    done: int
    total: int
    seconds_left: float | None = None
    preview: str = ""  # A JPEG, in base 64.
    pausable: bool = True  # False while the UNet holds this task's mix.


class State(Value):
    """How far a file is from being there."""

    kind: Literal["ready", "running", "queued", "waiting", "stopped", "failed"]
    progress: Progress | None = None
    ahead: int = 0  # Its owner's jobs that come before it.
    problem: str = ""

    @property
    def active(self) -> bool:
        return self.kind in ("running", "queued", "waiting")

    @property
    def open(self) -> bool:
        """Whether there is still something to tell of it."""
        return self.active or self.kind == "failed"


class Pace(Stored):
    """Seconds, as last measured with a model here. Estimates come from nothing else."""

    learning: float | None = None  # A step.
    drawing: float | None = None  # A step.
    drafting: float | None = None  # A step.
    finishing: float | None = None  # A megapixel.
    starting: float | None = None  # Before the first step, where each job has to load the model.

    @classmethod
    def read(cls, config: Config, spec: ModelSpec) -> Self:
        try:
            return cls.parse(_pace_path(config, spec).read_bytes())
        except (OSError, InputError):
            return cls()

    @classmethod
    def note(cls, config: Config, spec: ModelSpec, **measured: float | None) -> None:
        """Keep those of these figures that are known."""
        pace = cls.read(config, spec)
        if pace.overridden(**measured) != pace:
            with suppress(OSError):
                write_atomically(_pace_path(config, spec), pace.overridden(**measured).model_dump_json().encode())


def steps_of(recipe: Recipe, profile: Profile) -> int:
    """The denoising steps that a recipe takes in all."""
    steps = recipe.effective_sampling.steps
    own = steps_taken(steps, recipe.source.img2img_strength if recipe.source else 1) * (1 + recipe.has_own_colours)
    inversion = steps if recipe.by.shared_attention else 0
    enlarging = len(tiles(recipe.result_size, profile.side)) * steps_taken(steps, TILE_REDRAW) if recipe.enlarged else 0
    return inversion + own + enlarging


def _pace_path(config: Config, spec: ModelSpec) -> Path:
    return config.state / f"pace-{spec.model.id}.json"
