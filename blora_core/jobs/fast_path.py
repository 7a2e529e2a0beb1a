"""Remembers whether CUDA graphs have failed with this card, driver and torch, even by ending the process."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from ..engine.hardware import device_name, driver_version
from ..store.config import Config
from ..store.files import write_atomically
from ..values.value import digest

log = logging.getLogger(__name__)


class FastPath:
    def __init__(self, config: Config, device: str) -> None:
        self._config, self._device, self._token = config, device, secrets.token_hex(8)

    def failure(self) -> str:
        """Why graphs are not to be used, if they are not."""
        for lock in self._folder.glob("*.lock"):
            with suppress(Timeout, OSError):
                FileLock(lock, timeout=0).acquire().lock.release()
                if any(self._folder.glob(f"{lock.stem}-*")):
                    self.forbid("a process died while it was using them")
                for leftover in self._folder.glob(f"{lock.stem}*"):
                    leftover.unlink()
        with suppress(FileNotFoundError):
            return (self._folder / "failure").read_text(encoding="utf-8")
        return ""

    def forbid(self, cause: str) -> None:
        log.warning("CUDA graphs are off from now on: %s. `blora doctor` tries them again.", cause)
        with suppress(OSError):
            write_atomically(self._folder / "failure", cause.encode())

    def allow(self) -> None:
        (self._folder / "failure").unlink(missing_ok=True)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Leaves a mark if the process does not outlive the block."""
        mark = self._folder / f"{self._token}-{secrets.token_hex(4)}.busy"
        with suppress(OSError), self._alive:
            mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)

    def stand_down(self) -> None:
        """The process is about to end of its own accord."""
        for mark in self._folder.glob(f"{self._token}-*"):
            mark.unlink(missing_ok=True)

    @cached_property
    def _alive(self) -> BaseFileLock:
        """Held for as long as the process lives, which tells its marks from a dead one's."""
        return FileLock(self._folder / f"{self._token}.lock", thread_local=False).acquire().lock

    @cached_property
    def _folder(self) -> Path:
        return self._config.state / "graphs" / digest(device_name(self._device), driver_version(), torch.__version__)
