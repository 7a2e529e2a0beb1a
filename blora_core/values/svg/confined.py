"""A child process that is ended when it takes too long or holds too much memory."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

Ending = Literal["finished", "crashed", "out of time", "out of memory"]
_POLL_SECONDS = 0.02
_IMPORT_ROOT = Path(__file__).parents[3]


def run_confined(arguments: Sequence[str], log: Path, *, seconds: float, memory: int) -> Ending:
    """Run Python with these arguments, and write what it prints to `log`.

    The limits are watched from outside, since Windows has no resource limits and macOS ignores those on memory.
    """
    with log.open("wb") as output:
        command = [sys.executable, *arguments]
        child = psutil.Popen(command, cwd=_IMPORT_ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        return _watch(child, time.monotonic() + seconds, memory)
    finally:
        for process in _family(child):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        child.wait()


def _watch(child: psutil.Popen, deadline: float, memory: int) -> Ending:
    while child.poll() is None:
        if time.monotonic() > deadline:
            return "out of time"
        if sum(map(_memory_of, _family(child))) > memory:
            return "out of memory"
        time.sleep(_POLL_SECONDS)
    return "crashed" if child.returncode else "finished"


def _family(child: psutil.Process) -> list[psutil.Process]:
    """A child and its own children. On Windows a virtual environment's Python only launches the real one."""
    with suppress(psutil.Error):
        return [*child.children(recursive=True), child]
    return [child]


def _memory_of(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0
