"""A worker's own side: carries out orders with a `Runner`, a step at a time."""

import gc
import logging
import math
import os
import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch

from ...downloads import activity
from ...engine.hardware import device_name
from ...errors import InputError, one_line
from ...store.config import Config
from ...store.library import Library
from ...values.model_spec import ModelSpec
from ..finishing import Unfinished
from ..progress import Pace
from ..runner import Runner, Work
from ..threads import started
from .interface import (
    ALL_DUTIES,
    Advanced,
    Check,
    Duty,
    Ended,
    Event,
    Left,
    Order,
    Pool,
    PutDown,
    Report,
    Run,
    Saving,
    Tell,
)

REPORT_SECONDS = 0.25
PUTTING_AWAY_SECONDS = 15
log = logging.getLogger(__name__)


@dataclass
class _InHand:
    work: Work
    pausable: bool = True
    reported: float = -math.inf


class Executor:
    """All of it runs on one thread: torch keeps thread pools, workspaces and tuned kernels for each."""

    def __init__(
        self, runner: Runner, tell: Callable[[Event], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.runner, self._tell, self._clock = runner, tell, clock
        self._jobs: dict[int, _InHand] = {}
        self._checks: list[Check] = []
        self._current = self._wanted = -1
        self.saver = ThreadPoolExecutor(1)

    def take(self, order: Order) -> None:
        match order:
            case Run(ticket, owner, task):
                if ticket not in self._jobs:
                    self._jobs[ticket] = _InHand(self.runner.run(Library(self.runner.config, owner), task))
                self._wanted = ticket
            case PutDown(ticket) if ticket in self._jobs:
                self._let_go(ticket)
                self._tell(Left(ticket))
            case Check():
                self._checks.append(order)

    def step(self) -> bool:
        """False if there was nothing to do."""
        while self._checks:
            ticket, task = self._checks.pop(0)
            self._tell(Ended(ticket, problem_of(partial(self.runner.check, task))))
        if self._current not in self._jobs or self._jobs[self._current].pausable:
            self._current = self._wanted
        if self._current not in self._jobs:
            return False
        self._advance(self._current)
        return True

    def put_away(self) -> None:
        """Each learning saves its checkpoint, and finished pictures are written."""
        for ticket in list(self._jobs):
            self.take(PutDown(ticket))
        self.saver.submit(int).result()

    def _advance(self, ticket: int) -> None:
        job = self._jobs[ticket]
        try:
            progress = next(job.work)
        except StopIteration as end:
            self._finish(ticket, end.value)
        except Exception as error:
            self._end(ticket, partial(str, explained(error)))
            error.__traceback__ = None
            gc.collect()  # The error's frames held the job's tensors, and the next job may need their memory.
        else:
            job.pausable = progress.pausable
            if self._clock() - job.reported >= REPORT_SECONDS:
                job.reported = self._clock()
                self._tell(Advanced(ticket, progress))

    def _finish(self, ticket: int, unfinished: Unfinished | None) -> None:
        try:
            save = unfinished.finish() if unfinished else int
        except Exception as error:
            self._end(ticket, partial(str, explained(error)))
        else:
            self._end(ticket, partial(problem_of, save))

    def _end(self, ticket: int, save: Callable[[], str]) -> None:
        """`save` gives the job's problem. It runs while the device goes on to the next."""
        self._let_go(ticket)
        self._tell(Saving(ticket))
        runner = self.runner
        self.saver.submit(lambda: self._tell(Ended(ticket, save(), Pace.read(runner.config, runner.spec))))

    def _let_go(self, ticket: int) -> None:
        with suppress(OSError):
            self._jobs.pop(ticket).work.close()


class LocalWorker:
    """Works in this process: one thread on the device, and one beside it. Without a device it has only the second."""

    def __init__(self, config: Config, spec: ModelSpec, device: str | None, tell: Callable[[Event], None]) -> None:
        self._runner, self._tell = Runner(config, spec, device or "cpu"), tell
        self._orders = {on_device: queue.SimpleQueue[Order | None]() for on_device in (True, False)}
        duties = ALL_DUTIES if device else frozenset[Duty](["beside"])
        self.report = Report(
            device=device_name(device or "cpu"), duties=duties, status="loading" if device else "ready"
        )
        self._on_device = bool(device)

    def start(self) -> None:
        self._tell(self.report)
        self._threads = [started(self._serve, on_device) for on_device in (True, False)[not self._on_device :]]
        started(self._watch_downloads)

    def send(self, order: Order) -> None:
        for on_device in (True, False) if isinstance(order, PutDown) else [order.task.on_device]:
            self._orders[on_device].put(order)

    def close(self) -> None:
        """Afterwards the process must end, which ends any job that is still in a step."""
        for orders in self._orders.values():
            orders.put(None)
        if self.report.ready:
            self._threads[0].join(PUTTING_AWAY_SECONDS)

    def _serve(self, on_device: bool) -> None:
        executor, orders, busy = Executor(self._runner, self._tell), self._orders[on_device], False
        if on_device:
            self._load()
        while True:
            while not (busy and orders.empty()):
                if not (order := orders.get()):
                    return executor.put_away()
                executor.take(order)
                busy = True
            busy = executor.step()
            if on_device and self.report.failed and self._runner.loaded:  # Each job tries to load it again.
                self._say(status="ready", failed=False)

    def _load(self) -> None:
        try:
            self._runner.model  # noqa: B018  This loads it.
        except Exception as error:
            log.error("%s", one_line(error))
            self._say(status=one_line(error), failed=True)
        else:
            self._say(status="ready", activity="")

    def _watch_downloads(self) -> None:
        while True:
            time.sleep(1)
            if (now := activity()) != self.report.activity:
                self._say(activity=now)

    def _say(self, **changes: object) -> None:
        self.report = self.report.but(**changes)
        self._tell(self.report)


class ThisProcess(Pool):
    """One `LocalWorker`, in the scheduler's own process."""

    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self._make = partial(LocalWorker, config, spec, device)

    def start(self, tell: Tell) -> None:
        self._worker = self._make(partial(tell, self))
        self._worker.start()

    def send(self, order: Order) -> None:
        self._worker.send(order)

    def close(self) -> None:
        self._worker.close()


def problem_of(work: Callable[[], object]) -> str:
    """Do something, and say what went wrong with it, if anything did."""
    try:
        work()
    except Exception as error:
        return explained(error)
    return ""


def explained(error: Exception) -> str:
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
