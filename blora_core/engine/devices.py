"""How to fit SDXL into a device."""

import math
from dataclasses import dataclass, field, replace

import torch

GIB = 2**30
# The free GiB that it takes to keep everything on the card, to record graphs, to keep all activations, and to run.
RESIDENT, GRAPHS, ROOMY, SMALLEST = 18, 14, 11, 7  # `benchmarks/memory.py` counts what must fit.
WHOLE = 26  # To keep all activations of a training of the whole UNet, and its graphs besides.
ROOMY_MAC, WHOLE_MAC = 24, 32  # MPS also keeps every attention matrix for the backward pass.
HEADROOM = 0.5  # GiB of a card for what torch does not count: kernels, the libraries' handles and graphs' own data.


@dataclass(frozen=True)
class MemoryPlan:
    """What to trade for memory. Only `tight` alters results, by decoding in tiles."""

    offload_text_encoders: bool = False  # The text encoders stay in host memory and visit layer by layer.
    offload_controlnet: bool = False  # So does a ControlNet.
    checkpointing_whole: bool = False  # For the methods that train all of the UNet.
    checkpointing: bool = False  # For all methods.
    tight: bool = False  # Adapters, spare weights and the VAE's encoder stay on the host; decoding is tiled.
    graphs: bool = False
    free_gib: float = field(default=math.inf, compare=False, repr=False)  # What it was chosen for.

    @property
    def headroom(self) -> float:
        """The GiB of a card that torch must leave. The smallest plan has none to step down to, so it may use all."""
        return 0 if self.tight else HEADROOM

    @property
    def takes_turns(self) -> bool:
        """Whether the card lacks the room for a training's graphs beside what drawing takes."""
        return self.graphs and self.offload_text_encoders

    def smaller(self) -> "MemoryPlan | None":
        """The plan to go on with after running out of memory."""
        if self.graphs:
            return replace(self, graphs=False)
        if not self.offload_controlnet:
            return replace(self, offload_text_encoders=True, offload_controlnet=True, checkpointing_whole=True)
        return None if self.tight else replace(self, checkpointing=True, tight=True)


def plan_for(free: int, *, fast: bool) -> MemoryPlan:
    """The plan for so many free bytes."""
    return MemoryPlan(
        offload_text_encoders=free < RESIDENT * GIB,
        offload_controlnet=free < GRAPHS * GIB,
        checkpointing_whole=free < (WHOLE if fast else RESIDENT) * GIB,
        checkpointing=free < ROOMY * GIB,
        tight=free < ROOMY * GIB,
        graphs=fast and free >= GRAPHS * GIB,
        free_gib=free / GIB,
    )


def mac_plan_for(allowed: int) -> MemoryPlan:
    """The plan for a Mac that lends its GPU so many bytes. They are the host's, so moving things aside gains none."""
    return MemoryPlan(checkpointing_whole=allowed < WHOLE_MAC * GIB, checkpointing=allowed < ROOMY_MAC * GIB)


def choose_plan(device: torch.device, *, fast: bool) -> MemoryPlan:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return plan_for(min(free, int(total * torch.cuda.get_per_process_memory_fraction(device))), fast=fast)
    if device.type == "mps":
        return mac_plan_for(torch.mps.recommended_max_memory())
    return MemoryPlan()


class MemoryCap:
    """Makes torch run out of memory when a card is full. NVIDIA's Windows driver would go on, slowly, in the host's."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._most = torch.cuda.get_per_process_memory_fraction(device) if device.type == "cuda" else 1.0

    def fit(self, plan: MemoryPlan) -> None:
        """Hold torch to what other programs leave just now, and to any cap that it had before."""
        if self._device.type == "cuda":
            free, total = torch.cuda.mem_get_info(self._device)
            allowed = torch.cuda.memory_reserved(self._device) + free - plan.headroom * GIB
            torch.cuda.set_per_process_memory_fraction(min(max(allowed / total, 0.0), self._most), self._device)


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's own allocator has a type for it: the driver, cuBLAS, cuDNN and MPS say so in words."""
    in_words = any(words in str(error) for words in ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED"))
    return isinstance(error, torch.OutOfMemoryError) or (isinstance(error, RuntimeError) and in_words)
