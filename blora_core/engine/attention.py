"""The one processor that every attention runs through. Tokens of all rows lie end to end, as (rows * n, width)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..values.blocks import Block, block_of
from .conditioning import Conditioning, LowRank

_QKV = ("to_q", "to_k", "to_v")


class Processor:
    """Made once for a transformer layer. What differs from pass to pass comes in with the conditioning."""

    def __init__(self, name: str, layer: Any, offset: int) -> None:
        """`offset` is the summed width of the keys and values of the layers before it."""
        self.name, self.layer, self.offset = name, layer, offset
        self.width: int = layer.attn2.to_k.out_features
        self.block = list(Block).index(block_of(f"{name}.attn2.to_k") or Block.W0)
        self.qkv = _fuse([getattr(layer.attn1, name) for name in _QKV])

    def keys_values(self, states: Tensor) -> list[Tensor]:
        return [self.layer.attn2.to_k(states[self.block]), self.layer.attn2.to_v(states[self.block])]

    def self_attention(self, hidden: Tensor, rows: int, conditioning: Conditioning) -> Tensor:
        attended = self._attend(rows, *self._queries_keys_values(self.layer.norm1(hidden), conditioning))
        return hidden + self._project("attn1.to_out.0", attended, conditioning)

    def cross_attention(self, hidden: Tensor, rows: int, conditioning: Conditioning) -> Tensor:
        blank = conditioning.blank_rows
        start = len(hidden) // rows * blank
        queries = self._project("attn2.to_q", self.layer.norm2(hidden[start:] if blank else hidden), conditioning)
        attended = self._attend(len(conditioning.pooled) - blank, queries, *self._text(conditioning))
        if not blank:
            return hidden + self._project("attn2.to_out.0", attended, conditioning)
        out = self.layer.attn2.to_out[0]
        hidden = hidden.add(out.bias)  # Without text all values are zero, so that is all that such a row gets.
        hidden[start:].addmm_(attended, out.weight.T)
        return hidden

    def _queries_keys_values(self, hidden: Tensor, conditioning: Conditioning) -> tuple[Tensor, ...]:
        """As one product, and so are their three `down` factors."""
        pairs = [pair for name in _QKV if (pair := conditioning.factors.get(f"{self.name}.attn1.{name}"))]
        if self.qkv is None:
            return tuple(self._project(f"attn1.{name}", hidden, conditioning) for name in _QKV)
        projected = F.linear(hidden, self.qkv).unflatten(1, (3, -1))  # (n, 3, width)
        if pairs:
            down, up = map(torch.cat, zip(*pairs, strict=True))
            low = F.linear(hidden, down).unflatten(1, (3, -1)).transpose(0, 1)  # (3, n, rank)
            projected = projected.transpose(0, 1).baddbmm(low, up.unflatten(0, (3, -1)).mT).transpose(0, 1)
        return tuple(projected.unbind(1))

    def _text(self, conditioning: Conditioning) -> list[Tensor]:
        states = conditioning.states[self.block, conditioning.blank_rows :].flatten(0, 1)
        own = conditioning.keys_values.narrow(0, self.offset * len(states), 2 * self.width * len(states))
        return [
            _adapted(known, states, conditioning.factors.get(f"{self.name}.attn2.{name}"))
            for name, known in zip(_QKV[1:], own.view(2, -1, self.width), strict=True)
        ]

    def _project(self, name: str, hidden: Tensor, conditioning: Conditioning) -> Tensor:
        linear, pair = self.layer.get_submodule(name), conditioning.factors.get(f"{self.name}.{name}")
        output: Tensor = _adapted_linear(hidden, linear.weight, linear.bias, *pair) if pair else linear(hidden)
        return output

    def _attend(self, rows: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Where one row of keys serves a batch, the batch's queries count as one long row."""
        heads = self.layer.attn1.heads
        shape = (rows, -1, heads, self.width // heads)
        queries, keys, values = (part.view(shape).transpose(1, 2) for part in (queries, keys, values))
        return F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).reshape(-1, self.width)


def _fuse(layers: list[Any]) -> Tensor | None:
    """One matrix of which the layers' weights become views, so that a mix reaches it. None for PEFT's layers."""
    if not all(isinstance(layer, nn.Linear) for layer in layers):
        return None
    fused = torch.cat([layer.weight for layer in layers])
    for layer, part in zip(layers, fused.chunk(3), strict=True):
        layer.weight.data = part
    return fused


class _AdaptedLinear(torch.autograd.Function):
    """A frozen layer with factors beside it. Both ways, their share is added by the product that makes it."""

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
        low = F.linear(hidden, down)
        context.save_for_backward(hidden, weight, down, up, low)
        return F.linear(hidden, weight, bias).addmm_(low, up.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, down, up, low = context.saved_tensors
        of_low = gradient @ up
        return (gradient @ weight).addmm_(of_low, down), None, None, of_low.T @ hidden, gradient.T @ low


_adapted_linear: Callable[..., Tensor] = _AdaptedLinear.apply


def _adapted(output: Tensor, hidden: Tensor, pair: LowRank | None) -> Tensor:
    return output.addmm(F.linear(hidden, pair.down), pair.up.T) if pair else output
