"""The process that owns a device: it takes jobs from the queue, and over from workers that have died."""

import itertools
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import BaseFileLock, FileLock, Timeout

from ..downloads import activity
from ..engine.hardware import device_name
from ..errors import one_line
from ..store.config import Config
from ..values.model_spec import ModelSpec
from .claims import Claims, busy_workers, forget_old_failures, take_back
from .database import DatabaseDownError
from .queue import Jobs
from .roster import Report
from .runner import Runner
from .scheduler import Scheduler

BEAT_SECONDS = 2
PUTTING_AWAY_SECONDS = 15
ALERT_SECONDS = 60  # After its last job, in which a worker looks for the next more often.
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self.spec, self.jobs, self.runner = spec, Jobs(config, spec), Runner(config, spec, device)
        self._seat, self._seat_lock = _take_seat(config, device)
        self.id = self._seat + secrets.token_hex(4)
        self._report = Report(id=self.id, model=spec.model.id, device=device_name(device), status="loading")
        self._leaving = False

    def serve(self, wanted: Callable[[], bool]) -> None:
        """Afterwards the process must end, which ends the jobs' threads. The jobs resume from their checkpoints."""
        self.jobs.roster.clear_seat(self._seat)
        self._keep_house()
        forget_old_failures(self.jobs.database)
        on_the_device = _started(self._use_the_device)
        _started(self._score)
        signed, beaten = None, 0.0
        while wanted():
            if signed != self._report or time.monotonic() - beaten >= BEAT_SECONDS:
                signed, beaten = self._report, time.monotonic()
                with suppress(DatabaseDownError):
                    self._keep_house()
            time.sleep(0.2)
        self._leaving = True
        if self._report.ready:
            on_the_device.join(PUTTING_AWAY_SECONDS)
        take_back(self.jobs.database, [self.id], died=False)
        self.jobs.roster.clear_seat(self.id)

    def _keep_house(self) -> None:
        self.jobs.roster.sign(self._report.but(activity=activity()))
        if dead := busy_workers(self.jobs.database) - {report.id for report in self.jobs.roster.alive()}:
            take_back(self.jobs.database, dead, died=True)

    def _use_the_device(self) -> None:
        scheduler = self._scheduler(on_device=True)
        try:
            self.runner.model  # noqa: B018  This loads it.
        except Exception as error:
            self._report = self._report.but(status=one_line(error), failed=True)
            log.error("%s", self._report.status)
        while not self.runner.loaded:
            # Where no worker can do better, each job tries to load the model again, or fails with the cause.
            with suppress(DatabaseDownError):
                if all(report.failed for report in self.jobs.workers()) and scheduler.step():
                    continue
            time.sleep(0.5)
        self._report = self._report.but(status="ready", failed=False)
        self._work(scheduler, pause=0.05)

    def _score(self) -> None:
        self._work(self._scheduler(on_device=False), pause=0.25)

    def _scheduler(self, *, on_device: bool) -> Scheduler:
        return Scheduler(Claims(self.jobs.database, self.spec.model.id, self.id, on_device=on_device), self.runner)

    def _work(self, scheduler: Scheduler, pause: float) -> None:
        worked = -float(ALERT_SECONDS)
        while not self._leaving:
            if scheduler.step():
                worked = time.monotonic()
            else:
                time.sleep(pause if time.monotonic() - worked < ALERT_SECONDS else 6 * pause)
        scheduler.put_away()


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=_or_exit, args=[work], daemon=True)
    thread.start()
    return thread


def _or_exit(work: Callable[[], None]) -> None:
    """A worker whose thread has died would go on saying that it is ready."""
    try:
        work()
    except BaseException:
        log.exception("The worker failed")
        os._exit(1)


def _take_seat(config: Config, device: str) -> tuple[str, BaseFileLock]:
    """A name that no live worker has. A restarted one gets it again, and so knows at once whose jobs are free."""
    for number in itertools.count():
        name = f"{socket.gethostname()}-{device.replace(':', '')}-{number}-"
        with suppress(Timeout):
            return name, FileLock(config.state / "seats" / name, timeout=0).acquire().lock
    raise AssertionError
