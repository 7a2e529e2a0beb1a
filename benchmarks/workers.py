"""How well one scheduler keeps many workers busy, and how long a newcomer waits beside somebody who is greedy."""

import statistics
import tempfile
import threading
import time
from pathlib import Path
from queue import SimpleQueue

from blora_core.jobs.progress import Progress
from blora_core.jobs.queue import Jobs
from blora_core.jobs.service import scheduling
from blora_core.jobs.workers.interface import Advanced, Check, Ended, Order, Pool, Report, Run, Saving, Tell
from blora_core.requests.request import Picture, Request
from blora_core.store.config import Config
from blora_core.studio import Studio
from blora_core.values.model_spec import find_model

from .processes import EXAMPLES, Server, wait_for

WORKERS, PEOPLE, PICTURES = 64, 16, 64
STEPS, STEP_SECONDS = 12, 0.25  # A 3 s picture, each of whose steps is reported.


class Sleeper:
    """A worker whose steps are sleeps."""

    def __init__(self, tell: Tell) -> None:
        self.jobs: list[tuple[float, float]] = []  # When each began and ended.
        self._tell, self._orders = tell, SimpleQueue[Run]()
        tell(self, Report(device="none", status="ready"))
        threading.Thread(target=self._serve, daemon=True).start()

    def send(self, order: Order) -> None:
        if isinstance(order, Run):
            self._orders.put(order)
        elif isinstance(order, Check):
            self._tell(self, Ended(order.ticket))

    def _serve(self) -> None:
        while order := self._orders.get():
            began = time.monotonic()
            for step in range(STEPS):
                time.sleep(STEP_SECONDS)
                self._tell(self, Advanced(order.ticket, Progress(done=step + 1, total=STEPS)))
            self.jobs.append((began, time.monotonic()))
            self._tell(self, Saving(order.ticket))
            self._tell(self, Ended(order.ticket))


class Sleepers(Pool):
    def start(self, tell: Tell) -> None:
        self.all = [Sleeper(tell) for _ in range(WORKERS)]

    def close(self) -> None:
        pass


def many_workers(home: Path) -> None:
    config, spec = Config.from_environment({"BLORA_HOME": str(home)}), find_model("mini")
    jobs, pool = Jobs(config, spec), Sleepers()
    for person in range(PEOPLE):
        for seed in range(PICTURES):
            Studio(config, spec, jobs, f"person-{person}").create(Request(prompt="A star", seed=seed))
    with scheduling(config, spec, pool):
        started = time.monotonic()
        while jobs.wants():
            time.sleep(1)
    spans = [span for worker in pool.all for span in worker.jobs]
    drained = max(began for began, _ in spans)  # From here on there is nothing left to give.
    busy = sum(min(ended, drained) - began for began, ended in spans) / (WORKERS * (drained - started))
    print(f"{busy:7.1%}    busy: {WORKERS} workers on {len(spans)} pictures of {STEPS * STEP_SECONDS:.0f} s")


def newcomer(server: Server) -> None:
    greedy, done = server.studio("greedy"), threading.Event()
    content, style = (Picture.of(greedy.cards.add(path)) for path in EXAMPLES[:2])
    request = Request(content=content, styles=(style,))
    greedy.create(request)
    wait_for(lambda: not server.jobs.making(greedy.owner))

    def learning(name: str) -> float:
        studio, started = server.studio(name), time.monotonic()
        studio.learn(card := studio.cards.add(EXAMPLES[2]))
        wait_for(lambda: studio.has(card.key))
        seconds = time.monotonic() - started
        server.jobs.drop(name, server.jobs.making(name))
        return seconds

    def keep_six_queued() -> None:
        while not done.wait(0.1):
            for _ in range(6 - len(server.jobs.wants("greedy"))):
                greedy.create(request)

    alone = statistics.median(learning(f"alone-{number}") for number in range(3))
    (thread := threading.Thread(target=keep_six_queued)).start()
    time.sleep(5)
    beside = [learning(f"newcomer-{number}") for number in range(3)]
    done.set()
    thread.join()
    print(f"{alone:7.1f} s  A learning alone")
    print(f"{statistics.median(beside):7.1f} s  Beside somebody who keeps six mixes queued (worst: {max(beside):.1f})")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        many_workers(Path(name) / "many")
        with Server(Path(name) / "fair", "mini") as server:
            newcomer(server.wait_for_workers())


if __name__ == "__main__":
    main()
