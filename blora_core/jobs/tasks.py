"""The kinds of work. Each makes one file of a library, and knows what that needs, costs and takes."""

from enum import IntEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter

from ..store.card import Card, adapter_key, entry_key
from ..store.output import Output
from ..values.framing import Share
from ..values.settings import AuxiliaryModel, Profile
from ..values.source import mask_key
from ..values.value import Digest, Value, digest
from .progress import Pace, steps_of


class Urgency(IntEnum):
    """One person's turn goes to the first of these that has work, and there to pictures before learning."""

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

    @property
    def texts(self) -> list[str]:
        return self.card.origin.prompts

    @property
    def pauses(self) -> bool:
        """Whether it lets another job have the device before it ends."""
        return True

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

    @property
    def texts(self) -> set[str]:
        recipe = self.output.recipe
        return {recipe.main_text, recipe.spelled(recipe.negative), *recipe.block_texts.values()}

    @property
    def pauses(self) -> bool:
        return self.output.recipe.enlarged or self.output.recipe.by.shared_attention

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
    pauses: ClassVar = False
    texts: ClassVar = ()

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
    pauses: ClassVar = False
    texts: ClassVar = ()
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
