"""The one change made to the UNet: a mix in its weights, which leaves it bit-identical afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Term(NamedTuple):
    """One adapter's share of one matrix: `weight * up @ down`."""

    weight: float
    down: Tensor
    up: Tensor


@contextmanager
def merged(terms: Mapping[nn.Linear, Sequence[Term]], store: torch.device) -> Iterator[None]:
    """Add the terms into the weights in place, so that sampling costs what the base model does."""
    # Restored from copies kept on `store`: subtracting in float16 would leave residue.
    pristine = {layer: layer.weight.to(store, copy=True) for layer in terms}
    try:
        for layer, shares in terms.items():
            total = layer.weight.float()
            for weight, down, up in shares:
                total.addmm_(up.to(total.device), down.to(total.device), alpha=weight)
            layer.weight.copy_(total)
        yield
    finally:
        for layer, original in pristine.items():
            layer.weight.copy_(original)
