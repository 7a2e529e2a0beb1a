"""One person's studio: the facade that the page, the API and the command line call."""

import math
import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from .errors import InputError
from .jobs.queue import Jobs
from .jobs.tasks import Draw, Lane, Learn, Output, Pace, Score, Scores, State, Task
from .store.card import Card
from .store.config import Config
from .store.intake import Intake
from .store.library import LOCAL, Library
from .store.sharing import MB, Limits
from .values.blocks import STYLE
from .values.model_spec import ModelSpec
from .values.picture import Size
from .values.recipe import Finish, Ingredient, Recipe, finish_size

FINISH_SIDE, SAMPLE_SIDE = 1024, 256
MOST_OUTPUTS = 8  # Few enough for people to take turns and for a grid to spread over several devices.


@dataclass(frozen=True)
class Studio:
    config: Config
    spec: ModelSpec
    jobs: Jobs
    owner: str = LOCAL
    limits: Limits | None = None

    @cached_property
    def library(self) -> Library:
        return Library(self.config, self.owner)

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.spec, self.library, self.limits)

    # Recipes

    def recipe(
        self,
        content: Ingredient | None = None,
        styles: Sequence[Ingredient] = (),
        *,
        size: Size | None = None,
        finish: bool | None = None,
        brush: float | None = None,
        **choices: object,
    ) -> Recipe:
        """A recipe with the model's own settings wherever a choice is None. Its size follows the content's."""
        own_size = self._size(self.library.find_card(content.adapter) if content else None)
        fields = {"model": self.spec.model, "size": own_size, "sampling": self.spec.profile.sampling}
        chosen = {name: choice for name, choice in choices.items() if choice is not None}
        recipe = Recipe.model_validate(fields | chosen | {"content": content, "styles": styles})
        if finish is None:
            finish = self.spec.profile.finish or brush is not None
        return self.finished(recipe, size, brush) if finish else recipe.overridden(size=size)

    def finished(
        self, recipe: Recipe, size: Size | None = None, brush: float | None = None, side: int = FINISH_SIDE
    ) -> Recipe:
        """The recipe with a finish from its cards' pictures. Without a size, it has the content's aspect."""
        self._check_finish()
        cards = filter(None, (self.library.find_card(part.adapter) for part in recipe.ingredients))
        pictures = {card.id: card.views for card in cards if card.views}
        subject = pictures.get(recipe.content.adapter) if recipe.content else None
        size = size or finish_size(self.library.shape(subject[0]) if subject else recipe.size, side)
        return recipe.but(finish=Finish(size=size, pictures=pictures).overridden(brush=brush))

    def reconstruction(self, card: Card) -> Recipe:
        """All of an adapter's blocks, under the prompt that it was trained with, as the model alone draws them."""
        prompt, trigger = card.origin.prompt, card.origin.trigger
        unfinished = partial(self.recipe, size=self._size(card), finish=False)
        if card.blocks == (STYLE,):
            return unfinished(styles=[card.as_style()], prompt=prompt.replace(trigger, "[s]"))
        colours = float(STYLE in card.blocks)
        return unfinished(card.as_content(), keep_colours=colours, prompt=prompt.replace(trigger, "[c]"))

    def samples(self, card: Card) -> dict[str, Output]:
        """What a card shows of its adapter, by label."""
        recipes = {}
        with suppress(InputError):  # An import that cannot be drawn must not break the page that lists it.
            card.check_fit(self.spec)
            recipes["Redrawn"] = self.reconstruction(card)
            if len(card.blocks) > 1 and STYLE in card.blocks:
                recipes["Content only"] = self.recipe(card.as_content())
                prompt = f"A {self.spec.profile.subjects[0]} in [s] style"
                recipes["Style only"] = self.recipe(styles=[card.as_style()], prompt=prompt)
            if self.spec.profile.finish:
                recipes = {label: self.finished(recipe, side=SAMPLE_SIDE) for label, recipe in recipes.items()}
        return {label: Output.cell(recipe) for label, recipe in recipes.items()}

    # Planning

    def plan(
        self, outputs: Sequence[Output], lane: Lane, *, score: bool = False, cards: Iterable[Card] = ()
    ) -> list[Task]:
        """All that is missing for these pictures, in order. `cards` may add some that are not in the library yet."""
        missing = [
            output for output in {output.key: output for output in outputs}.values() if not self.library.has(output.key)
        ]
        known, tasks = {card.id: card for card in cards}, list[Task]()
        for part in {part.adapter: part for output in missing for part in output.recipe.ingredients}.values():
            card = known.get(part.adapter) or self.library.find_card(part.adapter)
            if not card:
                raise InputError(f"{part.name} is not in this library: add its picture or its adapter file.")
            card.check_fit(self.spec)
            tasks += self.plan_learning(card, Lane.LEARN if lane == Lane.MIX else Lane.STUDY)
        for output in missing:
            self._check_recipe(output.recipe)
        unlearned = {task.card.id for task in tasks if isinstance(task, Learn)}
        for _, group in groupby(
            missing, lambda output: unlearned & {part.adapter for part in output.recipe.ingredients}
        ):
            tasks += [Draw(lane=lane, outputs=batch) for batch in _batches(list(group))]
        unscored = [
            output for output in outputs if score and not self.library.has(output.score_key(self.config.scorer))
        ]
        return tasks + [Score(outputs=batch, scorer=self.config.scorer) for batch in _batches(unscored)]

    def plan_results(self, outputs: Sequence[Output]) -> list[Task]:
        """Several results are scored, to be shown best first."""
        return self.plan(outputs, Lane.MIX, score=len(outputs) > 1)

    def plan_learning(self, card: Card, lane: Lane = Lane.LEARN) -> list[Task]:
        if self.library.has(card.key):
            return []
        if not (card.learned_here and card.made_for(self.spec) and card.origin.training):
            raise InputError(f"{card.name} has not been learned, and was meant for another model. Add it again.")
        self.intake.check_training(card.origin.training)
        return [Learn(card=card, lane=lane)]

    def estimate(self, tasks: list[Task]) -> float | None:
        return Pace.read(self.config, self.spec).seconds(tasks)

    # Work

    def submit(self, tasks: Sequence[Task]) -> None:
        """Queue what is not already on its way, as one request."""
        making = self.jobs.making(self.owner)
        tasks = [task for task in tasks if not making.issuperset(task.targets)]
        if self.limits and any(task.lane != Lane.SAMPLES for task in tasks):
            self.limits.check(jobs=len(self.jobs.requests(self.owner)) + 1, disk_mb=self.library.size() / MB)
        self.jobs.enqueue(self.owner, tasks, request=secrets.token_hex(8))

    def learn(self, card: Card) -> None:
        self.submit(self.plan_learning(card) + self._plan_samples([card]))

    def draw_samples(self, cards: Iterable[Card]) -> None:
        self.submit(self._plan_samples(card for card in cards if self.library.has(card.key)))

    def create(self, recipe: Recipe, count: int = 1) -> list[Output]:
        """Start pictures for the history, from consecutive seeds."""
        if not 1 <= count <= MOST_OUTPUTS:
            raise InputError(f"The number of pictures must be from 1 to {MOST_OUTPUTS}.")
        outputs = [Output.result(recipe.but(seed=recipe.seed + offset)) for offset in range(count)]
        self.submit(self.plan_results(outputs))
        return outputs

    def train_again(self, card: Card) -> Card:
        """A new adapter of the same pictures, from the next seed that has none."""
        training = card.origin.training if card.made_for(self.spec) and card.origin.training else None
        while training and card.learned_here and self.library.find_card(card.trained_with(training).id):
            training = training.but(seed=training.seed + 1)
        fresh = self.intake.again(card, training or self.spec.profile.training, card.crop)
        self.learn(fresh)
        return fresh

    def states(self, keys: Collection[str]) -> dict[str, State]:
        missing = {key for key in keys if not self.library.has(key)}
        jobs = self.jobs.states(self.owner, missing) if missing else {}
        # Looked for again, since a job may have ended between the two looks.
        ready = {key for key in keys if key not in missing or self.library.has(key)}
        return {key: State(kind="ready") if key in ready else jobs.get(key, State(kind="stopped")) for key in keys}

    def follow(self, keys: Collection[str]) -> Iterator[list[State]]:
        """The states of the missing files, until all are there. The first that fails or is stopped raises."""
        while unfinished := [state for state in self.states(keys).values() if state.kind != "ready"]:
            for state in unfinished:
                if not state.active:
                    raise InputError(state.problem or "The job was stopped.")
            yield unfinished
            time.sleep(0.05)

    def scores(self, output: Output) -> Scores | None:
        return self.library.load(output.score_key(self.config.scorer), Scores)

    def stop(self, keys: Collection[str]) -> None:
        self.jobs.cancel(self.owner, set(keys))

    def abandon(self, card: Card) -> None:
        """Forget a card that has not been learned, unless a picture is waiting for it."""
        if not self.library.has(card.key) and card.key not in self.jobs.awaited(self.owner):
            self.delete(card)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A request that is refused leaves no unlearned pictures behind."""
        try:
            yield
        except InputError:
            for card in self.intake.added:
                self.abandon(card)
            raise

    def delete(self, card: Card) -> None:
        samples = [output.key for output in self.samples(card).values()]
        self.stop([card.key, *samples])
        self.library.remove(samples)
        self.library.remove_cards([card])

    def _size(self, card: Card | None) -> Size:
        learned_at = card.origin.size if card and card.made_for(self.spec) else None
        return learned_at or (self.spec.profile.side, self.spec.profile.side)

    def _plan_samples(self, cards: Iterable[Card]) -> list[Task]:
        outputs = [
            output for card in cards for output in self.samples(card).values() if not self.library.has(output.key)
        ]
        return [Draw(lane=Lane.SAMPLES, outputs=batch) for batch in _batches(outputs)]

    def _check_recipe(self, recipe: Recipe) -> None:
        profile, name = self.spec.profile, self.spec.model.name
        if recipe.model.id != self.spec.model.id:
            raise InputError(f"This recipe was made with the model {recipe.model.name}, not with this {name}.")
        if profile.square_only and recipe.size != (profile.side, profile.side):
            raise InputError(f"By itself, the model {name} draws only at the size {profile.side}x{profile.side}.")
        if recipe.finish:
            self._check_finish()
            for part in recipe.ingredients:
                if not all(self.library.has(view.key) for view in recipe.finish.pictures.get(part.adapter, ())):
                    raise InputError(f"The finish needs the picture of {part.name}: add it again.")
        if self.limits:
            self.limits.check(sampling_steps=recipe.sampling.steps, megapixels=math.prod(recipe.result_size) / 1e6)

    def _check_finish(self) -> None:
        if not self.spec.profile.finish:
            raise InputError(f"The model {self.spec.model.name} draws its own detail: it has no finish and no brush.")


def _batches(outputs: Sequence[Output]) -> list[tuple[Output, ...]]:
    return [tuple(outputs[start : start + MOST_OUTPUTS]) for start in range(0, len(outputs), MOST_OUTPUTS)]
