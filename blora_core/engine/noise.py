"""A picture's starting noise. It is drawn on the CPU, so that a seed means the same on every device."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

TURN = 0.3  # Radians, of a variation.


def seeded(shape: Sequence[int], seed: int) -> Tensor:
    return torch.randn(*shape, generator=torch.Generator("cpu").manual_seed(seed))


def varied(noise: Tensor, variations: Sequence[int]) -> Tensor:
    """Turned a little towards each variation's own noise, which leaves it unit normal."""
    for seed in variations:
        own = seeded(noise.shape, seed ^ 0x5EED5EED)  # Not that of the picture's own seed.
        noise = math.cos(TURN) * noise + math.sin(TURN) * own
    return noise
