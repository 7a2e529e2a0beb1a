"""Gets a command's tasks done: by a live worker with the same model, or else in this process."""

import secrets
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import lru_cache
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..jobs.progress import Progress
from ..jobs.tasks import Task, Urgency
from ..store.config import Config
from ..studio import Studio
from ..values.model_spec import ModelSpec

if TYPE_CHECKING:
    from ..jobs.runner import Runner

Steps = Generator[tuple[Task, Progress], None, None]
_device_in_use = threading.Lock()  # The process has one model, and a picture's mix lies in its weights.


def execute(studio: Studio, tasks: Sequence[Task], device: str | None, urgency: Urgency = Urgency.NOW) -> None:
    steps = _run(studio, tasks, device, urgency)
    with closing(steps), tqdm(disable=None, leave=False, unit="step") as bar:  # The bar shows only on a terminal.
        shown = None
        for task, progress in steps:
            if task is not shown:
                shown = task
                bar.set_description(task.verb, refresh=False)
                bar.reset(progress.total)
            bar.update(progress.done - bar.n)


def _run(studio: Studio, tasks: Sequence[Task], device: str | None, urgency: Urgency) -> Steps:
    if studio.jobs.workers():
        yield from _hand_over(studio, tasks, urgency)
    if not all(studio.library.has(task.target) for task in tasks):
        with _device_in_use:
            yield from _run_here(studio, tasks, device)


def _hand_over(studio: Studio, tasks: Sequence[Task], urgency: Urgency) -> Steps:
    """Until all is done, or no worker is left."""
    name, by_target = f"command {secrets.token_hex(8)}", {task.target: task for task in tasks}
    studio.submit(name, tasks, urgency)
    try:
        while studio.jobs.workers() and (states := studio.unfinished(by_target)):
            running = [(by_target[key], state.progress) for key, state in states.items() if state.progress]
            yield from running[:1]
            time.sleep(0.05 + len(states) / 1000)
    finally:
        studio.withdraw(name)


def _run_here(studio: Studio, tasks: Sequence[Task], device: str | None) -> Steps:
    from ..engine.hardware import survey  # noqa: PLC0415  It takes seconds to import.

    found = survey(device)
    for problem in found.problems:
        if problem not in studio.spec.profile.note:
            print(problem, flush=True)
    runner = _runner(studio.config, studio.spec.model_dump_json(), found.devices[0])
    for task in tasks:
        runner.check(task)
    for task in tasks:
        with closing(runner.complete(studio.library, task)) as work:  # After Ctrl-C, that saves a checkpoint.
            for progress in work:
                yield task, progress


@lru_cache(maxsize=1)  # A program that calls again finds its model loaded.
def _runner(config: Config, spec: str, device: str) -> "Runner":
    from ..jobs.runner import Runner  # noqa: PLC0415

    return Runner(config, ModelSpec.parse(spec), device)
