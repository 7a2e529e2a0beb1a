"""InstantStyle (Wang et al., 2024): the style's pictures go through an IP-Adapter (Ye et al., 2023) into W5 alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F

from ...downloads import auxiliary_file
from ...values.blocks import STYLE
from ...values.settings import AuxiliaryModel
from ..conditioning import Conditioning, Reference
from ..denoiser import Denoiser
from ..model import Model
from . import Guide

MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Instant(Guide):
    """All but the attention itself runs on the CPU, once a picture, so it takes none of the card's memory."""

    def __init__(self, model: Model, pictures: Sequence[Image.Image], scale: float) -> None:
        adapter, encoder = model.profile.ip_adapter, model.profile.image_encoder
        assert adapter
        assert encoder
        self.model, self.scale = model, torch.tensor(scale).to(model.device, model.dtype)
        self.weights = model.auxiliary_model("ip_adapter", adapter, partial(_load_weights, model.unet, adapter))
        embeddings = _embedded(
            model.auxiliary_model("image_encoder", encoder, partial(_load_encoder, encoder)), pictures
        )
        # The unconditional row reads the tokens of a zero embedding, which are not zero.
        self.tokens = torch.stack([self._tokens(torch.zeros_like(embeddings)), self._tokens(embeddings)])

    def steer(self, conditioning: Conditioning, denoiser: Denoiser) -> Conditioning:
        tokens, keys_values = self.tokens[-len(conditioning.pooled) :].flatten(0, 1), {}
        for layer, number in style_layers(self.model.unet).items():
            parts = [F.linear(tokens, self.weights[f"ip_adapter.{number}.to_{part}_ip.weight"]) for part in "kv"]
            keys_values[layer] = torch.stack(parts).to(self.model.device, self.model.dtype)
        every_row = denoiser.condition(conditioning.states, conditioning.pooled, conditioning.size)
        return every_row._replace(control=conditioning.control, reference=Reference(keys_values, self.scale))

    def _tokens(self, embeddings: Tensor) -> Tensor:
        """Four for each picture, as (4 * pictures, width)."""
        projection, norm = (
            [self.weights[f"image_proj.{layer}.{part}"] for part in ("weight", "bias")] for layer in ("proj", "norm")
        )
        tokens = F.linear(embeddings, *projection).view(-1, len(norm[0]))
        return F.layer_norm(tokens, tokens.shape[1:], norm[0], norm[1])


def style_layers(unet: Any) -> dict[str, int]:
    """The number that the file gives to each of W5's layers. It counts the way down, the way up, then the middle."""
    return {
        name.removesuffix(".attn2.processor"): number
        for number, name in enumerate(unet.attn_processors)
        if name.startswith(f"{STYLE.paths[0]}.") and ".attn2." in name
    }


def _embedded(encoder: Any, pictures: Sequence[Image.Image]) -> Tensor:
    """Squashed to a square, as the authors advise, since a crop would lose some of the style."""
    squares = [picture.resize((encoder.config.image_size,) * 2, Image.Resampling.BICUBIC) for picture in pictures]
    pixels = torch.from_numpy((np.array(squares) / 255 - MEAN) / STD).permute(0, 3, 1, 2)
    embeddings: Tensor = encoder(pixels.to(encoder.device, torch.float32)).image_embeds
    return embeddings


def _load_weights(unet: Any, adapter: AuxiliaryModel) -> dict[str, Tensor]:
    wanted = ("image_proj.", *(f"ip_adapter.{number}." for number in style_layers(unet).values()))
    with safe_open(auxiliary_file(adapter), framework="pt") as file:
        return {name: file.get_tensor(name).float() for name in file.keys() if name.startswith(wanted)}  # noqa: SIM118


def _load_encoder(encoder: AuxiliaryModel) -> Any:
    auxiliary_file(encoder, str(PurePosixPath(encoder.file).with_name("config.json")))
    kind = transformers.CLIPVisionModelWithProjection
    return kind.from_pretrained(auxiliary_file(encoder).parent, dtype=torch.float32).requires_grad_(False)
