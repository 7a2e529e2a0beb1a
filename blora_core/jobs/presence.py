"""Which schedulers run on this machine, so that a command can hand its work to one, and a dead one's jobs go on."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from ..errors import InputError
from ..store.config import Config
from ..values.value import Value
from .workers.interface import Report


class Presence(Value):
    """A scheduler, and the workers that it has."""

    process: int
    started: float  # A process's id alone may have been given to another.
    model: str
    workers: tuple[Report, ...] = ()

    @classmethod
    def of_this_process(cls, model: str) -> Self:
        return cls(process=os.getpid(), started=_start_of(psutil.Process()), model=model)

    @property
    def id(self) -> str:
        return f"{self.process}-{self.started:.0f}-{self.model}"

    @property
    def alive(self) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(self.process)
            return process.status() != psutil.STATUS_ZOMBIE and abs(_start_of(process) - self.started) < 2
        return False

    def path(self, config: Config) -> Path:
        return config.state / "schedulers" / f"{self.id}.json"


def schedulers(config: Config) -> list[Presence]:
    """Those that are alive. What the others left is removed."""
    found = []
    for path in sorted(config.state.glob("schedulers/*.json")):
        with suppress(OSError, InputError):
            if (presence := Presence.parse(path.read_bytes())).alive:
                found.append(presence)
            else:
                path.unlink()
    return found


def _start_of(process: psutil.Process) -> float:
    """Linux counts it from the boot, whose time moves when the clock is set."""
    return float(process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0))
