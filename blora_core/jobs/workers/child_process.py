"""A worker in a child process. Orders go to its standard input, and events come from its standard output."""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from ...values.model_spec import ModelSpec
from ..threads import started
from .interface import Event, Gone, Order, Pool, Tell, Worker

PYTHON = (sys.executable, "-P")  # Without the working folder, where a `torch.py` would be imported.
SAVING_SECONDS = 20
log = logging.getLogger(__name__)


class ChildProcesses(Pool):
    """One for each device, started again whenever it ends. For a device of None, it only works beside one."""

    def __init__(self, spec: ModelSpec, devices: Sequence[str | None]) -> None:
        self._spec, self._devices, self._closing = spec, devices, threading.Event()

    def start(self, tell: Tell) -> None:
        self._keepers = [started(self._keep, device, tell) for device in self._devices]

    def close(self) -> None:
        self._closing.set()
        for keeper in self._keepers:
            keeper.join()

    def _keep(self, device: str | None, tell: Tell) -> None:
        command = [*PYTHON, "-m", "blora_core", "worker", "--supervised", "--model", self._spec.source]
        while not self._closing.is_set():
            child = _Child([*command, "--device", device] if device else command, tell)
            while child.process.poll() is None and not self._closing.wait(0.5):
                pass
            child.end()
            if not self._closing.wait(0.5):
                log.warning("A worker ended with status %s. Starting another.", child.process.returncode)


class _Child:
    def __init__(self, command: Sequence[str], tell: Tell) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._orders = queue.SimpleQueue[Order | None]()
        started(self._write, self.process.stdin)
        self._reader = started(self._read, self.process.stdout, tell)

    def send(self, order: Order) -> None:
        self._orders.put(order)

    def end(self) -> None:
        self._orders.put(None)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(SAVING_SECONDS)
        self.process.kill()
        self._reader.join()

    def _write(self, pipe: BinaryIO) -> None:
        """Closing the pipe asks the child to stop. On Windows its parent could send it no signal but a kill."""
        with suppress(OSError), pipe:
            while order := self._orders.get():
                _put(order, pipe)

    def _read(self, pipe: BinaryIO, tell: Tell) -> None:
        with pipe:
            for event in _messages(pipe):
                tell(self, event)
        tell(self, Gone(died=self.process.wait() != 0))


class Parent:
    """The child's end of the pipes. It takes them out of the way of whatever else reads or prints."""

    def __init__(self) -> None:
        # On Windows, loading NumPy's libraries hangs while another thread reads the standard input itself.
        self._from, self._to = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._telling, self._orders = threading.Lock(), queue.SimpleQueue[Order]()
        started(self._listen)

    def tell(self, event: Event) -> None:
        with self._telling, suppress(OSError):  # The parent has died, and this process is about to hear of it.
            _put(event, self._to)

    def pass_orders_to(self, worker: Worker) -> None:
        while True:
            worker.send(self._orders.get())

    def _listen(self) -> None:
        for order in _messages(self._from):
            self._orders.put(order)
        signal.raise_signal(signal.SIGTERM)


def _put(message: object, pipe: BinaryIO) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _messages(pipe: BinaryIO) -> Iterator[Any]:
    """Until the other end is closed, or dies in the midst of one."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
