"""The three kinds of work. Each makes one file of a library, and knows what that needs, costs and takes."""

from collections.abc import Callable, Generator
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter

from ..store.card import Card, adapter_key
from ..store.library import Library
from ..store.output import Output
from ..values.value import Value
from .progress import Pace, Progress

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
        return []

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [self.card], []

    def seconds(self, pace: Pace) -> float | None:
        assert self.card.origin.training
        return pace.learning and pace.learning * self.card.origin.training.steps

    def check(self, runner: "Runner") -> None:
        runner.model.check_text(self.card.origin.prompt)

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.learn(library, self.card)


class Draw(Value):
    verb: ClassVar = "Drawing"
    on_device: ClassVar = True
    preparatory: ClassVar = False

    kind: Literal["draw"] = "draw"
    output: Output

    @property
    def target(self) -> str:
        return self.output.key

    @property
    def needs(self) -> list[str]:
        return sorted({adapter_key(part.adapter) for part in self.output.recipe.ingredients})

    @property
    def makes(self) -> tuple[list[Card], list[Output]]:
        return [], [self.output]

    def seconds(self, pace: Pace) -> float | None:
        recipe = self.output.recipe
        step = pace.drafting if recipe.draft else pace.drawing
        if step is None:
            return None
        finishing = (pace.finishing or 0) * recipe.megapixels if recipe.finish else 0
        return step * recipe.schedule.steps + finishing

    def check(self, runner: "Runner") -> None:
        recipe = self.output.recipe
        for text in {recipe.main_text, recipe.spelled(recipe.negative), *recipe.block_texts.values()}:
            runner.model.check_text(text)

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.draw(library, self.output)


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

    def seconds(self, pace: Pace) -> float | None:
        return 0

    def check(self, runner: "Runner") -> None:
        runner.scorer(self.scorer)

    def run(self, runner: "Runner", library: Library) -> Work:
        return runner.score(library, self.output, self.scorer)


Task = Learn | Draw | Score
parse_task = TypeAdapter[Task](Annotated[Task, Field(discriminator="kind")]).validate_json
