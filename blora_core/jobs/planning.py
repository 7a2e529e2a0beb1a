"""Works out which tasks some pictures take, and refuses at once those that could not be done."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..downloads import gigabytes_to_fetch
from ..errors import InputError
from ..store.card import Card
from ..store.output import Output
from ..store.recipes import Recipes
from ..store.sharing import Limits
from ..store.study import Study
from ..values.recipe import Recipe
from .progress import Pace, duration
from .tasks import Draw, Learn, Score, Task


@dataclass(frozen=True)
class Planner:
    recipes: Recipes
    limits: Limits | None

    def pictures(self, outputs: Sequence[Output], *, score: bool = False, cards: Iterable[Card] = ()) -> list[Task]:
        """All that is missing for these pictures, in order. `cards` may add some that are not in the library yet."""
        library, scorer = self.recipes.library, self.recipes.library.config.scorer
        distinct = {output.key: output for output in outputs}.values()
        missing = [output for output in distinct if not library.has(output.key)]
        known, tasks = {card.id: card for card in cards}, list[Task]()
        for part in {part.adapter: part for output in missing for part in output.recipe.adapters}.values():
            card = known.get(part.adapter) or self.recipes.find_card(part.adapter)
            if not card:
                raise InputError(f"{part.name} is not in this library: add its picture or its adapter file.")
            card.check_fit(self.recipes.spec)
            tasks += self.learning(card)
        for output in missing:
            self.recipes.check(output.recipe)
            if self.limits:
                self.limits.check(
                    sampling_steps=output.recipe.effective_sampling.steps, megapixels=output.recipe.megapixels
                )
            tasks.append(Draw(output=output, controlnet=self.recipes.spec.profile.controlnet))
        if score:
            unscored = [output for output in distinct if not library.has(output.score_key(scorer))]
            tasks += [Score(output=output, scorer=scorer) for output in unscored]
        return list({task.target: task for task in tasks}.values())  # Two adapters can have one parent.

    def results(self, outputs: Sequence[Output]) -> list[Task]:
        """Several results are scored, to be shown best first."""
        return self.pictures(outputs, score=len(outputs) > 1)

    def study(self, study: Study) -> list[Task]:
        return self.pictures(study.outputs, score=study.scored, cards=study.cards)

    def learning(self, card: Card) -> list[Task]:
        library, training = self.recipes.library, card.origin.training
        if library.has(card.key):
            return []
        if not (card.learned_here and card.made_for(self.recipes.spec) and training):
            raise InputError(f"{card.name} has not been learned, and was meant for another model. Add it again.")
        if not all(map(library.has, card.picture_keys)):
            raise InputError(f"{card.name} is not in this library: add its picture again.")
        if self.limits:
            self.limits.check(steps=training.steps, rank=training.rank)
        return [*(task for parent in card.parents for task in self.learning(parent)), Learn(card=card)]

    def seconds(self, tasks: Sequence[Task]) -> float | None:
        """How long the tasks will take, or None before such work has been measured."""
        pace = Pace.read(self.recipes.library.config, self.recipes.spec)
        each = [task.seconds(pace, self.recipes.spec.profile) for task in tasks]
        return None if None in each else sum(filter(None, each))

    def downloads(self, recipes: Iterable[Recipe]) -> float:
        """The gigabytes that are still to be fetched for them."""
        profile = self.recipes.spec.profile
        return gigabytes_to_fetch(auxiliary for recipe in recipes for auxiliary in recipe.auxiliary_models(profile))

    def forecast(self, study: Study) -> str:
        """What starting it would take, in a sentence."""
        tasks, count = self.study(study), len(study.outputs)
        work = f"{count} {'picture' if study.kind == 'batch' else 'cell'}{'s' * (count != 1)}"
        if learning := sum(task.preparatory for task in tasks):
            work += f", {learning} to learn first"
        recipes = [output.recipe for output in study.outputs]
        if gigabytes := self.downloads(recipes):
            work += f", {gigabytes:.1f} GB to download"
        if (seconds := self.seconds(tasks)) is None:
            return f"{work}: the time is known once a first picture has been made."
        return f"{work}: about {duration(seconds)}." if seconds else f"{work}: drawn already."
