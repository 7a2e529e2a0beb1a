"""Gives the most urgent of a worker's jobs one step at a time."""

import gc
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass

import torch

from ..errors import InputError
from ..store.library import Library
from .claims import Claims, Job
from .database import DatabaseDownError
from .keeping import release
from .ownership import awaited
from .progress import Progress
from .runner import Runner
from .tasks import Save, Work

SYNC_SECONDS, REPORT_SECONDS = 0.08, 0.25
log = logging.getLogger(__name__)


@dataclass
class RunningJob:
    job: Job
    work: Work
    lane: int = -1
    progress: Progress | None = None
    reported: float = 0

    @property
    def pausable(self) -> bool:
        return not self.progress or self.progress.pausable


class Scheduler:
    """All of it runs on one thread: torch keeps thread pools, workspaces and tuned kernels for each."""

    def __init__(self, claims: Claims, runner: Runner, clock: Callable[[], float] = time.monotonic) -> None:
        self.claims, self.runner, self._clock = claims, runner, clock
        self._running: list[RunningJob] = []
        self._current: RunningJob | None = None
        self._ending: list[tuple[Job, Future[str]]] = []  # With their problem, until the database has heard of it.
        self._saver = ThreadPoolExecutor(1)
        self._synced = 0.0

    def step(self) -> bool:
        """False if there was nothing to do. While the database is down, the job in hand goes on."""
        answered = False
        if not self._current or self._clock() - self._synced >= SYNC_SECONDS:
            with suppress(DatabaseDownError):
                self._sync()
                answered = True
            self._synced = self._clock()
        if self._current:
            self._advance(self._current)
            return True
        wait([problem for _, problem in self._ending])
        return bool(self._ending) and answered

    def put_away(self) -> None:
        """Before the process ends: each learning saves its checkpoint, and finished pictures are written."""
        for running in list(self._running):
            self._let_go(running)
        self._saver.shutdown()

    def _sync(self) -> None:
        for job, problem in [(job, problem) for job, problem in self._ending if problem.done()]:
            if not self.claims.end(job, problem.result()):
                self._clear_up(job)
            self._ending.remove((job, problem))
            if problem.result():
                gc.collect()  # The error's frames held the job's tensors, and the next job may need their memory.
        self._follow_the_queue()
        current = self._current
        if current and current.progress and self._clock() - current.reported >= REPORT_SECONDS:
            self.claims.report(current.job, current.progress)
            current.reported = self._clock()
        if not current or current.pausable:
            self._check_waiting()
            self._choose()

    def _follow_the_queue(self) -> None:
        """Let go of jobs that were stopped, and note the lanes of the others."""
        lanes = self.claims.lanes()
        for running in list(self._running):
            if running.job.id in lanes:
                running.lane = lanes[running.job.id]
            else:
                self._let_go(running)
                self._clear_up(running.job)
        in_hand = {running.job.id for running in self._running} | {job.id for job, _ in self._ending}
        for job_id in lanes.keys() - in_hand:  # The answer to a claim was lost.
            self.claims.give_back(job_id)

    def _check_waiting(self) -> None:
        """Refuse a prompt that is too long now, rather than after the learning that it waits for."""
        for job in self.claims.unchecked():
            try:
                self.runner.check(job.task)
            except Exception as error:
                self.claims.refuse(job, _explained(error))
            else:
                self.claims.pass_check(job)

    def _choose(self) -> None:
        job = self.claims.take(min(running.lane for running in self._running)) if self._running else self.claims.take()
        if job:
            self._running.append(RunningJob(job, self.runner.run(Library(self.runner.config, job.owner), job.task)))
        chosen = min(self._running, key=lambda running: running.lane, default=None)
        if chosen and chosen is not self._current:
            self.claims.hold(chosen.job)
        self._current = chosen

    def _advance(self, running: RunningJob) -> None:
        try:
            running.progress = next(running.work)
            return
        except StopIteration as end:
            problem = self._saver.submit(_saved, end.value)
        except Exception as error:
            problem = self._saver.submit(str, _explained(error))
        self._let_go(running)
        self._ending.append((running.job, problem))

    def _let_go(self, running: RunningJob) -> None:
        with suppress(OSError):
            running.work.close()
        self._running.remove(running)
        if running is self._current:
            self._current = None

    def _clear_up(self, job: Job) -> None:
        """A job that was stopped may have written for a card or a study that is gone."""
        library, (cards, outputs) = Library(self.runner.config, job.owner), job.task.makes
        deleted = [card for card in cards if not library.has(card.entry_key)]
        with suppress(OSError):
            library.remove(card.key for card in deleted)  # Or its card would be rebuilt from it.
            if deleted or (outputs and library.has(job.task.target)):
                release(library, self.runner.spec, awaited(self.claims.database, job.owner), deleted, outputs)


def _saved(save: Save | None) -> str:
    try:
        if save:
            save()
    except Exception as error:
        return _explained(error)
    return ""


def _explained(error: Exception) -> str:
    match error:
        case InputError():
            return str(error)
        case OSError():
            return f"A file could not be saved or read: {error.strerror}."
        case torch.AcceleratorError():
            log.error("The device failed", exc_info=error)
            os._exit(1)  # Only a new process can use it again. The job resumes there.
    log.error("A job failed", exc_info=error)
    return "Something went wrong in the studio itself. Try again. If it happens again, report it with the studio's log."
