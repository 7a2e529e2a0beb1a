"""SDXL's forward pass over the layers of diffusers' UNet, which it leaves as they are."""

from collections.abc import Callable
from typing import Any

import torch
from diffusers.models.attention import BasicTransformerBlock
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from .attention import Processor, project
from .conditioning import Conditioning


class Denoiser:
    """It is cut at the bottom of its U, and what is the same at every step is worked out once."""

    def __init__(self, unet: Any, *, fuse: bool = True) -> None:
        """Fusing moves weights into new tensors, so it is not for a UNet that shares another's."""
        self.unet, self.checkpointing = unet, False
        self.processors: dict[nn.Module, Processor] = {}
        self._names = {module: name for name, module in unet.named_modules()}
        offset = 0
        for name, layer in unet.named_modules():
            if isinstance(layer, BasicTransformerBlock):
                self.processors[layer] = Processor(name, layer, offset, fuse=fuse)
                offset += 2 * self.processors[layer].width

    def condition(self, states: Tensor, pooled: Tensor, size: Tensor, blank_rows: int = 0) -> Conditioning:
        """From each block's own text states. The result holds for as long as the weights stay as they are."""
        parts = [part for one in self.processors.values() for part in one.keys_values(states[:, blank_rows:])]
        return Conditioning(states, torch.cat([part.flatten() for part in parts]), pooled, size, blank_rows)

    def predict(self, conditioning: Conditioning, noisy: Tensor, timesteps: Tensor) -> Tensor:
        return self.ascend(conditioning, *self.descend(conditioning, noisy, timesteps))

    def descend(self, conditioning: Conditioning, noisy: Tensor, timesteps: Tensor) -> tuple[Tensor, ...]:
        """W0 to W3. Gives all that `ascend` takes: the time's embedding, the features at the bottom, and the skips."""
        unet, rows, hidden = self.unet, len(noisy), noisy.to(self.unet.conv_in.weight.dtype)
        added = {"text_embeds": conditioning.pooled.expand(rows, -1), "time_ids": conditioning.size.expand(rows, -1)}
        time = unet.time_embedding(unet.get_time_embed(hidden, timesteps))
        time = F.silu(time + unet.get_aug_embed(time, None, added))
        hidden = unet.conv_in(hidden)
        skips = [hidden]
        for block in unet.down_blocks:
            for index in range(len(block.resnets)):
                hidden = self._stage(block, index, hidden, time, conditioning)
                skips.append(hidden)
            for downsampler in block.downsamplers or ():
                hidden = downsampler(hidden)
                skips.append(hidden)
        for index in range(len(unet.mid_block.resnets)):
            hidden = self._stage(unet.mid_block, index, hidden, time, conditioning)
        if conditioning.control:
            net, picture, scale = conditioning.control
            text, picture = conditioning.states[0].expand(rows, -1, -1), picture.expand(rows, -1, -1, -1)
            residuals, bottom = net(
                noisy.to(hidden.dtype), timesteps, text, picture, added_cond_kwargs=added, return_dict=False
            )
            skips = [skip.addcmul(residual, scale) for skip, residual in zip(skips, residuals, strict=True)]
            hidden = hidden.addcmul(bottom, scale)
        return time, hidden, *skips

    def ascend(self, conditioning: Conditioning, time: Tensor, hidden: Tensor, *skips: Tensor) -> Tensor:
        """W4 to W7. Gives the predicted noise or velocity, in float32."""
        unet, left = self.unet, list(skips)
        for block in unet.up_blocks:
            for index in range(len(block.resnets)):
                hidden = self._stage(block, index, torch.cat([hidden, left.pop()], 1), time, conditioning)
            for upsampler in block.upsamplers or ():
                hidden = upsampler(hidden, left[-1].shape[2:])
        prediction: Tensor = unet.conv_out(F.silu(_normalised(unet.conv_norm_out, hidden, conditioning)))
        return prediction.float()

    def _stage(self, block: Any, index: int, hidden: Tensor, time: Tensor, conditioning: Conditioning) -> Tensor:
        """A resnet, and the transformer after it if there is one."""
        hidden = self._maybe_checkpoint(_resnet, conditioning, block.resnets[index], hidden, time)
        transformers = getattr(block, "attentions", ())
        if index < len(transformers) and transformers[index]:
            return self._transformer(transformers[index], hidden, conditioning)
        return hidden

    def _transformer(self, transformer: Any, features: Tensor, conditioning: Conditioning) -> Tensor:
        rows, channels, height, width = features.shape
        name, hidden = self._names[transformer], _normalised(transformer.norm, features, conditioning)
        hidden = project(
            f"{name}.proj_in", transformer.proj_in, hidden.permute(0, 2, 3, 1).reshape(-1, channels), conditioning
        )
        for layer in transformer.transformer_blocks:
            hidden = self._maybe_checkpoint(_layer, conditioning, self.processors[layer], hidden, rows)
        hidden = project(f"{name}.proj_out", transformer.proj_out, hidden, conditioning)
        return features + hidden.view(rows, height, width, channels).permute(0, 3, 1, 2)

    def _maybe_checkpoint(self, work: Callable[..., Tensor], conditioning: Conditioning, *inputs: Any) -> Tensor:
        """With checkpointing, the backward pass does the work again instead of keeping its activations."""
        if self.checkpointing or conditioning.checkpointing:
            output: Tensor = checkpoint(work, conditioning, *inputs, use_reentrant=False, preserve_rng_state=False)
            return output
        return work(conditioning, *inputs)


def _resnet(conditioning: Conditioning, resnet: Any, features: Tensor, time: Tensor) -> Tensor:
    hidden = (
        resnet.conv1(F.silu(_normalised(resnet.norm1, features, conditioning)))
        + resnet.time_emb_proj(time)[:, :, None, None]
    )
    change: Tensor = resnet.conv2(F.silu(_normalised(resnet.norm2, hidden, conditioning)))
    return change.add(resnet.conv_shortcut(features) if resnet.conv_shortcut else features)


def _layer(conditioning: Conditioning, processor: Processor, hidden: Tensor, rows: int) -> Tensor:
    hidden = processor.self_attention(hidden, rows, conditioning)
    hidden = processor.cross_attention(hidden, rows, conditioning)
    return processor.feed_forward(hidden, conditioning)


def _normalised(norm: nn.Module, features: Tensor, conditioning: Conditioning) -> Tensor:
    normalised: Tensor = conditioning.sharing.normalise(norm, features) if conditioning.sharing else norm(features)
    return normalised
