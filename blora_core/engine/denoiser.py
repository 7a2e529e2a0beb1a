"""SDXL's UNet, run so that what is the same at every step is worked out once."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..values.blocks import Block, block_of
from .patch import answered


class Conditioning(NamedTuple):
    """What the UNet is told besides the picture. One row serves a whole batch."""

    states: Tensor  # (rows, 77, width)
    keys_values: Tensor  # Those of every cross-attention, flat and end to end.
    pooled: Tensor  # (rows, width)
    size: Tensor  # (1, 6)


class Denoiser:
    """The UNet's forward pass, cut at the bottom of its U. Each half must run under `reading`."""

    def __init__(self, unet: Any) -> None:
        self.unet = unet
        self.readers: dict[nn.Linear, Block] = {
            layer: block
            for name, layer in unet.named_modules()
            if name.endswith(("attn2.to_k", "attn2.to_v")) and (block := block_of(name))
        }

    def read(self, states: Mapping[Block, Tensor], pooled: Tensor, size: Tensor) -> Conditioning:
        """Give each block its own text states. The result holds for as long as the weights stay as they are."""
        keys_values = torch.cat([layer(states[block]).flatten() for layer, block in self.readers.items()])
        return Conditioning(states[Block.W0], keys_values, pooled, size)

    def reading(self, told: Conditioning) -> AbstractContextManager[None]:
        rows, tokens, _ = told.states.shape
        parts = told.keys_values.split([rows * tokens * layer.out_features for layer in self.readers])
        return answered({layer: part.view(rows, tokens, -1) for layer, part in zip(self.readers, parts, strict=True)})

    def descend(self, told: Conditioning, noisy: Tensor, timesteps: Tensor) -> tuple[Tensor, ...]:
        """W0 to W3. Gives all that `ascend` takes: the time's embedding, the features at the bottom, and the skips."""
        unet, rows, hidden = self.unet, len(noisy), noisy.to(self.unet.conv_in.weight.dtype)
        added = {"text_embeds": told.pooled.expand(rows, -1), "time_ids": told.size.expand(rows, -1)}
        time = unet.time_embedding(unet.get_time_embed(hidden, timesteps))
        time = time + unet.get_aug_embed(time, told.states, added)
        skips = [hidden := unet.conv_in(hidden)]
        for block in unet.down_blocks:
            hidden, outputs = block(hidden, time, **_text_for(block, told, rows))
            skips += outputs
        return time, unet.mid_block(hidden, time, **_text_for(unet.mid_block, told, rows)), *skips

    def ascend(self, told: Conditioning, time: Tensor, hidden: Tensor, *skips: Tensor) -> Tensor:
        """W4 to W7. Gives the predicted noise or velocity, in float32."""
        unet = self.unet
        for block in unet.up_blocks:
            skips, own = skips[: -len(block.resnets)], skips[-len(block.resnets) :]
            size = skips[-1].shape[2:] if skips else None
            hidden = block(hidden, own, time, upsample_size=size, **_text_for(block, told, len(hidden)))
        prediction: Tensor = unet.conv_out(unet.conv_act(unet.conv_norm_out(hidden)))
        return prediction.float()


def _text_for(block: nn.Module, told: Conditioning, rows: int) -> dict[str, Tensor]:
    return {"encoder_hidden_states": told.states.expand(rows, -1, -1)} if hasattr(block, "attentions") else {}
