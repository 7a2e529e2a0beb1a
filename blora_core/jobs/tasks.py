"""The kinds of work. Each makes one file of a library, and knows what that needs, costs and takes."""

from collections.abc import Callable, Generator
from enum import IntEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter

from ..store.card import Card, adapter_key, entry_key
from ..store.output import Output
from ..values.framing import Share
from ..values.settings import AuxiliaryModel, Profile
from ..values.source import mask_key
from ..values.value import Digest, Value, digest
from .progress import Pace, Progress, steps_of

Save = Callable[[], None]
Work = Generator[Progress, None, Save | None]  # What it returns is left to do, and needs no device.


class Urgency(IntEnum):
    """Of a request. A device goes to the first that has work, and there to pictures before learning."""

    NOW = 0
    STUDY = 1
    SAMPLES = 2  # Nobody asked for these, so they keep no other job going.


class Learn(Value):
    verb: ClassVar = "Learning"
    on_device: ClassVar = True
    preparatory: ClassVar = True  # It is long, and mostly wanted for the sake of other tasks.

    kind: Literal["learn"] = "learn"
    card: Card

    @property
    def target(self) -> str:
        return self.card.key

    @property
    def needs(self) -> list[str]:
        return [parent.key for parent in self.card.parents]

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [self.card], []

    def seconds(self, pace: Pace, profile: Profile) -> float | None:
        training = self.card.origin.training
        assert training
        return pace.learning and pace.learning * training.by.step_cost * training.steps


class Draw(Value):
    verb: ClassVar = "Drawing"
    on_device: ClassVar = True
    preparatory: ClassVar = False

    kind: Literal["draw"] = "draw"
    output: Output
    controlnet: AuxiliaryModel | None = None  # In place of the model's own.

    @property
    def target(self) -> str:
        return self.output.key

    @property
    def needs(self) -> list[str]:
        recipe = self.output.recipe
        adapters = (adapter_key(ref.adapter) for ref in recipe.adapters)
        return sorted({*adapters, *map(entry_key, recipe.card_ids), *recipe.picture_keys})

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [], [self.output]

    def seconds(self, pace: Pace, profile: Profile) -> float | None:
        recipe = self.output.recipe
        step = pace.drafting if recipe.draft else pace.drawing
        if step is None:
            return None
        finishing = (pace.finishing or 0) * recipe.megapixels if recipe.finish else 0
        return step * steps_of(recipe, profile) + finishing


class Score(Value):
    verb: ClassVar = "Scoring"
    on_device: ClassVar = False
    preparatory: ClassVar = False

    kind: Literal["score"] = "score"
    output: Output
    scorer: str

    @property
    def target(self) -> str:
        return self.output.score_key(self.scorer)

    @property
    def needs(self) -> list[str]:
        return [self.output.key]

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [], [self.output]

    def seconds(self, pace: Pace, profile: Profile) -> float | None:
        return 0


class Select(Value):
    verb: ClassVar = "Selecting"
    on_device: ClassVar = False
    preparatory: ClassVar = False
    kind: Literal["select"] = "select"
    upload: Digest
    point: tuple[Share, Share]

    @property
    def target(self) -> str:
        return mask_key(self.upload, digest(str(self.point)))

    @property
    def needs(self) -> list[str]:
        return [f"uploads/{self.upload}"]

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [], []

    def seconds(self, pace: Pace, profile: Profile) -> float | None:
        return None


Task = Learn | Draw | Score | Select
parse_task = TypeAdapter[Task](Annotated[Task, Field(discriminator="kind")]).validate_json
