"""The one processor that every attention runs through. Tokens of all rows lie end to end, as (rows * n, width)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..values.blocks import Block, block_of
from .conditioning import Conditioning, LowRank, Sharing

_QKV = ("to_q", "to_k", "to_v")


class Processor:
    """Made once for a transformer layer. What differs from pass to pass comes in with the conditioning."""

    def __init__(self, name: str, layer: Any, offset: int, *, fuse: bool) -> None:
        """`offset` is the summed width of the keys and values of the layers before it."""
        self.name, self.layer, self.offset = name, layer, offset
        self.width: int = layer.attn2.to_k.out_features
        self.block = list(Block).index(block_of(f"{name}.attn2.to_k") or Block.W0)
        self.qkv = _fuse([getattr(layer.attn1, name) for name in _QKV]) if fuse else None

    def keys_values(self, states: Tensor) -> list[Tensor]:
        return [self.layer.attn2.to_k(states[self.block]), self.layer.attn2.to_v(states[self.block])]

    def self_attention(self, hidden: Tensor, rows: int, conditioning: Conditioning) -> Tensor:
        parts = self._queries_keys_values(self.layer.norm1(hidden), conditioning)
        attended = self._attend(rows, parts, conditioning.sharing)
        return hidden + self._project("attn1.to_out.0", attended, conditioning)

    def feed_forward(self, hidden: Tensor, conditioning: Conditioning) -> Tensor:
        values, gates = self._project("ff.net.0.proj", self.layer.norm3(hidden), conditioning).chunk(2, 1)
        return hidden + self._project("ff.net.2", values * F.gelu(gates), conditioning)

    def cross_attention(self, hidden: Tensor, rows: int, conditioning: Conditioning) -> Tensor:
        blank = conditioning.blank_rows
        start = len(hidden) // rows * blank
        queries = self._project("attn2.to_q", self.layer.norm2(hidden[start:] if blank else hidden), conditioning)
        attended = self._attend(len(conditioning.pooled) - blank, [queries, *self._text(conditioning)])
        if conditioning.reference and (pictures := conditioning.reference.keys_values.get(self.name)) is not None:
            attended = attended.addcmul(self._attend(rows, [queries, *pictures]), conditioning.reference.scale)
        if not blank:
            return hidden + self._project("attn2.to_out.0", attended, conditioning)
        out = self.layer.attn2.to_out[0]
        hidden = hidden.add(out.bias)  # Without text all values are zero, so that is all that such a row gets.
        hidden[start:].addmm_(attended, out.weight.T)
        return hidden

    def _queries_keys_values(self, hidden: Tensor, conditioning: Conditioning) -> tuple[Tensor, ...]:
        """As one product, and so are their three `down` factors."""
        pairs = [pair for name in _QKV if (pair := conditioning.factors.get(f"{self.name}.attn1.{name}"))]
        if self.qkv is None or conditioning.adapted_rows is not None:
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
            _adapted(known, states, conditioning.factors.get(f"{self.name}.attn2.{name}"), conditioning.adapted_rows)
            for name, known in zip(_QKV[1:], own.view(2, -1, self.width), strict=True)
        ]

    def _project(self, name: str, hidden: Tensor, conditioning: Conditioning) -> Tensor:
        return project(f"{self.name}.{name}", self.layer.get_submodule(name), hidden, conditioning)

    def _attend(self, rows: int, parts: Sequence[Tensor], sharing: Sharing | None = None) -> Tensor:
        """Of queries, keys and values. Where one row of keys serves a batch, its queries count as one long row."""
        heads = self.layer.attn1.heads
        queries, keys, values = (part.view(rows, -1, heads, self.width // heads).transpose(1, 2) for part in parts)
        attend = sharing.attend if sharing else F.scaled_dot_product_attention
        return attend(queries, keys, values).transpose(1, 2).reshape(-1, self.width)


def project(name: str, linear: Any, hidden: Tensor, conditioning: Conditioning) -> Tensor:
    """A linear layer, with any factors that the conditioning has for it."""
    pair = conditioning.factors.get(name)
    if pair and conditioning.adapted_rows is None:
        return _adapted_linear(hidden, linear.weight, linear.bias, *pair)
    return _adapted(linear(hidden), hidden, pair, conditioning.adapted_rows)


def _fuse(layers: list[Any]) -> Tensor:
    """One matrix of which the layers' weights become views, so that a mix reaches it."""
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


def _adapted(output: Tensor, hidden: Tensor, pair: LowRank | None, rows: Tensor | None) -> Tensor:
    if not pair:
        return output
    low = F.linear(hidden, pair.down)
    if rows is not None:
        low = (low.unflatten(0, (len(rows), -1)) * rows).flatten(0, 1)
    return output.addmm(low, pair.up.T)
