"""Gives jobs to workers, by the rules in `ownership.py` and `turns.py`. It does not know where a worker lives."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ..store.config import Config
from ..store.library import Library
from ..values.model_spec import ModelSpec
from .claims import Claims, JobId, Offer
from .database import DatabaseDownError
from .keeping import release
from .ownership import awaited
from .progress import Pace, Progress
from .tasks import Task
from .turns import Turns
from .workers.interface import Advanced, Check, Duty, Ended, Event, Gone, Left, PutDown, Report, Run, Saving, Worker

MOST_PAUSED = 2  # Jobs on one worker, each of which holds some of its memory.
MOVING_SECONDS = 2  # After which a paused job goes to a worker that has nothing to do.
REPORT_SECONDS = 0.2


@dataclass
class RunningJob:
    ticket: int
    worker: Worker
    offer: Offer
    task: Task
    state: Literal["running", "paused", "saving", "leaving"] = "running"
    paused_at: float = 0


class Scheduler:
    """All of it runs on one thread. While the database is down, workers go on with what they have, and events wait."""

    def __init__(
        self, config: Config, spec: ModelSpec, claims: Claims, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.config, self.spec, self.claims, self._clock = config, spec, claims, clock
        self.workers: dict[Worker, Report] = {}
        self.others_can_work: Callable[[], bool] = bool  # Whether another scheduler has a worker with the model.
        self._running: dict[int, RunningJob] = {}
        self._checking: dict[int, tuple[Worker, JobId]] = {}
        self._events: deque[tuple[Worker, Event]] = deque()
        self._unreported: dict[JobId, Progress] = {}
        self._tickets, self._turns = itertools.count(), Turns()
        self._charged = self._reported = clock()

    @property
    def busy(self) -> bool:
        return bool(self._running or self._checking or self._events)

    def hear(self, worker: Worker, event: Event) -> None:
        self._events.append((worker, event))

    def step(self, *, giving: bool = True) -> None:
        """Record what the workers have said, and then give out whatever can run, unless the studio is closing."""
        self._charge()
        with suppress(DatabaseDownError):
            while self._events:
                self._record(*self._events[0])
                self._events.popleft()
            self._follow_the_queue()
            if self._unreported and self._clock() - self._reported >= REPORT_SECONDS:
                self.claims.report(self._unreported)
                self._unreported, self._reported = {}, self._clock()
            if giving:
                self._check_waiting()
                while self._give_one():
                    pass

    # Hearing

    def _record(self, worker: Worker, event: Event) -> None:
        job = self._running.get(getattr(event, "ticket", -1))
        match event:
            case Report():
                self.workers[worker] = event
            case Gone(died):
                self._part_from(worker, died=died)
            case Ended(ticket, problem) if ticket in self._checking:
                self.claims.note_check(self._checking[ticket][1], problem)
                del self._checking[ticket]
            case Advanced(ticket, _) if not job:  # An order crossed the news that the worker had gone.
                worker.send(PutDown(ticket))
            case Advanced(_, progress) if job:
                self._unreported[job.offer.id] = progress
            case Saving() if job:
                job.state = "saving"
            case Ended(_, problem, pace) if job:
                self._close(job, stopped=not self.claims.end(job.offer.id, problem))
                Pace.note(self.config, self.spec, **pace.model_dump(exclude={"format"}) if pace else {})
            case Left() if job:
                self.claims.give_back([job.offer.id])
                self._close(job, stopped=True)

    def _part_from(self, worker: Worker, *, died: bool) -> None:
        own = [job for job in self._running.values() if job.worker is worker]
        self.claims.give_back([job.offer.id for job in own], died=died)
        for job in own:
            self._close(job, stopped=True)
        self._checking = {ticket: check for ticket, check in self._checking.items() if check[0] is not worker}
        self.workers.pop(worker, None)

    def _close(self, job: RunningJob, *, stopped: bool) -> None:
        """A job that was stopped may have written for a card or a study that is gone."""
        library, (cards, outputs) = Library(self.config, job.offer.owner), job.task.makes
        deleted = [card for card in cards if not library.has(card.entry_key)]
        if stopped and (deleted or (outputs and library.has(job.task.target))):
            with suppress(OSError):
                library.remove(card.key for card in deleted)  # Or its card would be rebuilt from it.
                release(library, self.spec, awaited(self.claims.database, library.owner), deleted, outputs)
        del self._running[job.ticket]
        self._unreported.pop(job.offer.id, None)

    def _follow_the_queue(self) -> None:
        """Have jobs that were stopped put down, and note the lanes of the others."""
        lanes = self.claims.lanes()
        for job in self._running.values():
            if job.offer.id in lanes:
                job.offer = job.offer._replace(lane=lanes[job.offer.id])
            else:
                self._put_down(job)
        if lost := lanes.keys() - {job.offer.id for job in self._running.values()}:  # The answer to a claim was lost.
            self.claims.give_back(lost)

    def _charge(self) -> None:
        now = self._clock()
        for job in self._in("running"):
            if job.offer.on_device:
                self._turns.charge(job.offer, now - self._charged)
        self._charged = now

    # Giving

    def _check_waiting(self) -> None:
        """Refuse a prompt that is too long now, rather than after the learning that it waits for."""
        under_way = {job for _, job in self._checking.values()}
        for owner, task in self.claims.unchecked() if self.workers else ():
            able = self._able("checks" if task.on_device else "beside")
            if able and (owner, task.target) not in under_way:
                ticket = next(self._tickets)
                self._checking[ticket] = (worker := able[ticket % len(able)]), (owner, task.target)
                worker.send(Check(ticket, task))

    def _give_one(self) -> bool:
        """False if nothing more is to be done."""
        in_hand = {job.offer.id for job in self._running.values()}
        offers = [offer for offer in self.claims.offers() if offer.id not in in_hand]
        self._turns.follow(
            [offer for offer in (*offers, *(job.offer for job in self._running.values())) if offer.on_device]
        )
        on_device, beside = ([offer for offer in offers if offer.on_device == on] for on in (True, False))
        return self._fill("device", on_device) or self._fill("beside", beside) or self._displace(on_device)

    def _fill(self, duty: Duty, offers: Sequence[Offer]) -> bool:
        """Give a job to a worker that has none."""
        running = [job for job in self._in("running") if job.offer.on_device == (duty == "device")]
        occupied = {job.worker for job in running}
        for worker in (worker for worker in self._able(duty) if worker not in occupied):
            paused = self._paused_on(worker) if duty == "device" else []
            own = [*(job.offer for job in paused), *self._allowed(worker, offers)]
            if offer := self._turns.first(own, [job.offer for job in running]):
                self._run(worker, offer)
                return True
            if duty == "device":
                self._move_one_to(worker)
        return False

    def _displace(self, offers: Sequence[Offer]) -> bool:
        """Pause a job for one whose turn it is."""
        pausable = [job for job in self._in("running") if job.task.pauses]
        for job in sorted(pausable, key=lambda job: self._turns.rank(job.offer), reverse=True):
            paused = self._paused_on(job.worker)
            costly = len(paused) >= MOST_PAUSED
            due = [one.offer for one in paused if self._turns.displaces(one.offer, job.offer, costly=False)]
            due += [
                one for one in self._allowed(job.worker, offers) if self._turns.displaces(one, job.offer, costly=costly)
            ]
            if offer := self._turns.first(due, ()):
                self.claims.hold(job.offer.id, holding=False)
                job.state, job.paused_at = "paused", self._clock()
                self._run(job.worker, offer)
                for oldest in sorted(self._paused_on(job.worker), key=lambda one: -one.paused_at)[MOST_PAUSED:]:
                    self._put_down(oldest)
                return True
        return False

    def _run(self, worker: Worker, offer: Offer) -> None:
        job = next((job for job in self._in("paused") if job.offer == offer), None)
        if job:
            self.claims.hold(offer.id, holding=True)
            job.state = "running"
        elif task := self.claims.take(offer.id):
            job = RunningJob(next(self._tickets), worker, offer, task)
            self._running[job.ticket] = job
        if job:
            worker.send(Run(job.ticket, offer.owner, job.task))

    def _move_one_to(self, idle: Worker) -> None:
        """By way of the queue, and its checkpoint."""
        waited = (job for job in self._in("paused") if self._clock() - job.paused_at > MOVING_SECONDS)
        movable = [job for job in waited if job.task.preparatory and self._allowed(idle, [job.offer])]
        if movable and not self._in("leaving"):
            self._put_down(movable[0])

    def _put_down(self, job: RunningJob) -> None:
        if job.state in ("running", "paused"):
            job.state = "leaving"
            job.worker.send(PutDown(job.ticket))

    def _able(self, duty: Duty) -> list[Worker]:
        """Where no worker can do better, one whose model did not load tries again with each job, or fails it."""
        own = {worker: report for worker, report in self.workers.items() if duty in report.duties}
        hopeless = all(report.failed for report in own.values()) and bool(own) and not self.others_can_work()
        return [worker for worker, report in own.items() if report.ready or hopeless or duty == "beside"]

    def _allowed(self, worker: Worker, offers: Iterable[Offer]) -> list[Offer]:
        return [offer for offer in offers if self.workers[worker].serves in ("", offer.owner)]

    def _in(self, state: str) -> list[RunningJob]:
        return [job for job in self._running.values() if job.state == state]

    def _paused_on(self, worker: Worker) -> list[RunningJob]:
        return [job for job in self._in("paused") if job.worker is worker]
