"""Asking for work, watching it and taking it back.

`jobs/ownership.py` says what then runs, and `jobs/keeping.py` what stays.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..errors import InputError
from ..jobs.database import DatabaseDownError
from ..jobs.keeping import release, stands
from ..jobs.ownership import awaited
from ..jobs.planning import Estimate, Planner
from ..jobs.progress import State
from ..jobs.queue import Jobs
from ..jobs.tasks import Draw, Learn, Select, Task, Urgency
from ..requests.advice import advice
from ..requests.checks import check_model
from ..requests.recall import recall
from ..requests.request import Request
from ..requests.resolve import Resolved, resolve
from ..requests.samples import samples
from ..store.card import Card, checkpoint_key
from ..store.config import Config
from ..store.holds import Hold
from ..store.intake import Intake
from ..store.library import LOCAL, Library
from ..store.marks import mark_key
from ..store.output import Output, Scores
from ..store.sharing import Limits
from ..store.study import Study, picks_key
from ..values.model_spec import ModelSpec
from ..values.recipe import random_seed

MOST_RESULTS = 8  # Of one request.
HOLD_SECONDS = 24 * 3600  # For which the cards of a command that was killed stay held.
_READY, _STOPPED = State(kind="ready"), State(kind="stopped")


@dataclass(frozen=True)
class Workshop:
    config: Config
    spec: ModelSpec
    jobs: Jobs
    owner: str = LOCAL
    limits: Limits | None = None
    hold: Hold | None = None
    metered: bool = False  # Whether the owner pays for the device's time.

    @cached_property
    def library(self) -> Library:
        return Library(self.config, self.owner)

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.spec, self.library, self.limits, self.hold)

    @cached_property
    def plan(self) -> Planner:
        return Planner(self.spec, self.library, self.limits, self.metered)

    # Requests

    def resolve(self, request: Request) -> Resolved:
        return resolve(request, self.library, self.spec)

    def recall(self, output: Output, *, any_model: bool = False) -> Request:
        """The request that draws a stored picture again."""
        if not any_model:
            check_model(output.recipe, self.spec)
        return recall(output, self.intake)

    def advice(self, outputs: Sequence[Output]) -> list[str]:
        return advice(outputs, self.spec)

    def estimate(self, resolved: Resolved, count: int = 1) -> Estimate:
        """What so many of its pictures would take. One that could not be drawn raises."""
        *learnings, drawing = self.plan.results([resolved.result()], resolved.cards)
        return self.plan.estimate([*learnings, *[drawing] * count])

    def forecast(self, study: Study) -> str:
        return self.plan.forecast(study)

    def price(self, work: Card | Study | Sequence[Output]) -> str:
        """What is still to be paid for a learning, a study or some results. Nothing where time is free."""
        with suppress(InputError):
            if self.metered and isinstance(work, Card):
                return self.plan.estimate(self.plan.learning(work)).price
            if self.metered and not isinstance(work, Card):
                return self.plan.estimate(
                    self.plan.study(work) if isinstance(work, Study) else self.plan.results(work)
                ).price
        return ""

    # Starting

    def create(self, request: Request, count: int = 1, *, varied: bool = False) -> list[Output]:
        """Start pictures for the history: from consecutive seeds, or else as small variations."""
        if not 1 <= count <= MOST_RESULTS:
            raise InputError(f"The number of pictures must be from 1 to {MOST_RESULTS}.")
        requests = [
            request.varied(random_seed()) if varied else request.but(seed=request.seed + n) for n in range(count)
        ]
        outputs, tasks = self.prepare(requests)
        self.submit(outputs[0].key, tasks)
        return outputs

    def prepare(self, requests: Sequence[Request]) -> tuple[list[Output], list[Task]]:
        """The results that these will be, and the tasks that make them. The cards that they need join the library."""
        resolved, batch = [self.resolve(request) for request in requests], secrets.token_hex(8)
        outputs = [one.result(batch) for one in resolved]
        cards = [card for one in resolved for card in one.cards]
        tasks = self.plan.results(outputs, cards)
        for card in cards:
            self.intake.derived(card)
        return outputs, tasks

    def resume(self, results: Sequence[Output]) -> None:
        if results:
            self.submit(results[0].key, self.plan.results(results))

    def start(self, study: Study) -> None:
        """Finished cells are kept, so this also continues a study that was stopped."""
        tasks, new = self.plan.study(study), not self.library.has(study.key)
        self.keep(study)
        try:
            self.submit(study.key, tasks, Urgency.STUDY)
        except InputError:
            if new:
                self.forget(study)
            raise

    def keep(self, study: Study) -> None:
        self.library.save(study.key, study)
        for card in study.cards:
            self.intake.derived(card)

    def learn(self, card: Card, name: str = "") -> None:
        """Unless the work is given a name, it has the card's key."""
        tasks = self.plan.learning(card)
        self.intake.derived(card)
        self.submit(name or card.key, tasks)
        self.draw_samples(card)

    def draw_samples(self, card: Card) -> None:
        """They wait for the card's learning, and end with it."""
        own = samples(card, self.library, self.spec).values() if card.listed and not self.metered else ()
        if missing := [Draw(output=sample) for sample in own if not self.library.has(sample.key)]:
            self.jobs.submit(self.owner, f"samples of {card.id}", missing, Urgency.SAMPLES)

    def select(self, upload: str, point: Sequence[str]) -> str:
        """Start finding the object at a point of a picture. Gives the key of its mask."""
        task = Select.model_validate({"upload": upload, "point": point})
        self.submit(f"selection on {upload}", [task])
        return task.target

    def submit(self, name: str, tasks: Sequence[Task], urgency: Urgency = Urgency.NOW) -> None:
        """Want these tasks done, under a name by which they can be withdrawn."""
        if self.limits and tasks:
            everyones = {(self.owner, name), *self.jobs.wants()}
            self.limits.check(jobs=sum(owner == self.owner for owner, _ in everyones), server_jobs=len(everyones))
            self.limits.check_room(self.library)
        self.jobs.submit(self.owner, name, tasks, urgency)
        paid_for = (task.card.id for task in tasks if self.metered and isinstance(task, Learn))
        for card in self.library.find_cards(paid_for):  # It stays, even if it leaves its slot half learned.
            self.library.save_card(card.but(provisional=False))

    # Watching

    def has(self, key: str) -> bool:
        return self.library.has(key)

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

    def under_way(self) -> set[str]:
        """The names of all the work that was asked for and is unfinished."""
        return {name for _, name in self.jobs.wants(self.owner)}

    def scores(self, output: Output) -> Scores | None:
        return self.library.load(output.score_key(self.config.scorer), Scores)

    # Taking back

    def withdraw(self, *names: str) -> None:
        """Take work back, by name. A card's or a study's own is named by its key."""
        self.jobs.withdraw(self.owner, *names)

    def stop(self, results: Iterable[Output]) -> None:
        if unfinished := {result.key for result in results if not self.library.has(result.key)}:
            self.jobs.drop(self.owner, unfinished)

    def forget(self, study: Study) -> None:
        """Delete a study. Its pictures and adapters stay only where something else keeps them."""
        self.withdraw(study.key)
        self.library.remove([study.key, picks_key(study), mark_key(study.key)])
        self.release(study.cards, study.outputs)

    def release(self, cards: Iterable[Card] = (), outputs: Collection[Output] = ()) -> None:
        """Something has stopped referring to these, so they go unless they are kept."""
        loose = [card for card in cards if not stands(self.library.find_card(card.id), self.library)]
        if loose or outputs:
            release(self.library, self.spec, awaited(self.jobs.database, self.owner), loose, outputs)

    @contextmanager
    def holding(self) -> Iterator[Self]:
        """This studio, for one action. The pictures that it takes in stay for that long, and then if they are kept."""
        hold = Hold(self.library, f"action-{secrets.token_hex(8)}", HOLD_SECONDS)
        studio = replace(self, hold=hold)
        try:
            yield studio
        finally:
            hold.end()
            # What a command has learned before it ended must be there for its next run.
            untouched = [card for card in studio.intake.added if not self.has(checkpoint_key(card.id))]
            with suppress(DatabaseDownError, OSError):  # They then merely stay.
                studio.release(untouched)
