"""A worker as a Ray actor. Ray places it, notices its death, and starts it again wherever there is room."""

import logging
import os
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from ...errors import failing_as
from ...store.config import Config
from ...values.model_spec import find_model
from ..threads import started
from .interface import Ended, Event, Gone, Left, Order, Pool, PutDown, Tell

LOOKING_SECONDS = 2  # Between two looks for nodes that have joined.
LISTENING_SECONDS = 5
log = logging.getLogger(__name__)


class RayActors(Pool):
    """One for each GPU of a cluster, or else for each CPU. One whose node has gone waits for the next."""

    def __init__(self, address: str, config: Config, model: str, *, on_cpus: bool) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        with failing_as(f"Ray's cluster at {address} cannot be reached"):
            ray.init(address=address, logging_level=logging.WARNING)
        self._resource, device = ("CPU", "cpu") if on_cpus else ("GPU", "cuda")
        self._arguments = config, model, device
        self._actors: list[_Remote] = []
        self._closing = threading.Event()

    def start(self, tell: Tell) -> None:
        self._looker = started(self._follow_the_cluster, tell)

    def close(self) -> None:
        self._closing.set()
        self._looker.join()
        with ThreadPoolExecutor(max(len(self._actors), 1)) as threads:
            list(threads.map(_Remote.close, self._actors))
        ray.shutdown()

    def _follow_the_cluster(self, tell: Tell) -> None:
        needs = {"num_cpus": 1} if self._resource == "CPU" else {"num_cpus": 0, "num_gpus": 1}
        kind = ray.remote(max_restarts=-1, max_concurrency=3, **needs)(_Actor)
        while True:
            while len(self._actors) < ray.cluster_resources().get(self._resource, 0):
                self._actors.append(_Remote(kind.remote(*self._arguments), tell))
            if self._closing.wait(LOOKING_SECONDS):
                return


class _Remote:
    """The scheduler's end of one actor."""

    def __init__(self, actor: Any, tell: Tell) -> None:
        self._actor, self._tell = actor, tell
        self._joined = self._closed = self._complained = False
        self._orders = queue.SimpleQueue[Order]()
        started(self._write)
        started(self._read)

    def send(self, order: Order) -> None:
        self._orders.put(order)

    def close(self) -> None:
        with suppress(RayError):
            ray.get(self._actor.close.remote(), timeout=20 if self._joined else 0.1)
        self._closed = True
        ray.kill(self._actor)
        self._tell(self, Gone(died=False))

    def _write(self) -> None:
        while True:
            order = self._orders.get()
            with suppress(RayError):  # The reader meets the same error.
                ray.get(self._actor.send.remote(order))

    def _read(self) -> None:
        while not self._closed:
            try:
                ray.get(self._actor.join.remote())
                self._joined, self._complained = True, False
                while not self._closed:
                    for event in ray.get(self._actor.events.remote()):
                        self._tell(self, event)
            except RayError as error:
                if self._joined and not self._closed:
                    self._tell(self, Gone(died=True))
                if not (self._closed or self._complained):
                    log.warning("A worker was lost, or could not start. %s", str(error).splitlines()[-1])
                self._joined, self._complained = False, True
                time.sleep(1)


class _Actor:
    """It lives on a node, which must have the studio installed and the library's folder mounted."""

    def __init__(self, config: Config, model: str, device: str) -> None:
        from ...engine.hardware import find_device  # noqa: PLC0415  The server must not import torch.
        from .executor import LocalWorker  # noqa: PLC0415

        self._events = queue.SimpleQueue[Event]()
        self._tickets: set[int] = set()
        self._worker = LocalWorker(config, find_model(model), find_device(device), self._events.put)
        self._worker.start()

    def join(self) -> None:
        """Also after a break in the connection, when its jobs have been given to others."""
        while self._tickets:
            self._worker.send(PutDown(self._tickets.pop()))
        self._events.put(self._worker.report)

    def send(self, order: Order) -> None:
        self._tickets.add(order.ticket)
        self._worker.send(order)

    def events(self) -> list[Event]:
        """All that have happened. If none has, it waits a while for one."""
        events = []
        with suppress(queue.Empty):
            events.append(self._events.get(timeout=LISTENING_SECONDS))
            while True:
                events.append(self._events.get_nowait())
        self._tickets -= {event.ticket for event in events if isinstance(event, Ended | Left)}
        return events

    def close(self) -> None:
        self._worker.close()
