"""A bounded load on a shared server of its own, on loopback: visitors upload, mix, reload and cancel.

The worker is killed twice. The run fails if a job fails or never ends, or if a file is made twice.
"""

import argparse
import random
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import sqlalchemy as sa
from PIL import Image

from blora_core.jobs.database import jobs

from .processes import EXAMPLES, Server, quick_mini, wait_for
from .visitor import Visitor


def visit(url: str, pictures: list[Path], seed: int, until: float) -> list[float]:
    """One person's requests, and how long each took."""
    chance, visitor, seconds = random.Random(seed), Visitor(url), []

    def stop(view: str) -> str:
        for key in re.findall(r'data-do="stop" data-id="([^"]+)"', visitor.act("tick"))[:1]:
            return visitor.click(view, "stop", key)
        return ""

    actions: dict[Callable[[], str], int] = {
        lambda: visitor.place(chance.choice(["content", "style"]), chance.choice(pictures)): 2,
        lambda: visitor.click("go", "create"): 4,
        lambda: stop("stage"): 1,
        lambda: stop("content-slot"): 1,
        visitor.reload: 1,
        lambda: visitor.act("tick"): 20,
    }
    while (started := time.monotonic()) < until:
        chance.choices(list(actions), list(actions.values()))[0]()
        seconds.append(time.monotonic() - started)
        time.sleep(chance.uniform(0.5, 2.5))
    return seconds


class Watcher(threading.Thread):
    """Notes the processes' memory, and every version of every finished file."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self.server, self.versions = server, set[tuple[Path, int]]()
        self.memory: dict[int, list[float]] = {}

    def run(self) -> None:
        while self.server.process.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                for process in (psutil.Process(self.server.process.pid), *self.server.children()):
                    if size := process.memory_info().rss:  # A killed one lingers for a moment, with none.
                        self.memory.setdefault(process.pid, []).append(size / 1e6)
                for folder in ("adapters", "results"):
                    for path in self.server.config.home.glob(f"libraries/*/{folder}/[!.]*"):
                        self.versions.add((path, path.stat().st_mtime_ns))
            time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.visitors) as threads:
        folder, pictures = Path(name), []
        for number, example in enumerate(EXAMPLES * 4):
            pictures.append(folder / f"{number}.jpg")
            Image.open(example).resize((600 + 40 * number, 900)).save(pictures[-1])
        with Server(folder / "home", quick_mini(folder / "mini"), BLORA_MODE="shared") as server:
            watcher, until = Watcher(server.wait_for_workers()), time.monotonic() + options.seconds
            watcher.start()
            visits = [threads.submit(visit, server.url, pictures, seed, until) for seed in range(options.visitors)]
            for _ in range(2):
                time.sleep(options.seconds / 5)
                server.children()[0].kill()
            seconds = sorted(second for finished in visits for second in finished.result())
            wait_for(lambda: not server.jobs.wants(), 600)
            report(server, watcher, seconds)


def report(server: Server, watcher: Watcher, seconds: list[float]) -> None:
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
    print(f"{len(seconds)} requests: median {median:.2f} s, 99% within {slow:.2f} s")
    failures = server.jobs.database.read(lambda database: database.scalars(sa.select(jobs.c.problem)).all())
    failures = list(filter(None, failures))
    made = {path for path, _ in watcher.versions}
    twice = len(watcher.versions) - len(made)
    print(f"{len(made)} adapters and results; made twice {twice}, failed {len(failures)}")
    for pid, sizes in watcher.memory.items():
        quarters = [f"{sizes[len(sizes) * quarter // 4 - 1]:.0f}" for quarter in (1, 2, 3, 4)]
        role = "Server" if pid == server.process.pid else "Worker"
        print(f"{role} memory by quarter of its life: {', '.join(quarters)} MB")
    if twice or failures:
        raise SystemExit(f"Failed: {failures}")


if __name__ == "__main__":
    main()
