"""SDXL's UNet, run so that what is the same at every step is worked out once."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..values.blocks import Block, block_of
from .patch import precomputed


class Conditioning(NamedTuple):
    """What the UNet is told besides the picture. One row serves a whole batch."""

    states: Tensor  # (rows, 77, width)
    keys_values: Tensor  # Those of every cross-attention, flat and end to end.
    pooled: Tensor  # (rows, width)
    size: Tensor  # (1, 6)


class Denoiser:
    """The UNet's forward pass, cut at the bottom of its U. Each half must run under `conditioned`."""

    def __init__(self, unet: Any) -> None:
        self.unet = unet
        self.key_value_layers: dict[nn.Linear, Block] = {
            layer: block
            for name, layer in unet.named_modules()
            if name.endswith(("attn2.to_k", "attn2.to_v")) and (block := block_of(name))
        }

    def condition(self, states: Mapping[Block, Tensor], pooled: Tensor, size: Tensor) -> Conditioning:
        """Give each block its own text states. The result holds for as long as the weights stay as they are."""
        keys_values = torch.cat([layer(states[block]).flatten() for layer, block in self.key_value_layers.items()])
        return Conditioning(states[Block.W0], keys_values, pooled, size)

    def conditioned(self, conditioning: Conditioning) -> AbstractContextManager[None]:
        rows, tokens, _ = conditioning.states.shape
        parts = conditioning.keys_values.split([rows * tokens * layer.out_features for layer in self.key_value_layers])
        return precomputed(
            {layer: part.view(rows, tokens, -1) for layer, part in zip(self.key_value_layers, parts, strict=True)}
        )

    def descend(self, conditioning: Conditioning, noisy: Tensor, timesteps: Tensor) -> tuple[Tensor, ...]:
        """W0 to W3. Gives all that `ascend` takes: the time's embedding, the features at the bottom, and the skips."""
        unet, rows, hidden = self.unet, len(noisy), noisy.to(self.unet.conv_in.weight.dtype)
        added = {"text_embeds": conditioning.pooled.expand(rows, -1), "time_ids": conditioning.size.expand(rows, -1)}
        time = unet.time_embedding(unet.get_time_embed(hidden, timesteps))
        time = time + unet.get_aug_embed(time, conditioning.states, added)
        hidden = unet.conv_in(hidden)
        skips = [hidden]
        for block in unet.down_blocks:
            hidden, outputs = block(hidden, time, **_text_for(block, conditioning, rows))
            skips += outputs
        return time, unet.mid_block(hidden, time, **_text_for(unet.mid_block, conditioning, rows)), *skips

    def ascend(self, conditioning: Conditioning, time: Tensor, hidden: Tensor, *skips: Tensor) -> Tensor:
        """W4 to W7. Gives the predicted noise or velocity, in float32."""
        unet = self.unet
        for block in unet.up_blocks:
            skips, own = skips[: -len(block.resnets)], skips[-len(block.resnets) :]
            size = skips[-1].shape[2:] if skips else None
            hidden = block(hidden, own, time, upsample_size=size, **_text_for(block, conditioning, len(hidden)))
        prediction: Tensor = unet.conv_out(unet.conv_act(unet.conv_norm_out(hidden)))
        return prediction.float()


def _text_for(block: nn.Module, conditioning: Conditioning, rows: int) -> dict[str, Tensor]:
    return {"encoder_hidden_states": conditioning.states.expand(rows, -1, -1)} if hasattr(block, "attentions") else {}
