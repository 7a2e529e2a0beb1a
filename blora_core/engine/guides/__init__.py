"""What steers one picture besides its adapters. The one sampling loop calls each guide at three points."""

from typing import Any, NamedTuple

from torch import Tensor

from ..conditioning import Conditioning


class Start(NamedTuple):
    scheduler: Any
    noise: Tensor  # Unit normal.
    latents: Tensor
    first: int = 0  # The index of the first step that is taken.


class Guide:
    def begin(self, start: Start) -> Start:
        return start

    def steer(self, conditioning: Conditioning) -> Conditioning:
        return conditioning

    def after_step(self, start: Start, index: int, latents: Tensor) -> Tensor:
        return latents
