"""Which devices this machine has, and how to fit SDXL into one."""

import sys
from dataclasses import dataclass

import psutil
import torch

from ..errors import InputError
from ..values.model_spec import MINI, SDXL

GIB = 2**30
# The free GiB that it takes to keep everything on the card, to record graphs, and to keep all activations.
RESIDENT, GRAPHS, ROOMY = 18, 14, 11  # `benchmarks/memory.py` counts what must fit.


def local_devices() -> list[str]:
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps" if torch.backends.mps.is_available() else "cpu"]


def find_device(choice: str | None) -> str:
    """The full name of the device that `--device` means."""
    devices = local_devices()
    name = "cuda:0" if choice == "cuda" else choice or devices[0]
    offered = dict.fromkeys([*devices, "cpu"])
    if name not in offered:
        raise InputError(f"The device {choice} is not available. This machine has: {', '.join(offered)}.")
    return name


def default_model(device: str) -> str:
    large_mac = device == "mps" and psutil.virtual_memory().total >= 24 * GIB
    return SDXL if device.startswith("cuda") or large_mac else MINI


def device_name(device: str) -> str:
    return torch.cuda.get_device_name(device) if device.startswith("cuda") else device


@dataclass(frozen=True)
class MemoryPlan:
    """What to trade for memory. Only `tight` alters results, by decoding in tiles."""

    text_aside: bool = False  # The text encoders stay in host memory and visit layer by layer.
    checkpointing: bool = False
    tight: bool = False  # Adapters, spare weights and the VAE's encoder stay on the host; decoding is tiled.
    graphs: bool = False


def plan_for(free: int, *, fast: bool) -> MemoryPlan:
    """The plan for so many free bytes."""
    return MemoryPlan(
        text_aside=free < RESIDENT * GIB,
        checkpointing=free < ROOMY * GIB,
        tight=free < ROOMY * GIB,
        graphs=fast and free >= GRAPHS * GIB,
    )


def choose_plan(device: torch.device, *, fast: bool) -> MemoryPlan:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return plan_for(min(free, int(total * torch.cuda.get_per_process_memory_fraction(device))), fast=fast)
    if device.type == "mps":  # Its memory is the host's, so nothing is gained by moving things aside.
        return MemoryPlan(checkpointing=torch.mps.recommended_max_memory() < 20 * GIB)
    return MemoryPlan()


if __name__ == "__main__":  # How the server, which never imports torch, learns what to start.
    found = list(map(find_device, sys.argv[1:])) or local_devices()
    print(default_model(found[0]), *found)
