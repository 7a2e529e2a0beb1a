"""StyleDrop (Sohn et al., 2023) as Hertz et al. ran it on SDXL: a low-rank layer after every feed-forward."""

from collections.abc import Sequence

from torch import Tensor

from ..conditioning import LowRank
from .b_lora import BLora, Factors


class StyleDrop(BLora):
    """It reads the feed-forward's output before the bias is added, which makes it a plain LoRA on that last layer."""

    def trains(self, layer: str) -> bool:
        return layer.endswith(".ff.net.2")

    def factors(self, weights: Tensor, frozen: Sequence[Factors]) -> Factors:
        own = super().factors(weights, frozen).items()
        return {name: LowRank(down @ self.layers[name].weight.to(down), up) for name, (down, up) in own}

    def _widths(self) -> list[tuple[int, int]]:
        return [(layer.out_features, layer.out_features) for layer in self.layers.values()]
