"""B-LoRA (Frenkel et al., 2024): fit low-rank changes of a few blocks' attention to one subject."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from ...values.adapter import Pair
from ...values.blocks import block_of
from ...values.training import Training
from ..conditioning import Conditioning, LowRank
from ..model import Model

Factors = dict[str, LowRank]


class RandomDraw(NamedTuple):
    """All that is random in a step."""

    picture: int
    posterior_noise: Tensor
    noise: Tensor
    timesteps: Tensor


class Example(NamedTuple):
    """A draw, taken as far as it goes without the adapter."""

    conditionings: Sequence[Conditioning]  # One for each picture that a step sees.
    target: Tensor
    noisy: Tensor
    timesteps: Tensor
    loss_weight: Tensor  # Of each row's loss.
    features: Sequence[Tensor]  # What the way up takes, where the way down was run ahead. Otherwise empty.


class BLora:
    """All trained values are views of one vector, so that casting, clipping and AdamW are one operation each."""

    clip = 1.0  # The largest norm of a gradient.

    def __init__(self, model: Model, training: Training, parents: Sequence[Mapping[str, Pair]]) -> None:
        self.model, self.training = model, training
        self.layers: dict[str, nn.Linear] = {name: layer for name, layer in model.targets.items() if self.trains(name)}
        self.frozen: list[Factors] = []  # What it takes from its parents, on the device.

    def trains(self, layer: str) -> bool:
        return block_of(layer) in self.training.blocks

    def seen_together(
        self, pictures: Sequence[Image.Image], prompts: Sequence[str]
    ) -> list[list[tuple[Image.Image, str]]]:
        """What a step can be of."""
        return [[pair] for pair in zip(pictures, prompts, strict=True)]

    def initial_weights(self) -> Tensor:
        weights = torch.zeros(self.training.rank * sum(map(sum, self._widths())))
        generator = self.generator("start", 0)
        for down, _ in self._views(weights).values():
            down.normal_(std=1 / self.training.rank, generator=generator)
        return weights

    def factors(self, weights: Tensor, frozen: Sequence[Factors]) -> Factors:
        """The adapter that these values make."""
        return self._views(weights)

    def draw(self, step: int, picture: int, shape: Sequence[int]) -> RandomDraw:
        generator = self.generator("step", step)
        posterior_noise, noise = (torch.randn(*shape, generator=generator) for _ in range(2))
        timesteps = torch.randint(len(self.model.noising), (shape[0],), generator=generator)
        return RandomDraw(picture, posterior_noise, noise, timesteps)

    def rate(self, step: int) -> float:
        return self.training.lr

    def loss_weight(self, step: int, timesteps: Tensor) -> Tensor:
        return torch.ones(len(timesteps))

    def losses(self, weights: Tensor, frozen: Sequence[Factors], example: Example) -> Iterator[Tensor]:
        """The terms of a step's loss. Each one's backward pass is done before the next is asked for."""
        denoiser, factors = self.model.denoiser, self.factors(weights.to(self.model.dtype), frozen)
        conditioning = example.conditionings[0]._replace(factors=factors)
        features = example.features or denoiser.descend(conditioning, example.noisy, example.timesteps)
        errors = F.mse_loss(denoiser.ascend(conditioning, *features), example.target, reduction="none")
        yield (errors * example.loss_weight.view(-1, 1, 1, 1)).mean()

    def generator(self, purpose: str, index: int) -> torch.Generator:
        """A function of the seed and its arguments alone, so that resuming needs no random state."""
        (seed,) = np.random.SeedSequence([self.training.seed, index, *purpose.encode()]).generate_state(1)
        return torch.Generator().manual_seed(int(seed))

    def placed(self, pairs: Mapping[str, Pair]) -> Factors:
        return {
            name: LowRank(*(torch.from_numpy(part).to(self.model.device) for part in pair))
            for name, pair in pairs.items()
        }

    def _widths(self) -> list[tuple[int, int]]:
        return [(layer.in_features, layer.out_features) for layer in self.layers.values()]

    def _views(self, weights: Tensor) -> Factors:
        rank = self.training.rank
        parts = weights.split([rank * width for widths in self._widths() for width in widths])
        pairs = zip(self.layers, parts[::2], parts[1::2], strict=True)
        return {name: LowRank(down.view(rank, -1), up.view(-1, rank)) for name, down, up in pairs}
