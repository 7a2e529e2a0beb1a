"""SDXL base 1.0's architecture with random weights. Time does not depend on their values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import diffusers
import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from ..installation import bundled
from .load import quieten


def random_sdxl(device: str, dtype: torch.dtype, shrink: int = 1) -> Any:
    """Built on the device, but for the text encoders. Its VAE is in float32. `shrink` divides its sizes."""
    quieten()
    tokenizer = CLIPTokenizer.from_pretrained(bundled("assets") / "mini" / "tokenizer")
    text = {"vocab_size": 49408, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": tokenizer.bos_token_id}
    first, second = (
        CLIPTextConfig(
            hidden_size=width,
            intermediate_size=4 * width,
            projection_dim=width,
            num_hidden_layers=max(layers // shrink, 1),
            num_attention_heads=width // 64,
            hidden_act=activation,
            **text,
        )
        for width, layers, activation in ((768, 12, "quick_gelu"), (1280, 32, "gelu"))
    )
    with torch.device(device):
        vae = AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=[max(width // shrink // 32, 1) * 32 for width in (128, 256, 512, 512)],
            layers_per_block=2,
            sample_size=1024,
            scaling_factor=0.13025,
            force_upcast=False,  # As in the fixed VAE that decodes in float16.
        )
    with torch.device(device), _default_dtype(dtype):  # In float32 first, it would not fit a small card.
        unet = UNet2DConditionModel(
            sample_size=128,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            block_out_channels=[width // shrink for width in (320, 640, 1280)],
            transformer_layers_per_block=[max(layers // shrink, 1) for layers in (1, 2, 10)],
            attention_head_dim=[max(heads // shrink, 1) for heads in (5, 10, 20)],
            cross_attention_dim=2048,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=2816,
        )
    with torch.device("meta" if device == "meta" else "cpu"), _default_dtype(dtype):
        encoders = CLIPTextModel(first), CLIPTextModelWithProjection(second)
    scheduler = EulerDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", timestep_spacing="leading", steps_offset=1
    )
    return diffusers.StableDiffusionXLPipeline(
        vae, *encoders, tokenizer, tokenizer, unet, scheduler, add_watermarker=False
    )


@contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)
