"""What we are timed against: the official recipe and well-set stock code, both in diffusers and PEFT."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from diffusers import DDPMScheduler
from peft import LoraConfig
from PIL import Image
from torch.nn import functional as F

from blora_core.values.blocks import CONTENT, STYLE, Block, block_of

PROMPT = "A [v1] in [v2] style"


def add_lora(unet: Any, name: str, blocks: tuple[Block, ...], weights: str | bool) -> None:
    targets = [module for module, _ in unet.named_modules() if block_of(module) in blocks]
    unet.add_adapter(LoraConfig(r=64, lora_alpha=64, target_modules=targets, init_lora_weights=weights), name)


def compile_blocks(unet: Any) -> None:
    """The regional compilation that diffusers advises. Past its limit of variants, torch would run eagerly."""
    torch._dynamo.config.recompile_limit = 64
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    unet.compile_repeated_blocks()


def training_step(pipe: Any, picture: Image.Image, *, official: bool) -> Callable[[], object]:
    """Official: the VAE at every step, checkpointing and plain AdamW. Stock: none of the first two, and fused AdamW."""
    unet, device, half = pipe.unet, pipe.unet.device, pipe.unet.dtype == torch.float16
    add_lora(unet, "learned", (CONTENT, STYLE), "gaussian")
    weights = [weight for weight in unet.parameters() if weight.requires_grad]
    for weight in weights:
        weight.data = weight.data.float()
    (unet.enable_gradient_checkpointing if official else unet.disable_gradient_checkpointing)()
    optimiser = torch.optim.AdamW(weights, lr=5e-5, weight_decay=1e-4, fused=None if official else True)
    scaler, noising = torch.amp.GradScaler(device.type, enabled=half), DDPMScheduler.from_config(pipe.scheduler.config)
    pixels = torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None].contiguous().to(device) / 127.5 - 1
    states, _, pooled, _ = pipe.encode_prompt("A [v1]", do_classifier_free_guidance=False)
    size = torch.tensor([[picture.height, picture.width, 0, 0, picture.height, picture.width]], device=device)
    cached = None if official else pipe.vae.encode(pixels).latent_dist

    def step() -> float:
        latents = (cached or pipe.vae.encode(pixels).latent_dist).sample() * pipe.vae.config.scaling_factor
        noise, timestep = torch.randn_like(latents), torch.randint(1000, (1,), device=device)
        noisy = noising.add_noise(latents, noise, timestep).to(states.dtype)
        with torch.autocast(device.type, torch.float16, enabled=half):
            prediction = unet(noisy, timestep, states, added_cond_kwargs={"text_embeds": pooled, "time_ids": size})[0]
        loss = F.mse_loss(prediction.float(), noise)
        torch.autograd.backward(scaler.scale(loss))
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        return loss.item()

    return step


def picture(pipe: Any, side: int, steps: int) -> Callable[[], object]:
    """The stock pipeline with two PEFT adapters, at another strength each time."""
    add_lora(pipe.unet, "content", (CONTENT,), False)
    add_lora(pipe.unet, "style", (STYLE,), False)
    torch.nn.Module.to(pipe.vae, pipe.unet.dtype)
    pipe.set_progress_bar_config(disable=True)
    strengths = iter(np.linspace(0.5, 1.5, 100).tolist())

    def draw() -> object:
        pipe.set_adapters(["content", "style"], [1.0, next(strengths)])
        return pipe(PROMPT, width=side, height=side, num_inference_steps=steps, guidance_scale=5).images

    return draw
