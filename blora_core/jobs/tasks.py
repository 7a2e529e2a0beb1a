"""The kinds of work. Each makes one file of a library, and knows what that needs, costs and takes."""

from collections.abc import Callable, Generator
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter

from ..store.card import Card, adapter_key
from ..store.library import Library
from ..store.output import Output
from ..values.framing import Share
from ..values.methods import STEP_COST
from ..values.settings import Companion, Profile
from ..values.source import mask_key
from ..values.value import Digest, Value, digest
from .progress import Pace, Progress, steps_of

if TYPE_CHECKING:
    from .runner import Runner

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
        return pace.learning and pace.learning * STEP_COST.get(training.method, 1) * training.steps

    def check(self, runner: "Runner") -> None:
        assert self.card.origin.training
        runner.model.check_room(self.card.origin.training.method)
        for prompt in self.card.origin.prompts:
            runner.model.check_text(prompt)

    def run(self, runner: "Runner", library: Library) -> Work:
        self.check(runner)
        return runner.learn(library, self.card)


class Draw(Value):
    verb: ClassVar = "Drawing"
    on_device: ClassVar = True
    preparatory: ClassVar = False

    kind: Literal["draw"] = "draw"
    output: Output
    controlnet: Companion | None = None  # In place of the model's own.

    @property
    def target(self) -> str:
        return self.output.key

    @property
    def needs(self) -> list[str]:
        recipe = self.output.recipe
        return sorted({*(adapter_key(part.adapter) for part in recipe.adapters), *recipe.picture_keys})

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

    def check(self, runner: "Runner") -> None:
        recipe = self.output.recipe
        runner.model.check_room(recipe.method)
        for text in {recipe.main_text, recipe.spelled(recipe.negative), *recipe.block_texts.values()}:
            runner.model.check_text(text)

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.draw(library, self.output, runner.spec.profile.overridden(controlnet=self.controlnet))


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

    def check(self, runner: "Runner") -> None:
        runner.scorer(self.scorer)

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.score(library, self.output, self.scorer)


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

    def check(self, runner: "Runner") -> None:
        pass

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.select(library, self.needs[0], self.point, self.target)


Task = Learn | Draw | Score | Select
parse_task = TypeAdapter[Task](Annotated[Task, Field(discriminator="kind")]).validate_json
