"""Drawing a recipe: add its LoRA terms to the UNet, and denoise."""

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, EulerDiscreteScheduler
from torch import Tensor, nn

from ..errors import InputError
from ..values.adapter import Adapter
from ..values.blocks import Block, block_around
from ..values.recipe import Recipe
from ..values.settings import Sampling
from .conditioning import Conditioning
from .denoiser import Denoiser
from .guides import Guide, Start
from .model import Encoded, Model
from .noise import seeded, varied
from .patch import Term

Factors = dict[Block, dict[nn.Linear, tuple[Tensor, Tensor]]]

_SCHEDULERS: dict[str, Any] = {
    "euler": EulerDiscreteScheduler.from_config,
    "dpm++": DPMSolverMultistepScheduler.from_config,
    "ddim": partial(DDIMScheduler.from_config, clip_sample=False),
}


class SamplingStep(NamedTuple):
    done: int
    latents: Tensor  # The picture is the last row. A guide may draw another beside it.
    clean: Tensor  # The UNet's guess at the finished latents, for previews.


def place(model: Model, adapter: Adapter, name: str) -> Factors:
    """An adapter's factors by block and layer, ready to be mixed."""
    factors: Factors = defaultdict(dict)
    for module, (down, up) in adapter.pairs.items():
        layer, block = model.targets.get(module), block_around(module)
        if layer is None or block is None or layer.weight.shape != (len(up), down.shape[1]):
            raise InputError(f"{name} was made for another architecture: its shapes do not fit this model.")
        factors[block][layer] = torch.from_numpy(down).to(model.store), torch.from_numpy(up).to(model.store)
    return dict(factors)


def mix(recipe: Recipe, adapters: Mapping[str, Factors]) -> dict[nn.Linear, list[Term]]:
    terms = defaultdict(list)
    for adapter, block, weight in recipe.lora_terms:
        if block not in adapters[adapter]:
            name = next(part.name for part in (*recipe.adapters, *recipe.refs) if part.adapter == adapter)
            raise InputError(f"{name} has no weights for block {block}.")
        for layer, (down, up) in adapters[adapter][block].items():
            terms[layer].append(Term(weight, down, up))
    return terms


def scheduler_for(model: Model, sampling: Sampling) -> Any:
    config = dict(model.pipe.scheduler.config)
    options: dict[str, Any] = {} if sampling.spacing == "model" else {"timestep_spacing": sampling.spacing}
    if sampling.sampler == "dpm++":
        # Karras's levels ignore the spacing. Up to the endless noise of zero terminal SNR, half lie above t = 970.
        options["use_karras_sigmas"] = not (options or config.get("rescale_betas_zero_snr"))
    scheduler = _SCHEDULERS[sampling.sampler](config, **options)
    scheduler.set_timesteps(sampling.steps)
    return scheduler


def starting_noise(model: Model, recipe: Recipe) -> Tensor:
    width, height = (side // model.vae.factor for side in recipe.size)
    return varied(seeded((1, model.unet.config.in_channels, height, width), recipe.seed), recipe.variations)


def sample(
    model: Model,
    recipe: Recipe,
    adapters: Mapping[str, Factors],
    guides: Sequence[Guide] = (),
    noise: Tensor | None = None,
) -> Generator[SamplingStep, None, None]:
    """Denoise step by step. The UNet holds the mix until this ends or is closed."""
    model.turn_to("drawing")
    sampling, denoiser = recipe.effective_sampling, model.draft if recipe.draft else model.denoiser
    scheduler = scheduler_for(model, sampling)
    noise = (starting_noise(model, recipe) if noise is None else noise).to(model.device)
    start = Start(scheduler, noise, noise * scheduler.init_noise_sigma)
    for guide in guides:
        start = guide.begin(start)
    scheduler, latents = start.scheduler, start.latents
    on_device = scheduler.timesteps.float().to(model.device)
    with model.mixed(mix(recipe, adapters) if all(guide.merges for guide in guides) else {}):
        conditioning = recipe_conditioning(model, denoiser, recipe)
        for guide in guides:
            conditioning = guide.steer(conditioning, denoiser)
        for index, timestep in enumerate(scheduler.timesteps[start.first :], start.first):
            noisy = scheduler.scale_model_input(latents, timestep)
            prediction = predict(model, denoiser, conditioning, noisy, on_device[index], sampling.guidance)
            latents = scheduler.step(prediction, timestep, latents).prev_sample
            for guide in guides:
                latents = guide.after_step(start, index, latents)
            if not latents.isfinite().all():  # This also waits for the device, so that progress is true.
                raise InputError("The picture became non-finite (NaN). Try lower strengths or less guidance.")
            yield SamplingStep(index + 1 - start.first, latents, _clean(model, noisy, prediction, int(timestep)))


def predict(
    model: Model, denoiser: Denoiser, conditioning: Conditioning, noisy: Tensor, timestep: Tensor, guidance: float
) -> Tensor:
    """With classifier-free guidance, if the conditioning has twice as many rows as there are pictures."""
    model.turn_to("drawing")
    (rows,) = model.graphs.run("sample", _pass, denoiser, conditioning, noisy, timestep)
    if len(rows) == len(noisy):
        return rows
    unconditional, conditional = rows.chunk(2)
    return unconditional + guidance * (conditional - unconditional)


def recipe_conditioning(model: Model, denoiser: Denoiser, recipe: Recipe) -> Conditioning:
    """Under guidance it has two rows, of which the first is the unconditional one."""
    states = torch.stack([model.encode_text(text).states for text in recipe.block_texts.values()])  # (8, 1, 77, width)
    main, size = model.encode_text(recipe.main_text), model.size_ids(recipe.size)
    if recipe.effective_sampling.guidance <= 1:
        return denoiser.condition(states, main.pooled, size)
    blank = not recipe.negative and model.pipe.config.force_zeros_for_empty_prompt
    negative = Encoded(*map(torch.zeros_like, main)) if blank else model.encode_text(recipe.spelled(recipe.negative))
    states = torch.cat([negative.states.expand_as(states), states], 1)
    return denoiser.condition(states, torch.cat([negative.pooled, main.pooled]), size, blank_rows=int(blank))


def _pass(denoiser: Denoiser, conditioning: Conditioning, noisy: Tensor, timestep: Tensor) -> tuple[Tensor]:
    return (denoiser.predict(conditioning, noisy.repeat(len(conditioning.pooled) // len(noisy), 1, 1, 1), timestep),)


def _clean(model: Model, noisy: Tensor, prediction: Tensor, timestep: int) -> Tensor:
    alpha_bar: Tensor = model.noising.alphas_cumprod[timestep]
    signal, noise = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
    return signal * noisy - noise * prediction if model.predicts_velocity else (noisy - noise * prediction) / signal
