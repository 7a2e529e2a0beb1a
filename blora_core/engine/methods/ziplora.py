"""ZipLoRA (Shah et al., 2024): learn how much each input feature takes of a content's LoRA and of a style's."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from ...values.adapter import Pair
from ...values.training import Training
from ..conditioning import LowRank
from ..model import Model
from .b_lora import BLora, Example, Factors, RandomDraw

OVERLAP = 0.01


class ZipLora(BLora):
    """The weights are the mergers, (content's, style's) for each layer."""

    def __init__(self, model: Model, training: Training, parents: Sequence[Mapping[str, Pair]]) -> None:
        super().__init__(model, training, parents)
        self.frozen = list(map(self.placed, parents))

    def seen_together(
        self, pictures: Sequence[Image.Image], prompts: Sequence[str]
    ) -> list[list[tuple[Image.Image, str]]]:
        """As squares, since the two share their noise."""
        squares = [ImageOps.fit(picture, (self.model.profile.side,) * 2) for picture in pictures]
        return [list(zip(squares, prompts, strict=True))]

    def initial_weights(self) -> Tensor:
        return torch.ones(2 * sum(layer.in_features for layer in self.layers.values()))

    def mergers(self, weights: Tensor) -> dict[str, Tensor]:
        """Each is (2, in)."""
        parts = weights.split([2 * layer.in_features for layer in self.layers.values()])
        return {name: part.view(2, -1) for name, part in zip(self.layers, parts, strict=True)}

    def factors(self, weights: Tensor, frozen: Sequence[Factors]) -> Factors:
        """Both LoRAs side by side, each `down` scaled by its merger."""
        merged = {}
        for name, mergers in self.mergers(weights).items():
            downs = [
                parent[name].down.to(mergers.device) * merger for parent, merger in zip(frozen, mergers, strict=True)
            ]
            merged[name] = LowRank(
                torch.cat(downs), torch.cat([parent[name].up for parent in frozen], 1).to(mergers.device)
            )
        return merged

    def draw(self, step: int, picture: int, shape: Sequence[int]) -> RandomDraw:
        draw = super().draw(step, picture, shape)
        return draw._replace(noise=draw.noise[:1].expand(*shape), timesteps=draw.timesteps[:1].expand(2))

    def losses(self, weights: Tensor, frozen: Sequence[Factors], example: Example) -> Iterator[Tensor]:
        """On each picture, the merge should predict what that picture's own LoRA does."""
        for conditioning, noisy, own in zip(example.conditionings, example.noisy.split(1), frozen, strict=True):
            alone, merged = (
                self.model.denoiser.predict(
                    conditioning._replace(factors=self._cast(factors)), noisy, example.timesteps[:1]
                )
                for factors in (own, self.factors(weights, frozen))
            )
            yield F.mse_loss(merged, alone)
        yield (
            OVERLAP
            * torch.stack([(mergers[0] * mergers[1]).abs().mean() for mergers in self.mergers(weights).values()]).sum()
        )

    def _cast(self, factors: Factors) -> Factors:
        """Only now, since 16 bits cannot hold a merger's small steps away from 1."""
        return {name: LowRank(*(part.to(self.model.dtype) for part in pair)) for name, pair in factors.items()}
