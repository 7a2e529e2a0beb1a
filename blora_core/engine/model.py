"""An SDXL model, resident on one device."""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from accelerate import cpu_offload
from diffusers import DDPMScheduler
from torch import Tensor, nn

from ..errors import InputError
from ..values.blocks import block_of
from ..values.picture import Size
from .autoencoder import Autoencoder
from .denoiser import Denoiser
from .devices import MemoryPlan
from .graphs import Graphs


class Encoded(NamedTuple):
    states: Tensor  # (1, 77, width): both encoders' penultimate states
    pooled: Tensor  # (1, width)


class Model:
    def __init__(self, pipe: Any, device: torch.device, plan: MemoryPlan, decoder: Any | None = None) -> None:
        """Take over a `StableDiffusionXLPipeline` whose VAE is in float32."""
        self.pipe, self.device, self.plan = pipe, device, plan
        self.store = torch.device("cpu") if plan.tight else device
        self.unet = pipe.unet.requires_grad_(False).eval().to(device)
        self.dtype: torch.dtype = self.unet.dtype
        if device.type == "cuda":
            self.unet.to(memory_format=torch.channels_last)
        if plan.checkpointing:
            self.unet.enable_gradient_checkpointing()
        for encoder in (pipe.text_encoder, pipe.text_encoder_2):
            encoder.requires_grad_(False).eval()
            if plan.text_aside:
                cpu_offload(encoder, device)
            else:
                encoder.to(device)
        self.vae = Autoencoder(pipe.vae, decoder, device, self.dtype, tight=plan.tight)
        self.noising = DDPMScheduler.from_config(pipe.scheduler.config)
        self.predicts_velocity: bool = self.noising.config.prediction_type == "v_prediction"
        self.targets: dict[str, nn.Linear] = {name: m for name, m in self.unet.named_modules() if block_of(name)}
        self.denoiser = Denoiser(self.unet)
        self.graphs = Graphs(enabled=plan.graphs)
        self.encode_text = lru_cache(maxsize=32)(self._encode_text)

    def check_text(self, prompt: str) -> None:
        """The encoders would cut a long prompt short, and with it the style at its end."""
        for tokenizer in (self.pipe.tokenizer, self.pipe.tokenizer_2):
            count, limit = len(tokenizer(prompt, verbose=False).input_ids), tokenizer.model_max_length
            if count > limit:
                raise InputError(f"The prompt is too long: it has {count} tokens, and the model reads {limit}.")

    def _encode_text(self, prompt: str) -> Encoded:
        self.check_text(prompt)
        states, _, pooled, _ = self.pipe.encode_prompt(prompt, device=self.device, do_classifier_free_guidance=False)
        return Encoded(states, pooled.to(self.dtype))

    def size_ids(self, size: Size) -> Tensor:
        """SDXL's size conditioning, (1, 6): made at this size, and not cropped."""
        width, height = size
        return torch.tensor([[height, width, 0, 0, height, width]], dtype=self.dtype, device=self.device)
