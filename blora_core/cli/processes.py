"""The subcommands that keep running: the server with the workers that it supervises, and a worker."""

import itertools
import logging
import os
import subprocess
import sys
import threading
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from ..errors import InputError
from ..installation import import_ui
from ..store.config import Config
from ..store.sharing import Sharing
from ..values.model_spec import ModelSpec, Survey
from .stopping import noted_requests, stop_at_once, stop_when_stdin_closes

PYTHON = (sys.executable, "-P")  # Without the working folder, where a `torch.py` would be imported.
log = logging.getLogger(__name__)


def serve(options: Namespace) -> None:
    config, sharing = Config.from_environment(), Sharing.from_environment(options.host)
    stop_at_once()
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # Child processes run this same copy, installed or not.
    os.environ["GRADIO_TEMP_DIR"] = str(config.uploads)  # It is read on import. Another user may own the default.
    with ThreadPoolExecutor(1) as background:
        surveyed = background.submit(_survey, options.device)
        server = import_ui("server")
        found = surveyed.result()
    spec, devices = found.spec(options.model), list(found.devices)
    if devices == ["cpu"] and spec.finisher.one_thread and not options.device and (os.cpu_count() or 1) > 1:
        devices *= 2  # Such a model runs on one thread, so a content and a style can be learned at once.
    with ExitStack() as running:
        tidy = running.enter_context(
            server.running(config, spec, sharing, options.host, options.port, browser=options.open)
        )
        asked_to_stop = noted_requests()
        for device in devices:
            running.enter_context(Supervisor(spec, device))
        if spec.profile.note:
            print(spec.profile.note, flush=True)
        for beat in itertools.takewhile(lambda _: not asked_to_stop, itertools.count()):
            if beat % 120 == 0:
                tidy()
            time.sleep(0.25)


def worker(options: Namespace) -> None:
    stop_at_once()
    if options.supervised:
        stop_when_stdin_closes()
    from ..engine.hardware import survey  # noqa: PLC0415  The server must not import torch.
    from ..jobs.worker import Worker  # noqa: PLC0415

    found = survey(options.device)
    for problem in () if options.supervised else found.problems:
        log.warning("%s", problem)
    own = Worker(Config.from_environment(), found.spec(options.model), found.devices[0])
    asked_to_stop = noted_requests()
    try:
        own.serve(lambda: not asked_to_stop)
    except InputError as error:
        log.error("%s", error)
        os._exit(2)
    os._exit(0)  # Jobs in other threads resume from their checkpoints, so there is nothing to wait for.


class Supervisor(threading.Thread):
    """Keeps a worker running on a device for the length of a `with` block."""

    def __init__(self, spec: ModelSpec, device: str) -> None:
        super().__init__()
        self._command = [*PYTHON, "-m", "blora_core", "worker", "--model", spec.source, "--device", device]
        self._ending = threading.Event()

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self.join()

    def run(self) -> None:
        while not self._ending.is_set():
            with subprocess.Popen([*self._command, "--supervised"], stdin=subprocess.PIPE) as process:
                while process.poll() is None and not self._ending.wait(0.5):
                    pass
                assert process.stdin
                process.stdin.close()  # That asks it to stop.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(20)  # It saves its checkpoints first.
                process.kill()
            if not self._ending.wait(0.5):
                log.warning("A worker ended with status %s. Starting another.", process.returncode)


def _survey(device: str | None) -> Survey:
    """The usual model and the devices, found by another process, since that takes torch."""
    command = [*PYTHON, "-m", "blora_core.engine.hardware", *filter(None, [device])]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(answer.stderr.strip().rpartition("\n")[2].rpartition("InputError: ")[2])
    return Survey.parse(answer.stdout.splitlines()[-1])
