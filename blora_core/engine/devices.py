"""How to fit SDXL into a device."""

import math
from dataclasses import dataclass, field, replace

import torch

GIB = 2**30
# The free GiB that it takes to keep everything on the card, to record graphs, to keep all activations, and to run.
RESIDENT, GRAPHS, ROOMY, SMALLEST = 18, 14, 11, 7  # `benchmarks/memory.py` counts what must fit.
ROOMY_MAC = 24  # MPS keeps every attention matrix for the backward pass: a training takes 17 GiB.


@dataclass(frozen=True)
class MemoryPlan:
    """What to trade for memory. Only `tight` alters results, by decoding in tiles."""

    offload_text_encoders: bool = False  # The text encoders stay in host memory and visit layer by layer.
    offload_controlnet: bool = False  # So does a ControlNet.
    checkpointing: bool = False
    tight: bool = False  # Adapters, spare weights and the VAE's encoder stay on the host; decoding is tiled.
    graphs: bool = False
    free_gib: float = field(default=math.inf, compare=False, repr=False)  # What it was chosen for.

    def smaller(self) -> "MemoryPlan | None":
        """The plan to go on with after running out of memory."""
        if self.graphs:
            return replace(self, graphs=False)
        if not self.offload_controlnet:
            return replace(self, offload_text_encoders=True, offload_controlnet=True)
        return None if self.tight else replace(self, checkpointing=True, tight=True)


def plan_for(free: int, *, fast: bool) -> MemoryPlan:
    """The plan for so many free bytes."""
    return MemoryPlan(
        offload_text_encoders=free < RESIDENT * GIB,
        offload_controlnet=free < GRAPHS * GIB,
        checkpointing=free < ROOMY * GIB,
        tight=free < ROOMY * GIB,
        graphs=fast and free >= GRAPHS * GIB,
        free_gib=free / GIB,
    )


def choose_plan(device: torch.device, *, fast: bool) -> MemoryPlan:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return plan_for(min(free, int(total * torch.cuda.get_per_process_memory_fraction(device))), fast=fast)
    if device.type == "mps":  # Its memory is the host's, so nothing is gained by moving things aside.
        return MemoryPlan(checkpointing=torch.mps.recommended_max_memory() < ROOMY_MAC * GIB)
    return MemoryPlan()


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's own allocator has a type for it: the driver, cuBLAS, cuDNN and MPS say so in words."""
    in_words = any(words in str(error) for words in ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED"))
    return isinstance(error, torch.OutOfMemoryError) or (isinstance(error, RuntimeError) and in_words)
