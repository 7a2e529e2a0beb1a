"""Between pictures and latents."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError

LARGEST_WHOLE = 192 * 192  # Latents that are decoded without tiles.


class Posterior(NamedTuple):
    """A picture's latent distribution before scaling, each (1, 4, h, w)."""

    mean: Tensor
    std: Tensor


class Autoencoder:
    """Encodes in float32 with the model's own VAE, and decodes in 16 bits where a VAE can."""

    def __init__(self, vae: Any, decoder: Any | None, device: torch.device, dtype: torch.dtype) -> None:
        self.scale: float = vae.config.scaling_factor
        self.factor: int = 2 ** (len(vae.config.block_out_channels) - 1)
        self._largest_whole = LARGEST_WHOLE
        if decoder is None:
            decoder = copy.deepcopy(vae)
            if vae.config.force_upcast:  # In the memory that was planned for `dtype`.
                self._largest_whole, dtype = LARGEST_WHOLE * dtype.itemsize // 4, torch.float32
        vae.decoder = decoder.encoder = None
        self.encoder, self.tiled = vae.requires_grad_(False), False
        self.decoder = torch.nn.Module.to(decoder.requires_grad_(False), device, dtype)

    def fit(self, encoder_device: torch.device, *, tiled: bool) -> None:
        self.encoder.to(encoder_device)
        self.tiled = tiled

    def encode(self, picture: Image.Image) -> Posterior:
        pixels = torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None].contiguous() / 255
        posterior = self.encoder.encode(((pixels - 0.5) / 0.5).to(self.encoder.device)).latent_dist
        return Posterior(posterior.mean, posterior.std)

    def decode(self, latents: Tensor) -> Image.Image:
        # Tiles leave faint seams, so they are for small cards and for sizes far beyond a megapixel.
        self.decoder.use_tiling = self.tiled or latents[0, 0].numel() > self._largest_whole
        self.decoder.tile_latent_min_size, self.decoder.tile_sample_min_size = 64, 64 * self.factor
        pixels = self.decoder.decode((latents / self.scale).to(self.decoder.dtype)).sample
        if not pixels.isfinite().all():
            raise InputError("Decoding gave non-finite values (NaN): this model's VAE does not work in 16 bits.")
        return _picture(pixels[0])

    def preview(self, latents: Tensor) -> Image.Image:
        """A rough picture at the latents' own size, for the price of a 5 x 3 matrix."""
        return _picture((_with_ones(latents[0].float().cpu()) @ self._colours).permute(2, 0, 1))

    @cached_property
    def _colours(self) -> Tensor:
        """The linear map from a latent to its colour, fitted on patches that this very VAE encodes."""
        patches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 6, 3), dtype=np.uint8))
        latents = self.encode(patches.resize((24 * self.factor,) * 2, Image.Resampling.NEAREST)).mean.cpu()
        known = _with_ones(F.avg_pool2d(latents[0] * self.scale, 4)).flatten(0, 1)
        colours = torch.from_numpy(np.array(patches)).flatten(0, 1) / 127.5 - 1
        return (known.T @ known + 0.1 * torch.eye(known.shape[1])).inverse() @ known.T @ colours


def _with_ones(latents: Tensor) -> Tensor:
    """(4, h, w) as (h, w, 5)."""
    return F.pad(latents.permute(1, 2, 0), (0, 1), value=1)


def _picture(pixels: Tensor) -> Image.Image:
    """(3, h, w) in -1..1."""
    levels = ((pixels.float() / 2 + 0.5).clamp(0, 1) * 255).round().byte()
    return Image.fromarray(levels.permute(1, 2, 0).cpu().numpy())
