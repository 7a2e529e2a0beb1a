"""Which devices this machine has, and why a card that it has cannot be used."""

import re
import shlex
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import psutil
import torch

from ..errors import InputError
from ..values.model_spec import MINI, SDXL, Survey
from .devices import GIB, SMALLEST

DRIVERS = {12: 525, 13: 580}  # The least that each major version of CUDA runs on.
TURING, BLACKWELL = 7.5, 10.0  # Compute capabilities: CUDA 13 starts at the first, and 12.6 ends before the second.
OLDEST = 5.0


class Gpu(NamedTuple):
    name: str
    gib: float
    capability: float | None  # A driver before 510 does not say.


def survey(choice: str | None = None) -> Survey:
    """The devices to work on: the one that `--device` names, or else every usable one."""
    if torch.cuda.is_available():
        cards = {f"cuda:{index}": _seen_by_torch(index) for index in range(torch.cuda.device_count())}
        faults = {device: _mismatch(card) for device, card in cards.items()}
        problems = {device: _too_small(card) or faults[device] for device, card in cards.items()}
    else:
        cards, faults = {}, {f"cuda:{index}": _unseen(card) for index, card in enumerate(_seen_by_the_driver())}
        problems = faults
    other = "mps" if torch.backends.mps.is_available() else "cpu"
    devices = [device for device in cards if not problems[device]] or [other]
    if choice:
        best_card = devices[0] if devices[0] in cards else "cuda:0"
        name = best_card if choice == "cuda" else choice
        offered = dict.fromkeys([*(device for device in cards if not faults[device]), other, "cpu"])
        if name not in offered:
            absent = f"The device {choice} is not available. This machine has: {', '.join(offered)}."
            raise InputError(faults.get(name) or absent)
        devices, problems = [name], {name: problems.get(name, "")}
    large_mac = devices == ["mps"] and psutil.virtual_memory().total >= 24 * GIB
    good_card = devices[0] in cards and not problems[devices[0]]
    said = dict.fromkeys(filter(None, problems.values()))
    return Survey(devices=tuple(devices), model=SDXL if good_card or large_mac else MINI, problems=tuple(said))


def find_device(choice: str | None) -> str:
    return survey(choice).devices[0]


def device_name(device: str) -> str:
    return torch.cuda.get_device_name(device) if device.startswith("cuda") else device


def driver_version() -> str:
    return next(iter(_ask_the_driver("driver_version")), "")


def _seen_by_torch(index: int) -> Gpu:
    card = torch.cuda.get_device_properties(index)
    return Gpu(card.name, card.total_memory / GIB, card.major + card.minor / 10)


def _seen_by_the_driver() -> list[Gpu]:
    names, sizes, capabilities = map(_ask_the_driver, ("name", "memory.total", "compute_cap"))
    return [
        Gpu(name, (_number(size) or SMALLEST * 1024) / 1024, _number(capability))
        for name, size, capability in zip(names, sizes, capabilities or [""] * len(names), strict=False)
    ]


@cache
def _ask_the_driver(fact: str) -> list[str]:
    """A line for each card. There is none where NVIDIA's driver is not installed."""
    command = ["nvidia-smi", f"--query-gpu={fact}", "--format=csv,noheader,nounits"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []


def _number(text: str) -> float | None:
    return float(found[0]) if (found := re.match(r"\d+(\.\d+)?", text)) else None


def _too_small(card: Gpu) -> str:
    if card.gib >= SMALLEST:
        return ""
    return f"The {card.name} is not used for SDXL: it has {card.gib:.0f} GB of memory, and SDXL needs a card with 8."


def _mismatch(card: Gpu) -> str:
    """torch says that it has CUDA even where it has no kernels for the card."""
    built = [int(found[1]) / 10 for name in torch.cuda.get_arch_list() if (found := re.fullmatch(r"sm_(\d+)", name))]
    if not (built and card.capability) or min(built) <= card.capability < int(max(built)) + 1:
        return ""
    if card.capability > max(built) >= BLACKWELL:  # It compiles for later cards as it goes.
        return ""
    return f"The {card.name} is not used: this build of torch has no code for it. {_cure(card)}"


def _unseen(card: Gpu) -> str:
    """Why torch does not see a card that the driver does."""
    if problem := _too_small(card):
        return problem
    if not torch.version.cuda:
        return f"The {card.name} is not used: this build of torch has no CUDA. {_cure(card)}"
    needed = DRIVERS.get(int(float(torch.version.cuda)), max(DRIVERS.values()))
    if (_number(driver_version()) or 0) < needed:
        return f"The {card.name} is not used: its driver is {driver_version()}, and torch needs {needed}. {_cure(card)}"
    return f"The {card.name} is not used: torch cannot reach it. Check CUDA_VISIBLE_DEVICES, or restart the computer."


def _cure(card: Gpu) -> str:
    capability, driver = card.capability or TURING, _number(driver_version()) or 0
    if capability < OLDEST:
        return "It is too old for any build that the studio runs on."
    modern = capability >= BLACKWELL or (capability >= TURING and not DRIVERS[12] <= driver < DRIVERS[13])
    major, build = (13, "cu130") if modern else (12, "cu126")
    steps = [f"update NVIDIA's driver to {DRIVERS[major]} or later"] if driver < DRIVERS[major] else []
    if not steps or not (torch.version.cuda or "").startswith(str(major)):
        steps.append(_installing(build))
    return f"To use it, {', then '.join(steps)}"


def _installing(build: str) -> str:
    """How to get another build of this same torch. Named in full, it makes pip replace only what does not suit it."""
    release = torch.__version__.partition("+")[0]
    arguments = f"-m pip install torch=={release}+{build} --index-url https://download.pytorch.org/whl/{build}"
    if sys.platform == "win32":  # Windows cannot replace a library that is loaded.
        python = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", sys.executable)  # PowerShell's single quotes, doubled.
        return f"close the studio and run this in PowerShell: & '{python}' {arguments}"
    return f"run this and start the studio again: {shlex.quote(sys.executable)} {arguments}"


if __name__ == "__main__":  # How the server, which never imports torch, learns what to start.
    print(survey(*sys.argv[1:]).model_dump_json())
