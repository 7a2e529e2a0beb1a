"""The subcommands that keep running: the server, and a worker."""

import itertools
import logging
import os
import subprocess
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from ..errors import InputError, failing_as
from ..installation import import_ui
from ..jobs.service import scheduling
from ..jobs.threads import started
from ..jobs.workers.child_process import PYTHON, ChildProcesses, Parent
from ..jobs.workers.interface import Pool
from ..store.config import Config
from ..store.sharing import Sharing
from ..values.model_spec import MINI, SDXL, ModelSpec, Survey, find_model
from .stopping import noted_requests, stop_at_once

log = logging.getLogger(__name__)


def serve(options: Namespace) -> None:
    config, sharing = Config.from_environment(), Sharing.from_environment(options.host)
    stop_at_once()
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # Child processes run this same copy, installed or not.
    os.environ["GRADIO_TEMP_DIR"] = str(config.uploads)  # It is read on import. Another user may own the default.
    if options.ray:
        spec, pool = _on_ray(options, config)
    elif os.getenv("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        spec, pool = _on_zerogpu(options, config)
    else:
        spec, pool = _on_this_machine(options)
    with import_ui("server").running(
        config, spec, sharing, pool, options.host, options.port, browser=options.open
    ) as tidy:
        asked_to_stop = noted_requests()
        with scheduling(config, spec, pool):
            if spec.profile.note:
                print(spec.profile.note, flush=True)
            for beat in itertools.takewhile(lambda _: not asked_to_stop, itertools.count()):
                if beat % 120 == 0:
                    tidy()
                time.sleep(0.25)


def _on_this_machine(options: Namespace) -> tuple[ModelSpec, Pool]:
    with ThreadPoolExecutor(1) as background:
        surveyed = background.submit(_survey, options.device)
        import_ui("server")  # It takes as long.
        found = surveyed.result()
    spec, devices = found.spec(options.model), list(found.devices)
    if devices == ["cpu"] and spec.finisher.one_thread and not options.device and (os.cpu_count() or 1) > 1:
        devices *= 2  # Such a model runs on one thread, so a content and a style can be learned at once.
    return spec, ChildProcesses(spec, devices)


def _on_ray(options: Namespace, config: Config) -> tuple[ModelSpec, Pool]:
    with failing_as('--ray needs Ray, which `pip install ".[ray]"` brings'):
        from ..jobs.workers.ray_actor import RayActors  # noqa: PLC0415

    model = _remote_model(options)
    spec = find_model(model)
    return spec, RayActors(
        options.ray, config, model if model == MINI else spec.source, on_cpus=options.device == "cpu"
    )


def _on_zerogpu(options: Namespace, config: Config) -> tuple[ModelSpec, Pool]:
    from ..jobs.workers.zerogpu import ZeroGpu  # noqa: PLC0415

    spec = find_model(_remote_model(options))
    return spec, ZeroGpu(config, spec, "cpu" if options.device == "cpu" else "cuda:0")


def _remote_model(options: Namespace) -> str:
    """Where the devices are not this process's to look at, they are taken to be cards unless it is told otherwise."""
    return str(options.model or (MINI if options.device == "cpu" else SDXL))


def worker(options: Namespace) -> None:
    """A server's child, or else a scheduler with one worker and no page."""
    stop_at_once()
    parent = Parent() if options.supervised else None
    from ..engine.hardware import survey  # noqa: PLC0415  The server must not import torch.
    from ..jobs.workers.executor import LocalWorker, ThisProcess  # noqa: PLC0415

    config, found = Config.from_environment(), survey(options.device)
    spec, device = found.spec(options.model), found.devices[0]
    with ExitStack() as running:
        asked_to_stop = noted_requests()
        if parent:
            own = running.enter_context(closing(LocalWorker(config, spec, options.device and device, parent.tell)))
            own.start()
            started(parent.pass_orders_to, own)
        else:
            for problem in found.problems:
                log.warning("%s", problem)
            running.enter_context(scheduling(config, spec, ThisProcess(config, spec, device)))
        while not asked_to_stop:
            time.sleep(0.2)
    os._exit(0)  # Jobs in other threads resume from their checkpoints, so there is nothing to wait for.


def _survey(device: str | None) -> Survey:
    """The usual model and the devices, found by another process, since that takes torch."""
    command = [*PYTHON, "-m", "blora_core.engine.hardware", *filter(None, [device])]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(answer.stderr.strip().rpartition("\n")[2].rpartition("InputError: ")[2])
    return Survey.parse(answer.stdout.splitlines()[-1])
