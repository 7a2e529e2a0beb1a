"""`blora doctor`: what this machine has, what it does with it, and a cure for each problem. It downloads nothing."""

import os
import platform
import shutil
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

import torch

from ..downloads import cached_bytes
from ..engine.checkup import Timing, checkup
from ..engine.devices import GIB, MemoryPlan, choose_plan, is_out_of_memory
from ..engine.graphs import TOLERANCE
from ..engine.hardware import device_name, driver_version, survey
from ..engine.load import load_model
from ..engine.model import Model
from ..engine.random_sdxl import random_sdxl
from ..errors import InputError, one_line
from ..jobs.database import Database
from ..jobs.fast_path import FastPath
from ..store.config import Config
from ..store.files import write_atomically
from ..values.model_spec import MINI, SDXL_TEXT_WIDTH, ModelSpec, find_model
from ..values.text import duration

_PACKAGES = ("diffusers", "transformers", "peft", "huggingface_hub", "gradio")
Line = tuple[str, str]
PROBLEM = "Problem"


def doctor(options: Namespace) -> None:
    """Each line is printed as soon as it is known, so that a crash still leaves a report."""
    problems = 0
    for label, text in _report(options):
        print(f"{label + ':':13}{text}", flush=True)
        problems += label == PROBLEM
    print(f"Problems found: {problems}." if problems else "No problem was found.")


def _report(options: Namespace) -> Iterator[Line]:
    config, found = Config.from_environment(), survey(options.device)
    spec, device = find_model(options.model or found.model), found.devices[0]
    yield "System", f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores"
    yield "Packages", ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    yield "torch", f"{torch.__version__}, CUDA {torch.version.cuda or 'none'} {' '.join(torch.cuda.get_arch_list())}"
    yield "Driver", driver_version() or "none of NVIDIA's"
    yield "Devices", ", ".join(map(device_name, found.devices))
    yield from ((PROBLEM, problem) for problem in found.problems)
    yield "Model", spec.model.name
    yield from _cached(config, spec)
    yield from _storage(config)
    plan = choose_plan(torch.device(device), fast=config.fast)
    yield (
        "Memory plan",
        ", ".join(
            f"{name.replace('_', ' ')} {'on' if on else 'off'}"
            for name, on in vars(plan).items()
            if isinstance(on, bool)
        ),
    )
    try:
        yield from _speed(config, _stand_in(spec, device, plan), FastPath(config, device))
    except RuntimeError as error:
        cure = "Close other programs that use the card." if is_out_of_memory(error) else "Please report this."
        yield PROBLEM, f"The trial failed: {one_line(error)} {cure}"


def _cached(config: Config, spec: ModelSpec) -> Iterator[Line]:
    for source in (
        spec.source,
        *(auxiliary.source for auxiliary in spec.profile.auxiliary_models.values()),
        config.scorer,
    ):
        if not os.path.exists(source):
            size = cached_bytes(source)
            yield "Cached", f"{source}: {f'{size / 1e9:.1f} GB' if size else 'nothing; it is downloaded on first use'}"


def _storage(config: Config) -> Iterator[Line]:
    try:
        write_atomically(probe := config.home / ".doctor", b"")
        probe.unlink()
        Database(config)
    except (OSError, InputError) as error:
        yield PROBLEM, f"{one_line(error)} Set BLORA_HOME to a folder that you may write to."
        return
    free = shutil.disk_usage(config.home).free / GIB
    yield "Library", f"{free:.0f} GB free"
    if free < 2:
        yield PROBLEM, "The library's disk is nearly full. Free some space, or set BLORA_HOME to another disk."


def _stand_in(spec: ModelSpec, device: str, plan: MemoryPlan) -> Model:
    """SDXL's architecture with random weights takes as long as the real ones, but on a CPU that is too long."""
    if spec.text_width == SDXL_TEXT_WIDTH and device != "cpu":
        return Model(random_sdxl(device, torch.float16), torch.device(device), plan)
    model = load_model(spec if spec.text_width != SDXL_TEXT_WIDTH else find_model(MINI), device)
    model.follow(plan)
    return model


def _speed(config: Config, model: Model, fast_path: FastPath) -> Iterator[Line]:
    plan, earlier = model.plan, fast_path.failure()
    model.follow(replace(plan, graphs=False))
    plain = checkup(model)
    yield "Plain path", _described(model, plain)
    if not plan.graphs:
        yield (
            "Fast path",
            "not tried: " + ("it needs CUDA and 14 GB free" if config.fast else "BLORA_FAST turns it off"),
        )
        return
    if earlier:
        yield "Fast path", f"it was off, because {earlier}. Trying it again."
    model.follow(plan)
    try:
        with fast_path.watched():
            fast = checkup(model)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        model.graphs.failure = one_line(error)
    else:
        if not (model.graphs.enabled or model.graphs.failure):
            yield PROBLEM, "The fast path did not fit the card just now. Close other programs that use the card."
            return
        gap = float((fast.latents - plain.latents).norm() / plain.latents.norm())
        if model.graphs.enabled and gap <= TOLERANCE:
            fast_path.allow()
            yield "Fast path", f"{_described(model, fast)}. It differs from the plain one by {gap:.2%}"
            return
    cause = model.graphs.failure or "its results differ"
    fast_path.forbid(cause)
    yield PROBLEM, f"The fast path is off: {cause}. The studio works without it. A newer driver or torch may mend it."


def _described(model: Model, timing: Timing) -> str:
    training, sampling = model.profile.training, model.profile.sampling
    learning, drawing = timing.training_step * training.steps, timing.sampling_step * sampling.steps
    steps = (
        f"{timing.training_step * 1000:.0f} ms a training step and {timing.sampling_step * 1000:.0f} ms a drawing step"
    )
    return (
        f"{steps} at {model.profile.side} px: {duration(learning)} to learn a picture, {duration(drawing)} to draw one"
    )
