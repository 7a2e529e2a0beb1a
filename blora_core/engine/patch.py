"""Every change made to the UNet. Each is a context manager that leaves it bit-identical."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Term(NamedTuple):
    """One adapter's share of one matrix: `weight * up @ down`."""

    weight: float
    down: Tensor
    up: Tensor


@contextmanager
def precomputed(outputs: Mapping[nn.Linear, Tensor]) -> Iterator[None]:
    """Have each layer give an output that is already known, instead of working it out."""
    try:
        for layer, output in outputs.items():
            vars(layer)["forward"] = partial(_repeat, output)
        yield
    finally:
        for layer in outputs:
            del vars(layer)["forward"]


@contextmanager
def adapted(factors: Mapping[nn.Linear, tuple[Tensor, Tensor]]) -> Iterator[None]:
    """Run each layer's (down, up) beside it, where gradients reach them. This is for training."""
    with ExitStack() as hooks:
        for layer, (down, up) in factors.items():
            hooks.enter_context(layer.register_forward_hook(partial(_add_low_rank, down, up)))
        yield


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


def _repeat(output: Tensor, batch: Tensor) -> Tensor:
    return output.expand(len(batch), -1, -1).contiguous()


def _add_low_rank(down: Tensor, up: Tensor, _: nn.Module, args: tuple[Tensor], output: Tensor) -> Tensor:
    return output + F.linear(F.linear(args[0], down), up)
