"""One person's studio: the facade that the page, the API and the command line call.

Starting something makes a named request. Stop takes a request away, and Delete a root of the library. What then ends is
decided in `jobs/ownership.py`, and what goes in `store/garbage.py`.
"""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .errors import InputError
from .jobs.planning import Planner
from .jobs.progress import State
from .jobs.queue import Jobs
from .jobs.tasks import Draw, Task, Urgency
from .store.card import Card
from .store.config import Config
from .store.garbage import collect
from .store.intake import Intake
from .store.library import LOCAL, THUMBNAIL, Library
from .store.marks import mark_of, save_mark, unmark
from .store.output import Output, Scores
from .store.recipes import Recipes
from .store.sharing import Limits
from .store.study import References, Study, picks_key
from .values.model_spec import ModelSpec
from .values.picture import read_picture
from .values.recipe import Recipe, random_seed

MOST_RESULTS = 8  # Of one request.
_READY, _STOPPED = State(kind="ready"), State(kind="stopped")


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

    @cached_property
    def recipes(self) -> Recipes:
        return Recipes(self.spec, self.library)

    @cached_property
    def plan(self) -> Planner:
        return Planner(self.recipes, self.limits)

    # Starting

    def submit(self, name: str, tasks: Sequence[Task], urgency: Urgency = Urgency.NOW) -> None:
        if self.limits and tasks:
            everyones = {(self.owner, name), *self.jobs.wants()}
            self.limits.check(jobs=sum(owner == self.owner for owner, _ in everyones), server_jobs=len(everyones))
            self.limits.check_room(self.library)
        self.jobs.submit(self.owner, name, tasks, urgency)

    def learn(self, card: Card, request: str = "") -> None:
        """Unless the request has a name, it is the card's own."""
        self.submit(request or card.key, self.plan.learning(card))
        self.draw_samples(card)

    def draw_samples(self, card: Card) -> None:
        """They wait for the card's learning, and end with it."""
        missing = [sample for sample in self.recipes.samples(card).values() if not self.library.has(sample.key)]
        if missing and not card.lab:
            self.jobs.submit(self.owner, f"samples of {card.id}", [Draw(output=s) for s in missing], Urgency.SAMPLES)

    def create(self, recipe: Recipe, count: int = 1, *, varied: bool = False) -> list[Output]:
        """Start pictures for the history: from consecutive seeds, or else as small variations."""
        if not 1 <= count <= MOST_RESULTS:
            raise InputError(f"The number of pictures must be from 1 to {MOST_RESULTS}.")
        recipe = self.recipes.relinked(recipe)
        batch = secrets.token_hex(8)
        recipes = (recipe.varied(random_seed()) if varied else recipe.but(seed=recipe.seed + n) for n in range(count))
        outputs = [Output.result(one, batch) for one in recipes]
        tasks = self.plan.results(outputs)
        self.list_cards(recipe)
        self.submit(outputs[0].key, tasks)
        return outputs

    def list_cards(self, recipe: Recipe) -> None:
        """What a result needs joins the library: cards that its method added, and a photo that was a batch's."""
        for card in filter(None, map(self.recipes.find_card, recipe.card_ids)):
            if not self.library.has(card.entry_key):
                self.intake.added.append(self.library.save_card(card.but(lab=False)))
            elif card.lab and (recipe.method != "b-lora" or (recipe.source and recipe.source.card == card.id)):
                self.library.save_card(card.but(lab=False))

    def resume(self, results: Sequence[Output]) -> None:
        if results:
            self.submit(results[0].key, self.plan.results(results))

    def adopt(self, png: Path) -> Output:
        """The result that a PNG is a copy of. One from elsewhere joins the library."""
        recipe = Recipe.from_png(png)
        for key in self.library.history():
            if key.endswith(f"-{recipe.id}.png"):
                return Output(recipe=recipe, key=key)
        self.intake.check_room(png.stat().st_size)
        read_picture(png, THUMBNAIL)
        result = Output.result(recipe)
        self.library.write(result.key, png.read_bytes())
        return result

    def start(self, study: Study) -> None:
        """Finished cells are kept, so this also continues a study that was stopped."""
        tasks, new = self.plan.study(study), not self.library.has(study.key)
        self.keep(study)
        try:
            self.submit(study.key, tasks, Urgency.STUDY)
        except InputError:
            if new:
                self._forget_study(study)
            raise

    def keep(self, study: Study) -> None:
        self.library.save(study.key, study)
        for card in study.cards:
            if not self.library.find_card(card.id):
                self.library.save_card(card)

    def train_again(self, card: Card) -> Card:
        """A new adapter of the same pictures, from the next seed that has none."""
        training = card.origin.training if card.made_for(self.spec) and card.origin.training else None
        while training and card.learned_here and self.library.find_card(card.trained_with(training).id):
            training = training.but(seed=training.seed + 1)
        with self.all_or_nothing():
            fresh = self.intake.again(card, training or self.spec.profile.training, card.crop)
            self.learn(fresh)
        return fresh

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A request that is refused leaves none of its unlearned pictures behind."""
        earlier = len(self.intake.added)
        try:
            yield
        except InputError:
            for card in self.intake.added[earlier:]:
                self.abandon(card)
            raise

    # Watching

    def states(self, keys: Collection[str], *, places: bool = True) -> dict[str, State]:
        missing = {key for key in keys if not self.library.has(key)}
        jobs = self.jobs.states(self.owner, missing, places=places) if missing else {}
        # Looked for again, since a job may have ended between the two looks.
        stopped = {key for key in missing - jobs.keys() if not self.library.has(key)}
        return {key: jobs.get(key, _STOPPED if key in stopped else _READY) for key in keys}

    def unfinished(self, keys: Collection[str]) -> dict[str, State]:
        """The states of those files that are still to come. One that failed or was stopped raises."""
        states = {key: state for key, state in self.states(keys, places=False).items() if state.kind != "ready"}
        if ended := [state.problem for state in states.values() if not state.active]:
            raise InputError(max(ended) or "The job was stopped.")
        return states

    def awaited(self) -> Counter[str]:
        """How many unfinished results need each file."""
        making = self.jobs.making(self.owner)
        return Counter(need for key, needs in making.items() if key.startswith("results/") for need in needs)

    def scores(self, output: Output) -> Scores | None:
        return self.library.load(output.score_key(self.config.scorer), Scores)

    # Stopping and deleting

    def withdraw(self, *requests: str) -> None:
        """Take requests back, by name. A card's or a study's own is named by its key."""
        self.jobs.withdraw(self.owner, *requests)

    def stop(self, results: Iterable[Output]) -> None:
        if unfinished := {result.key for result in results if not self.library.has(result.key)}:
            self.jobs.drop(self.owner, unfinished)

    def abandon(self, card: Card) -> None:
        """Forget a card that has not been learned, unless something still needs it."""
        needed = card.key in self.jobs.making(self.owner) or card.key in References(self.library)
        if not (needed or self.library.has(card.key)):
            self.delete(card)

    def delete(self, card: Card) -> None:
        samples = [sample.recipe for sample in self.recipes.samples(card).values()]
        samples += [recipe.but(finish=None) for recipe in samples]  # As a library from before the finish has them.
        self.jobs.drop(
            self.owner, {card.key, *(card.upload_keys if len(self.library.versions_of(card.family)) < 2 else ())}
        )
        self.library.remove([card.key, card.entry_key])
        collect(self.recipes, [card], [Output.cell(recipe) for recipe in samples])

    def delete_results(self, keys: Collection[str]) -> None:
        self.jobs.drop(self.owner, set(keys))
        outputs = []
        for key in keys:
            with suppress(InputError):  # A damaged file can still be deleted.
                outputs.append(Output(recipe=self.library.recipe(key), key=key))
        self.library.remove(keys)
        unmark(self.library, keys)
        collect(self.recipes, outputs=outputs)

    def delete_study(self, study: Study) -> None:
        self.withdraw(study.key)
        needed = self.awaited()
        for card in self.library.find_cards(card.id for card in study.cards):
            if card.lab and card.key in needed:  # It has been put to use, so it joins the library.
                self.library.save_card(card.but(lab=False))
        for output in study.outputs:
            self._keep_if_marked(output)
        self._forget_study(study)

    def _keep_if_marked(self, cell: Output) -> None:
        """A cell with a star or in a project outlives its study, as a result."""
        mark = mark_of(self.library, cell.key)
        if (
            (mark.starred or mark.projects)
            and self.library.has(cell.key)
            and References(self.library).count(cell.key) < 2
        ):
            self.list_cards(cell.recipe)
            result = Output.result(cell.recipe)
            self.library.write(result.key, self.library.path(cell.key).read_bytes())
            save_mark(self.library, mark.but(key=result.key))
            unmark(self.library, [cell.key])

    def _forget_study(self, study: Study) -> None:
        self.library.remove([study.key, picks_key(study)])
        unmark(self.library, [study.key])
        collect(self.recipes, study.cards, study.outputs)
