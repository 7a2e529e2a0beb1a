"""The paper's eight transformer blocks, W0 to W7, and the matrices that B-LoRA adapts in them."""

import re
from enum import StrEnum


class Block(StrEnum):
    """A group of SDXL's transformers, numbered in the order of the forward pass."""

    W0 = "W0"
    W1 = "W1"
    W2 = "W2"
    W3 = "W3"
    W4 = "W4"
    W5 = "W5"
    W6 = "W6"
    W7 = "W7"

    @property
    def paths(self) -> tuple[str, ...]:
        """Where the block's `Transformer2DModel`s are in the UNet."""
        return _PATHS[self]

    @property
    def ascends(self) -> bool:
        """Whether it lies on the UNet's way up."""
        return self.paths[0].startswith("up_blocks")


CONTENT, STYLE = Block.W4, Block.W5

_PATHS = {
    Block.W0: ("down_blocks.1.attentions.0", "down_blocks.1.attentions.1"),
    Block.W1: ("down_blocks.2.attentions.0",),
    Block.W2: ("down_blocks.2.attentions.1",),
    Block.W3: ("mid_block.attentions.0",),
    Block.W4: ("up_blocks.0.attentions.0",),
    Block.W5: ("up_blocks.0.attentions.1",),
    Block.W6: ("up_blocks.0.attentions.2",),
    Block.W7: ("up_blocks.1.attentions.0", "up_blocks.1.attentions.1", "up_blocks.1.attentions.2"),
}
_BLOCKS = {path: block for block, paths in _PATHS.items() for path in paths}
_TARGET = re.compile(r"(.+)\.transformer_blocks\.\d+\.attn[12]\.(?:to_[qkv]|to_out\.0)")
_LINEAR = re.compile(
    r"(.+?)\.(?:proj_in|proj_out|transformer_blocks\.\d+\.(?:ff\.net\.(?:0\.proj|2)|attn[12]\.to_(?:[qkv]|out\.0)))"
)


def block_around(module: str) -> Block | None:
    """The block of any linear layer in a transformer."""
    linear = _LINEAR.fullmatch(module)
    return _BLOCKS.get(linear[1]) if linear else None


def block_of(module: str) -> Block | None:
    """The block of an attention projection, or None for a module that B-LoRA never adapts."""
    target = _TARGET.fullmatch(module)
    return _BLOCKS.get(target[1]) if target else None
