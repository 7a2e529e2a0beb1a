"""StyleAligned (Hertz et al., 2024): a picture is drawn beside a reference, whose attention it shares."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from diffusers import DDIMScheduler
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from ...values.blocks import Block
from ..conditioning import Conditioning, LowRank
from ..denoiser import Denoiser
from ..model import Model
from ..patch import Term
from ..sample import predict
from . import Guide, Start

INVERSION_GUIDANCE = 2


class Shared(NamedTuple):
    """Each half of the guidance has two rows: the reference, which is computed as if alone, and then the target."""

    shift: float = 0.0  # Of the logits for the reference's keys.
    scale: float = 1.0  # Of those keys.
    norms: bool = False

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Each is (rows, heads, tokens, width)."""
        reference = F.scaled_dot_product_attention(queries[::2], keys[::2], values[::2])
        both_keys = torch.cat([_adain(keys), self.scale * keys[::2]], 2)
        both_values = torch.cat([values[1::2], values[::2]], 2)
        shifts = F.pad(keys.new_zeros(1, keys.shape[2]), (0, keys.shape[2]), value=self.shift)
        target = F.scaled_dot_product_attention(_adain(queries), both_keys, both_values, shifts)
        return torch.stack([reference, target], 1).flatten(0, 1)

    def normalise(self, norm: nn.Module, features: Tensor) -> Tensor:
        if self.norms:
            features = torch.cat([features, features[::2, None].expand(-1, 2, -1, -1, -1).flatten(0, 1)], 2)
        normalised: Tensor = norm(features)
        return normalised.chunk(2, 2)[0] if self.norms else normalised


def _adain(features: Tensor) -> Tensor:
    """The target's, with the reference's mean and deviation over tokens."""
    variance, mean = torch.var_mean(features, 2, keepdim=True)
    deviation = (variance + 1e-5).sqrt()
    return (features[1::2] - mean[1::2]) / deviation[1::2] * deviation[::2] + mean[::2]


class Aligned(Guide):
    """With a reference that is drawn from its own prompt and noise."""

    def __init__(self, model: Model, prompt: str, noise: Tensor, shared: Shared) -> None:
        self.model, self.text, self.noise, self.shared = model, model.encode_text(prompt), noise, shared

    def begin(self, start: Start) -> Start:
        latents = torch.cat([self.noise.to(start.noise), start.noise])
        return Start(_ddim(self.model, len(start.scheduler.timesteps)), start.noise, latents)

    def steer(self, conditioning: Conditioning, denoiser: Denoiser) -> Conditioning:
        states, pooled = conditioning.states.repeat_interleave(2, 1), conditioning.pooled.repeat_interleave(2, 0)
        states[:, -2], pooled[-2] = self.text.states[0], self.text.pooled[0]
        return denoiser.condition(states, pooled, conditioning.size)._replace(sharing=self.shared)


class AlignedWithPicture(Aligned):
    """With a real picture, whose row is held to its inversion. The adapters act on the target's rows alone."""

    merges = False

    def __init__(
        self,
        model: Model,
        prompt: str,
        inversion: Sequence[Tensor],
        shared: Shared,
        terms: Mapping[nn.Linear, Sequence[Term]],
    ) -> None:
        self.inversion, self.offset = inversion, (len(inversion) - 1) // 10
        super().__init__(model, prompt, inversion[self.offset], shared)
        self.factors = {name: _stacked(terms[layer], model) for name, layer in model.targets.items() if layer in terms}

    def steer(self, conditioning: Conditioning, denoiser: Denoiser) -> Conditioning:
        targets = conditioning.size.new_tensor([0, 1] * len(conditioning.pooled)).view(-1, 1, 1)
        return super().steer(conditioning, denoiser)._replace(factors=self.factors, adapted_rows=targets)

    def after_step(self, start: Start, index: int, latents: Tensor) -> Tensor:
        return torch.cat([self.inversion[max(self.offset, index) + 1], latents[1:]])


def at_strength(alpha: float) -> Shared:
    """At 1, the authors' settings for a real picture."""
    return Shared(shift=math.log(max(2 * alpha, 1e-4)), norms=alpha > 0)


def inverted(model: Model, picture: Image.Image, prompt: str, steps: int) -> Generator[Tensor, None, None]:
    """The picture's latents, and then those at each noise level up to the highest, by DDIM's inversion."""
    scheduler, (states, pooled) = _ddim(model, steps), model.encode_text(prompt)
    states, pooled = (torch.cat([torch.zeros_like(part), part]) for part in (states, pooled))
    conditioning = model.denoiser.condition(
        states.expand(len(Block), -1, -1, -1), pooled, model.size_ids(picture.size), 1
    )
    latents, before = (model.vae.encode(picture).mean * model.vae.scale).to(model.device), scheduler.alphas_cumprod[0]
    yield latents
    for timestep in scheduler.timesteps.flip(0):
        alpha_bar = scheduler.alphas_cumprod[timestep]
        noise = predict(
            model, model.denoiser, conditioning, latents, timestep.float().to(model.device), INVERSION_GUIDANCE
        )
        if model.predicts_velocity:
            noise = alpha_bar.sqrt() * noise + (1 - alpha_bar).sqrt() * latents
        latents = (
            alpha_bar.sqrt() * (latents - (1 - before).sqrt() * noise) / before.sqrt() + (1 - alpha_bar).sqrt() * noise
        )
        before = alpha_bar
        yield latents


def _ddim(model: Model, steps: int) -> Any:
    own = {"clip_sample": False, "set_alpha_to_one": False, "steps_offset": 0, "timestep_spacing": "leading"}
    scheduler = DDIMScheduler.from_config(model.pipe.scheduler.config, **own)
    scheduler.set_timesteps(steps)
    return scheduler


def _stacked(terms: Sequence[Term], model: Model) -> LowRank:
    down, up = torch.cat([term.down for term in terms]), torch.cat([term.weight * term.up for term in terms], 1)
    return LowRank(down.to(model.device, model.dtype), up.to(model.device, model.dtype))
