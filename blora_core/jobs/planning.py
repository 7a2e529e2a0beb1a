"""Works out which tasks some pictures take, and refuses at once those that could not be done."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..downloads import gigabytes_to_fetch
from ..errors import InputError
from ..requests.checks import check_recipe
from ..store.card import Card
from ..store.library import Library
from ..store.output import Output
from ..store.sharing import Limits
from ..store.study import Study
from ..values.model_spec import ModelSpec
from ..values.text import counted, duration
from .progress import Pace
from .tasks import Draw, Learn, Score, Task


class Estimate(NamedTuple):
    learnings: int
    gigabytes: float  # Still to be downloaded.
    seconds: float | None  # None before such work has been measured.
    metered: bool = False  # Whether those are the device's, and paid for.

    @property
    def price(self) -> str:
        return f"about {math.ceil(self.seconds)} GPU seconds" if self.metered and self.seconds else ""


@dataclass(frozen=True)
class Planner:
    spec: ModelSpec
    library: Library
    limits: Limits | None
    metered: bool = False

    def pictures(self, outputs: Sequence[Output], *, score: bool = False, cards: Iterable[Card] = ()) -> list[Task]:
        """All that is missing for these pictures, in order. `cards` may add some that are not in the library yet."""
        library, scorer = self.library, self.library.config.scorer
        distinct = {output.key: output for output in outputs}.values()
        missing = [output for output in distinct if not library.has(output.key)]
        known, tasks = {card.id: card for card in cards}, list[Task]()
        for part in {part.adapter: part for output in missing for part in output.recipe.adapters}.values():
            card = known.get(part.adapter) or library.find_card(part.adapter)
            if not card:
                raise InputError(f"{part.name} is not in this library. Add its picture or its adapter file.")
            card.check_fit(self.spec)
            tasks += self.learning(card)
        for output in missing:
            check_recipe(output.recipe, library, self.spec)
            if self.limits:
                self.limits.check(
                    sampling_steps=output.recipe.effective_sampling.steps, megapixels=output.recipe.megapixels
                )
            tasks.append(Draw(output=output, controlnet=self.spec.profile.controlnet))
        if score:
            unscored = [output for output in distinct if not library.has(output.score_key(scorer))]
            tasks += [Score(output=output, scorer=scorer) for output in unscored]
        return list({task.target: task for task in tasks}.values())  # Two adapters can have one parent.

    def results(self, outputs: Sequence[Output], cards: Iterable[Card] = ()) -> list[Task]:
        """Several results are scored, to be shown best first."""
        return self.pictures(outputs, score=len(outputs) > 1, cards=cards)

    def study(self, study: Study) -> list[Task]:
        return self.pictures(study.outputs, score=study.scored, cards=study.cards)

    def learning(self, card: Card) -> list[Task]:
        library, training = self.library, card.origin.training
        if library.has(card.key):
            return []
        if not (card.learned_here and card.made_for(self.spec) and training):
            raise InputError(f"{card.name} has not been learned, and was meant for another model. Add it again.")
        if not all(map(library.has, card.picture_keys)):
            raise InputError(f"{card.name} is not in this library: add its picture again.")
        if self.limits:
            self.limits.check(steps=training.steps, rank=training.rank)
        return [*(task for parent in card.parents for task in self.learning(parent)), Learn(card=card)]

    def estimate(self, tasks: Sequence[Task]) -> Estimate:
        profile, pace = self.spec.profile, Pace.read(self.library.config, self.spec)
        recipes = [task.output.recipe for task in tasks if isinstance(task, Draw)]
        each = [self._seconds(task, pace) for task in tasks]
        return Estimate(
            learnings=sum(task.preparatory for task in tasks),
            gigabytes=gigabytes_to_fetch(model for recipe in recipes for model in recipe.auxiliary_models(profile)),
            seconds=None if None in each else sum(filter(None, each)),
            metered=self.metered,
        )

    def forecast(self, study: Study) -> str:
        """What starting it would take, in a sentence."""
        learnings, gigabytes, seconds, _ = estimate = self.estimate(self.study(study))
        work = counted(len(study.outputs), "picture" if study.kind == "batch" else "cell")
        if learnings:
            work += f", {learnings} to learn first"
        if gigabytes:
            work += f", {gigabytes:.1f} GB to download"
        if seconds is None:
            return f"{work}: the time is known once a first picture has been made."
        return f"{work}: {estimate.price or f'about {duration(seconds)}'}." if seconds else f"{work}: drawn already."

    def _seconds(self, task: Task, pace: Pace) -> float | None:
        """Where time is paid for, each job has to start, and the finish costs nothing."""
        seconds = task.seconds(pace.but(finishing=0) if self.metered else pace, self.spec.profile)
        if seconds and isinstance(task, Learn):
            seconds *= 1 - self.library.share_learned(task.card)
        return seconds + (pace.starting or 0) * math.ceil(seconds / 60) if seconds and self.metered else seconds
