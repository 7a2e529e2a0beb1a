"""ConsisLoRA (Chen et al., 2025): B-LoRA's blocks, fitted to the clean picture instead of the noise."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ...values.adapter import Pair
from ...values.blocks import CONTENT, STYLE, block_of
from ...values.training import Training
from ..conditioning import LowRank
from ..model import Model
from .b_lora import BLora, Factors, RandomDraw

NOISE_OFFSET = 0.03


class ConsisLora(BLora):
    """The first phase, for every picture: the usual loss for a while, and then its own at half the rate."""

    clip = math.inf  # The authors' limit has no effect, and a working one would undo their loss.

    def draw(self, step: int, picture: int, shape: Sequence[int]) -> RandomDraw:
        once = torch.randn(1, *shape[1:], generator=self.generator("posterior", picture))
        return super().draw(step, picture, shape)._replace(posterior_noise=once.expand(*shape))

    def rate(self, step: int) -> float:
        return self.training.lr if step < self.training.noise_steps else self.training.lr / 2

    def loss_weight(self, step: int, timesteps: Tensor) -> Tensor:
        """The error of the clean latents is that of the prediction, times this."""
        if step < self.training.noise_steps:
            return super().loss_weight(step, timesteps)
        alpha_bar: Tensor = self.model.noising.alphas_cumprod.cpu()[timesteps]
        return 1 - alpha_bar if self.model.predicts_velocity else (1 - alpha_bar) / alpha_bar


class ConsisLoraStyle(ConsisLora):
    """The second, for a style: a new W5, beside the first phase's W4."""

    def __init__(self, model: Model, training: Training, parents: Sequence[Mapping[str, Pair]]) -> None:
        super().__init__(model, training, parents)
        self.frozen = [self.placed({name: pair for name, pair in parents[0].items() if block_of(name) == CONTENT})]

    def trains(self, layer: str) -> bool:
        return block_of(layer) == STYLE

    def factors(self, weights: Tensor, frozen: Sequence[Factors]) -> Factors:
        content = {name: LowRank(down.to(weights), up.to(weights)) for name, (down, up) in frozen[0].items()}
        return content | super().factors(weights, frozen)

    def draw(self, step: int, picture: int, shape: Sequence[int]) -> RandomDraw:
        draw = super().draw(step, picture, shape)
        offset = torch.randn(*shape[:2], 1, 1, generator=self.generator("offset", step))
        return draw._replace(noise=draw.noise + NOISE_OFFSET * offset)

    def rate(self, step: int) -> float:
        return self.training.lr
