"""Runs a scheduler and its pool of workers in the background."""

import math
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..store.config import Config
from ..store.files import write_atomically
from ..values.model_spec import ModelSpec
from .claims import Claims
from .database import Database, DatabaseDownError
from .presence import Presence, schedulers
from .scheduler import Scheduler
from .threads import started
from .workers.interface import Advanced, Event, Pool, Worker

BUSY_SECONDS, IDLE_SECONDS = 0.05, 0.3  # Between two looks at the queue, which other processes write to as well.
ALERT_SECONDS = 60  # After its last job, in which it looks more often.
HOUSEKEEPING_SECONDS = 2


@contextmanager
def scheduling(config: Config, spec: ModelSpec, pool: Pool) -> Iterator[None]:
    """For the length of the block. Afterwards, unfinished jobs are queued and their learning is saved."""
    service = _Service(config, spec)
    thread = started(service.run)
    pool.start(lambda worker, event: service.inbox.put((worker, event)))
    try:
        yield
    finally:
        service.closing = True
        pool.close()
        service.inbox.put(None)
        thread.join()


class _Service:
    def __init__(self, config: Config, spec: ModelSpec) -> None:
        self.config, self.presence = config, Presence.of_this_process(spec.model.id)
        self.claims = Claims(Database(config), spec.model.id, self.presence.id)
        self.scheduler = Scheduler(config, spec, self.claims)
        self.scheduler.others_can_work = self._others_can_work
        self.inbox, self.closing = queue.SimpleQueue[tuple[Worker, Event] | None](), False
        self.claims.forget_old_failures()

    def run(self) -> None:
        worked = kept_house = -math.inf
        while self._listen(BUSY_SECONDS if time.monotonic() - worked < ALERT_SECONDS else IDLE_SECONDS):
            if time.monotonic() - kept_house >= HOUSEKEEPING_SECONDS:
                kept_house = time.monotonic()
                self._keep_house()
            self.scheduler.step(giving=not self.closing)
            self._sign()
            worked = time.monotonic() if self.scheduler.busy else worked
        self.scheduler.step(giving=False)
        with suppress(DatabaseDownError):
            self.claims.give_back(self.claims.lanes())
        self.presence.path(self.config).unlink(missing_ok=True)

    def _listen(self, seconds: float) -> bool:
        """Until something other than progress has happened, or for so long. False once the pool is closed."""
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while item := self.inbox.get(timeout=max(deadline - time.monotonic(), 0)):
                self.scheduler.hear(*item)
                deadline = deadline if isinstance(item[1], Advanced) else 0
            return False
        return True

    def _sign(self, *, anyway: bool = False) -> None:
        with_the_model = (report for report in self.scheduler.workers.values() if "checks" in report.duties)
        presence = self.presence.but(workers=tuple(with_the_model))
        if anyway or presence != self.presence:
            with suppress(OSError):
                write_atomically(presence.path(self.config), presence.model_dump_json().encode())
                self.presence = presence

    def _keep_house(self) -> None:
        self._sign(anyway=not self.presence.path(self.config).exists())
        with suppress(DatabaseDownError):
            self.claims.take_over(lambda: [presence.id for presence in schedulers(self.config)])

    def _others_can_work(self) -> bool:
        others = (one for one in schedulers(self.config) if one.model == self.presence.model)
        return any(not report.failed for one in others for report in one.workers)
