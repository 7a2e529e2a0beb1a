"""Real servers and workers in processes of their own, for the benchmarks and the tests."""

import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from blora_core.installation import bundled
from blora_core.jobs.queue import Jobs
from blora_core.store.config import Config
from blora_core.studio import Studio
from blora_core.values.model_spec import find_model

BLORA = (sys.executable, "-m", "blora_core")
ONE_WORKER = (*BLORA, "serve", "--device", "cpu")
EXAMPLES = sorted((bundled("assets") / "examples").glob("*.jpg"))
_Found = TypeVar("_Found")


def wait_for(condition: Callable[[], _Found], seconds: float = 120) -> _Found:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)
    return found


def timed(label: str, work: Callable[[], object], repeats: int = 1, pause: float = 0) -> None:
    seconds = []
    for _ in range(repeats):
        time.sleep(pause)
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    worst = f" (worst of {repeats}: {max(seconds):.2f})" if repeats > 1 else ""
    print(f"{statistics.median(seconds):7.3f} s  {label}{worst}", flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def quick_mini(folder: Path, steps: int = 6) -> Path:
    """A copy of the mini model that trains and draws for a moment only."""
    shutil.copytree(bundled("assets") / "mini", folder)
    profile = json.loads((folder / "blora.json").read_text())
    profile["training"] |= {"steps": steps, "lr": 0.02}
    profile["sampling"] |= {"steps": 2}
    (folder / "blora.json").write_text(json.dumps(profile))
    return folder


class Process:
    """A command with a library of its own, and that library as this process sees it."""

    def __init__(
        self, home: Path, model: object, command: Sequence[str], cwd: Path | None = None, **settings: str
    ) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BLORA_")}
        own = {"BLORA_HOME": str(home), "BLORA_MODEL": str(model), "BLORA_SCORER": "facebook/dinov2-small"}
        self.environment, self.program, self.cwd = inherited | own | settings, command, cwd
        self.config, self.spec = Config.from_environment(self.environment), find_model(str(model))
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.program, cwd=self.cwd, env=self.environment, start_new_session=True)

    @cached_property
    def jobs(self) -> Jobs:
        return Jobs(self.config, self.spec)

    def studio(self, owner: str = "local") -> Studio:
        return Studio(self.config, self.spec, self.jobs, owner)

    def wait_for_workers(self, count: int = 1) -> Self:
        wait_for(lambda: sum(worker.ready for worker in self.jobs.workers()) >= count)
        return self

    def command(self, *arguments: object) -> None:
        """Run `blora` with the same library and model."""
        subprocess.run([*BLORA, *map(str, arguments)], env=self.environment, check=True, capture_output=True)

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def signal_all(self, number: int = signal.SIGKILL) -> int:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        return self.process.wait(20)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.signal_all()


class Server(Process):
    def __init__(self, home: Path, model: object, program: Sequence[str] = ONE_WORKER, **options: Any) -> None:
        port = str(free_port())
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(home, model, [*program, "--port", port], **options)

    def start(self) -> None:
        super().start()
        try:
            wait_for(self._answers)
        except BaseException:
            self.signal_all()
            raise

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError("The server ended.")
        with suppress(OSError), urllib.request.urlopen(self.url, timeout=10):
            return True
        return False
