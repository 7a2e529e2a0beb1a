"""A 4x VAE, taught a latent space chosen beforehand so that the UNet can train without it."""

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn import functional as F

from .optimise import optimise
from .scenes import LUMA, paint, random_fields, random_palettes

# Brightness twice, and two colour differences, made large so that hue is learned as early as layout.
_TO_LATENT = torch.stack([LUMA * 1.5, LUMA * 1.5, (torch.eye(3)[0] - LUMA) * 3, (torch.eye(3)[2] - LUMA) * 3])


def latent_colours(pixels: Tensor) -> Tensor:
    """(count, 3, h, w) pixels as (count, 4, h, w) latents."""
    return torch.einsum("lc,nchw->nlhw", _TO_LATENT, pixels)


def train_autoencoder(steps: int) -> AutoencoderKL:
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        block_out_channels=(16, 16, 32),
        norm_num_groups=1,
        mid_block_add_attention=False,
        sample_size=128,
        scaling_factor=1.0,
    ).to(memory_format=torch.channels_last)

    def losses() -> dict[str, Tensor]:
        # Two scenes cut into each other, since a photograph's hue does not follow its brightness.
        first, second = paint(random_fields(12, 40), random_palettes(12)).chunk(2)
        pixels = first.lerp(second, (random_fields(6, 40)[:, None] * 4 - 2).clamp(0, 1))
        latents = latent_colours(F.avg_pool2d(pixels, 4))
        posterior = vae.encode(pixels).latent_dist
        return {
            "encode": F.l1_loss(posterior.mean, latents),
            "spread": (posterior.logvar + 8).abs().mean() * 0.02,
            "decode": F.l1_loss(vae.decode(latents + 0.04 * torch.randn_like(latents)).sample, pixels),
        }

    for _ in optimise(vae, losses, steps):
        pass
    return vae
