"""Gets a command's tasks done: by a live worker with the same model, or else in this process."""

from collections.abc import Iterator, Sequence

from tqdm import tqdm

from ..jobs.tasks import Progress, Task
from ..studio import Studio

_VERBS = {"adapters": "Learning", "results": "Drawing", "cells": "Drawing", "scores": "Scoring"}


def execute(studio: Studio, tasks: Sequence[Task], device: str | None) -> None:
    with tqdm(disable=None, leave=False, unit="step") as bar:  # Only on a terminal.
        target = ""
        for progress in _run(studio, tasks, device):
            if progress.target != target:
                target = progress.target
                bar.set_description(_VERBS[target.partition("/")[0]], refresh=False)
                bar.reset(progress.total)
            bar.update(progress.done - bar.n)


def _run(studio: Studio, tasks: Sequence[Task], device: str | None) -> Iterator[Progress]:
    targets = [target for task in tasks for target in task.targets]
    if studio.jobs.workers():
        ours = set(targets) - studio.jobs.making(studio.owner)
        studio.submit(tasks)
        try:
            for states in studio.follow(targets):
                yield from [state.progress for state in states if state.progress][:1]
                if not studio.jobs.workers():
                    break
        finally:
            studio.stop([target for target in ours if not studio.library.has(target)])
    if not all(map(studio.library.has, targets)):
        yield from _run_here(studio, tasks, device)


def _run_here(studio: Studio, tasks: Sequence[Task], device: str | None) -> Iterator[Progress]:
    from ..engine.devices import find_device  # noqa: PLC0415  These take seconds to import.
    from ..jobs.runner import Runner  # noqa: PLC0415

    runner = Runner(studio.config, studio.spec, find_device(device))
    for task in tasks:
        runner.check(task)
        runner.fetch(task)
    for task in tasks:
        with studio.library.lock(task):
            yield from runner.run(studio.library, task)
