"""The process that owns a device: it takes jobs from the queues, and over from workers that have died."""

import gc
import itertools
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import torch
from dbos import DBOS
from dbos import error as dbos_error
from filelock import BaseFileLock, FileLock, Timeout
from huggingface_hub.constants import HF_HUB_CACHE

from ..engine.devices import device_name
from ..errors import InputError, one_line
from ..store.config import Config
from ..store.library import Library
from ..values.model_spec import ModelSpec
from .queue import APPLICATION, ASKED_FOR, VERSION, WORKFLOW, Jobs
from .roster import Report
from .runner import Runner
from .tasks import Lane, Task, parse_task
from .turns import Device

REPORT_SECONDS = 0.25
RECOVERIES = 4  # A job that takes its worker down with it more often than this ends as failed.
POLLING_SECONDS = {Lane.MIX: 0.05, Lane.CELLS: 0.1, Lane.SAMPLES: 1.0}
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self.config, self.spec = config, spec
        self.jobs, self.device, self.runner = Jobs(config, spec), Device(), Runner(config, spec, device)
        self.id, self._seat = _take_seat(config, device)
        self._report = Report(id=self.id, model=spec.model.id, device=device_name(device))

    def serve(self, wanted: Callable[[], bool]) -> None:
        try:
            self.jobs.roster.sign(self._report)
            threading.Thread(target=self._warm_up, daemon=True).start()
            self._launch()
            for beat in itertools.takewhile(lambda _: wanted(), itertools.count()):
                try:
                    self._keep_house(beat)
                except Exception:  # A full disk or a database that is restarting must not end the worker.
                    log.exception("The worker could not reach the job database")
                time.sleep(1)
        finally:
            self.jobs.roster.leave(self.id)

    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self.id,
                "system_database_url": self.config.database_url,
                "log_level": "WARNING",
            }
        )

        # A single step: its checkpoints are our own, and running it again makes only what is missing.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=RECOVERIES)
        def work(owner: str, task: str, request: str) -> None:
            DBOS.run_step({"name": "carry out"}, self._attempt, owner, parse_task(task), request)

        DBOS.logger.addFilter(_is_news)
        DBOS.listen_queues([self.jobs.queue_name(lane) for lane in Lane])
        DBOS.launch()
        for lane in Lane:
            DBOS.register_queue(
                self.jobs.queue_name(lane), worker_concurrency=1, polling_interval_sec=POLLING_SECONDS.get(lane, 0.25)
            )

    def _keep_house(self, beat: int) -> None:
        self.jobs.roster.sign(self._report.but(status=self._status()))
        busy = {job.executor_id for job in self.jobs.active() if job.status == "PENDING" and job.executor_id}
        if dead := busy - {report.id for report in self.jobs.roster.alive()}:
            DBOS.recover_workflows(list(dead))
        self.jobs.release()
        if beat % 600 == 599:
            self.jobs.forget_old()

    def _attempt(self, owner: str, task: Task, request: str) -> None:
        try:
            self._carry_out(owner, task, request)
            return
        except InputError as error:
            problem = str(error)
        except OSError as error:
            problem = f"A file could not be saved or read: {error.strerror}."
        except torch.AcceleratorError:
            log.exception("The device failed")
            os._exit(1)  # Only a new process can use it again. The job resumes there.
        except Exception as error:
            log.exception("A job failed")
            problem = f"{type(error).__name__}: {one_line(error)}"
        gc.collect()  # The error's frames held the job's tensors, and the next job may need their memory.
        raise InputError(problem)

    def _carry_out(self, owner: str, task: Task, request: str) -> None:
        job, library = DBOS.workflow_id or "", Library(self.config, owner)
        self._load()
        self.device.call(self.runner.check, task)
        if not all(map(library.has, task.needs)) and self.jobs.making(owner) & set(task.needs):
            if self.jobs.report(job, self.id, None):
                self.jobs.enqueue(owner, [task], request, held=True)
            return
        self.runner.fetch(task)
        if task.lane == Lane.SAMPLES:
            while self.jobs.active(lanes=ASKED_FOR):
                time.sleep(0.5)  # Between two jobs the device only seems free.
            if not all(map(library.has, task.needs)):
                return  # The learning was stopped. The card asks again once it is learned.
        reported = 0.0
        with library.lock(task), closing(self.device.share(task.lane, self.runner.run(library, task))) as steps:
            for progress in steps:
                if time.monotonic() - reported >= REPORT_SECONDS:
                    if not self.jobs.report(job, self.id, progress):
                        return
                    reported = time.monotonic()

    def _warm_up(self) -> None:
        with suppress(InputError):  # The status says why, and each job tries again.
            self._load()

    def _load(self) -> None:
        if not self._report.ready:
            self._report = self._report.but(status="loading")
            try:
                self.device.call(lambda: self.runner.model)
            except Exception as error:
                self._report = self._report.but(status=one_line(error))
                log.error("%s", self._report.status)
                raise InputError(self._report.status) from error
            self._report = self._report.but(status="ready")

    def _status(self) -> str:
        if self._report.status != "loading":
            return self._report.status
        blobs = Path(HF_HUB_CACHE) / f"models--{self.spec.source.replace('/', '--')}" / "blobs"
        if not any(blobs.glob("*.incomplete")):
            return "loading"
        return f"downloading, {sum(blob.stat().st_size for blob in blobs.iterdir()) / 1e9:.1f} GB so far"


def _is_news(record: logging.LogRecord) -> bool:
    """DBOS logs a traceback for a user's mistake and for a cancellation, which are both routine."""
    error = record.exc_info[1] if record.exc_info else None
    routine = isinstance(error, InputError | dbos_error.DBOSAwaitedWorkflowCancelledError)
    return not (routine or "no longer owned" in record.getMessage())


def _take_seat(config: Config, device: str) -> tuple[str, BaseFileLock]:
    """An id that no live worker has, and that a restarted one gets again, so that it resumes at once."""
    for number in itertools.count():
        name = f"{socket.gethostname()}-{device.replace(':', '')}-{number}"
        with suppress(Timeout):
            return name, FileLock(config.state / "seats" / name, timeout=0).acquire().lock
    raise AssertionError
