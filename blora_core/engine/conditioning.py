"""All that a pass of the UNet is told besides the noisy picture."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from torch import Tensor, nn


class LowRank(NamedTuple):
    """A layer's output changes by `up @ down` of its input."""

    down: Tensor  # (rank, in)
    up: Tensor  # (out, rank)


class Control(NamedTuple):
    net: nn.Module  # A `ControlNetModel`.
    picture: Tensor  # (1, 3, height, width), from 0 to 1
    scale: Tensor


class Reference(NamedTuple):
    """Pictures that some cross-attentions read beside the text."""

    keys_values: Mapping[str, Tensor]  # By transformer layer, each (2, rows * tokens, width).
    scale: Tensor


class Sharing(Protocol):
    """Lets the rows of a batch see each other."""

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor: ...

    def normalise(self, norm: nn.Module, features: Tensor) -> Tensor: ...


class Conditioning(NamedTuple):
    """Nothing else changes a pass, so its tensors are a graph's inputs and the rest is the graph's key.

    One row of text serves a whole batch.
    """

    states: Tensor  # (8 blocks, rows, 77, width)
    keys_values: Tensor  # Those of every cross-attention, flat and end to end, without the blank rows'.
    pooled: Tensor  # (rows, width)
    size: Tensor  # (1, 6)
    blank_rows: int = 0  # How many rows at the start have no text at all.
    factors: Mapping[str, LowRank] = {}  # By layer. They run beside its weights, where gradients reach them.
    adapted_rows: Tensor | None = None  # (rows, 1, 1): 0 for each that the factors leave alone.
    control: Control | None = None
    reference: Reference | None = None
    sharing: Sharing | None = None
    checkpointing: bool = False  # For a training that needs it even where the plan does not.
