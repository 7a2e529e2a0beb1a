"""Remembers whether CUDA graphs have failed with this card, driver and torch, even by crashing the process."""

import faulthandler
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import torch

from ..engine.hardware import device_name, driver_version
from ..store.config import Config
from ..store.files import write_atomically
from ..values.value import digest

# One of `faulthandler`'s reports. On Windows it also lists, by their bare code, exceptions that a library then handles.
_CRASH = re.compile(r"(?ms)^(?:Fatal Python error|Windows fatal exception): (?!code).*?(?=^Fatal |^Windows fatal |\Z)")
_GRAPHS_AT_WORK = re.compile(r"engine.(graphs|train|sample)\.py")  # The two loops wait for what was replayed.
log = logging.getLogger(__name__)


class FastPath:
    def __init__(self, config: Config, device: str) -> None:
        self._config, self._device = config, device
        self._watchers, self._reporting = 0, ExitStack()

    def failure(self) -> str:
        """Why graphs are not to be used, if they are not."""
        with suppress(FileNotFoundError):
            return (self._folder / "failure").read_text(encoding="utf-8")
        with suppress(FileNotFoundError):
            crashes = _CRASH.findall((self._folder / "crashes").read_text(encoding="utf-8", errors="replace"))
            if any(map(_GRAPHS_AT_WORK.search, crashes)):
                self.forbid(cause := "a process died while it was using them")
                return cause
        return ""

    def forbid(self, cause: str) -> None:
        log.warning("CUDA graphs are off from now on: %s. `blora doctor` tries them again.", cause)
        with suppress(OSError):
            write_atomically(self._folder / "failure", cause.encode())

    def allow(self) -> None:
        with suppress(FileNotFoundError):
            (self._folder / "crashes").write_bytes(b"")  # Windows deletes no file that a worker holds open.
        (self._folder / "failure").unlink(missing_ok=True)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """A crash in this block leaves its stacks in a file, and a kill leaves nothing. Blocks may overlap."""
        if not self._watchers:
            with suppress(OSError):
                self._report_crashes()
        self._watchers += 1
        try:
            yield
        finally:
            self._watchers -= 1
            if not self._watchers:
                self._reporting.close()

    def _report_crashes(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        crashes = self._reporting.enter_context((self._folder / "crashes").open("ab"))
        if faulthandler.is_enabled() and sys.__stderr__:  # A program that uses this one as a library gets it back.
            self._reporting.callback(faulthandler.enable, sys.__stderr__)
        self._reporting.callback(faulthandler.disable)
        faulthandler.enable(crashes)

    @cached_property
    def _folder(self) -> Path:
        return self._config.state / "graphs" / digest(device_name(self._device), driver_version(), torch.__version__)
