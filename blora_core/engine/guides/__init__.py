"""What steers one picture besides its adapters. The one sampling loop calls each guide at three points."""

from typing import Any, NamedTuple

from torch import Tensor

from ..conditioning import Conditioning
from ..denoiser import Denoiser


class Start(NamedTuple):
    scheduler: Any
    noise: Tensor  # Unit normal.
    latents: Tensor
    first: int = 0  # The index of the first step that is taken.


class Guide:
    merges = True  # False for one that applies the adapters itself, instead of having them added into the weights.

    def begin(self, start: Start) -> Start:
        return start

    def steer(self, conditioning: Conditioning, denoiser: Denoiser) -> Conditioning:
        return conditioning

    def after_step(self, start: Start, index: int, latents: Tensor) -> Tensor:
        return latents
