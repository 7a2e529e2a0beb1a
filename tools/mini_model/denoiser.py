"""Pre-trains a small SDXL-shaped UNet to take layout from W4 and colour from W5.

Each block's cross-attention values receive a hint, through a linear map that is then thrown away: W4 the
scene's patches, one a token, and W5 the palette. A LoRA on the same projections can later take its place.
"""

import random
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from diffusers import StableDiffusionXLPipeline, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional as F

from blora_core.values.blocks import CONTENT, STYLE, Block

from .autoencoder import latent_colours
from .optimise import optimise
from .scenes import GREY, PALETTES, SHAPES, paint, palette, random_fields, random_palettes, shape_fields
from .text import PLACE_WIDTH, TOKENS, WORD_WIDTH

BATCH, SIDE, PATCHES, WIDTH, HEADS = 16, 32, 64, 64, 4
_FILLERS = ("a", "a", "in", "style", "made of", "[v1]", "[v274]", "[v9053]", "painting of", "with a ball", "dog")


def build_unet() -> UNet2DConditionModel:
    unet = UNet2DConditionModel(
        sample_size=SIDE,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(16, 32, WIDTH),
        attention_head_dim=(1, 1, HEADS),
        norm_num_groups=1,  # More groups would normalise a picture's overall colour away.
        cross_attention_dim=PLACE_WIDTH + WORD_WIDTH,
        use_linear_projection=True,
        time_embedding_dim=64,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=8 + 6 * 4,
    )
    return unet.to(memory_format=torch.channels_last)


class Lesson(nn.Module):
    """The UNet with the two hint maps, and one batch's losses."""

    def __init__(self, pipe: StableDiffusionXLPipeline) -> None:
        super().__init__()
        self.pipe, self.unet = pipe, pipe.unet
        self.layout_hint = nn.Linear(16, WIDTH, bias=False)
        self.colour_hint = nn.Linear(12, WIDTH, bias=False)
        self.shapes = F.pad(shape_fields(SIDE), (0, 0, 0, 0, 1, 0))  # Index 0 stands for no word.
        self.palettes = torch.stack([palette(colours) for colours in (GREY, *PALETTES.values())])

    def forward(self) -> dict[str, Tensor]:
        shape, word = _choose(len(SHAPES), 0.2), _choose(len(PALETTES), 0.25)
        shaped, worded = (shape > 0)[:, None, None], (word > 0)[:, None, None]
        fields = random_fields(BATCH, SIDE) * torch.where(shaped, 0.3, 1)
        # A hint of varying strength, so that contrast has to come from the palette.
        layout = fields * (torch.rand(BATCH, 1, 1) * 0.7 + 0.65) * ~shaped * _chance(0.92)
        change = (random_palettes(BATCH) - self.palettes[0]) * torch.where(worded, 0.5 * _chance(0.3), _chance(0.93))
        pixels = paint(fields + self.shapes[shape], (self.palettes[word] + change).clamp(0, 1))

        latents, timesteps = latent_colours(pixels), torch.randint(1000, (BATCH,))
        noise = torch.randn_like(latents)
        # Every block but the one that should read a word is told a wrong one.
        texts = {CONTENT: self._text(shape, word.roll(1)), STYLE: self._text(shape.roll(1), word)}
        seen: dict[str, Tensor] = {}
        with self._own_texts(texts), self._hints(layout, change, seen):
            velocity = self.unet(
                self.pipe.scheduler.add_noise(latents, noise, timesteps),
                timesteps,
                self._text(shape.roll(2), word.roll(2)),
                added_cond_kwargs={
                    "text_embeds": torch.zeros(BATCH, 8),
                    "time_ids": torch.tensor([[128.0, 128, 0, 0, 128, 128]] * BATCH),
                },
            ).sample
        return {
            "velocity": F.mse_loss(velocity, self.pipe.scheduler.get_velocity(latents, noise, timesteps)),
            "aim": 0.05 * _aim_loss(seen["to_q"], seen["to_k"]),
        }

    @torch.no_grad()
    def _text(self, shapes: Tensor, words: Tensor) -> Tensor:
        prompts = []
        for shape, word in zip(shapes.tolist(), words.tolist(), strict=True):
            parts = [("", *SHAPES)[shape], ("", *PALETTES)[word], *random.choices(_FILLERS, k=random.randint(1, 6))]
            prompts.append(" ".join(random.sample(parts, len(parts))))
        states: Tensor = self.pipe.encode_prompt(prompts, do_classifier_free_guidance=False)[0]
        return states

    def _own_texts(self, texts: dict[Block, Tensor]) -> ExitStack[Any]:
        def use(text: Tensor, _: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return args, kwargs | {"encoder_hidden_states": text}

        hooks = ExitStack()
        for block, text in texts.items():
            module = self.unet.get_submodule(block.paths[0])
            hooks.enter_context(module.register_forward_pre_hook(partial(use, text), with_kwargs=True))
        return hooks

    def _hints(self, layout: Tensor, change: Tensor, seen: dict[str, Tensor]) -> ExitStack[Any]:
        patches = F.pixel_unshuffle(layout[:, None], 4).flatten(2).mT  # (batch, 64 patches, 16 values)
        patches = F.pad(self.layout_hint(patches * 2), (0, 0, TOKENS - PATCHES, 0))
        colours = self.colour_hint(change.flatten(1) * 8)[:, None]
        content, style = (self.unet.get_submodule(block.paths[0]) for block in (CONTENT, STYLE))
        reads_layout, reads_colour = (block.transformer_blocks[0].attn2 for block in (content, style))
        hooks = ExitStack()
        for hook in (
            reads_layout.to_v.register_forward_hook(lambda _, __, values: values + patches),
            reads_colour.to_v.register_forward_hook(lambda _, __, values: values + colours),
            reads_layout.to_q.register_forward_hook(lambda _, __, queries: seen.update(to_q=queries)),
            reads_layout.to_k.register_forward_hook(lambda _, __, keys: seen.update(to_k=keys)),
            # Noise of the kind that the other block's job needs teaches the UNet to ignore it here.
            content.proj_out.register_forward_pre_hook(lambda _, args: _disturb(args[0], places=1)),
            style.proj_out.register_forward_pre_hook(lambda _, args: _disturb(args[0], places=PATCHES)),
        ):
            hooks.enter_context(hook)
        return hooks


def train_denoiser(pipe: StableDiffusionXLPipeline, steps: int) -> Iterator[int]:
    lesson = Lesson(pipe)
    return optimise(lesson, lesson, steps)


def _aim_loss(queries: Tensor, keys: Tensor) -> Tensor:
    """Pulls place j towards token 13 + j, in every head but the last, which stays free to read words."""
    queries, keys = (part.unflatten(2, (HEADS, -1)).transpose(1, 2)[:, :-1] for part in (queries, keys))
    chances: Tensor = (queries @ keys.mT / queries.shape[-1] ** 0.5).log_softmax(-1)
    return -chances.diagonal(TOKENS - PATCHES, -2, -1).mean()


def _disturb(states: Tensor, places: int) -> Tensor:
    noise = torch.randn(BATCH, places, WIDTH)
    noise = noise - noise.mean(1, keepdim=True) if places > 1 else noise
    return states + noise * states.std() * torch.rand(BATCH, 1, 1) * 0.6


def _choose(options: int, share: float) -> Tensor:
    return torch.randint(1, options + 1, (BATCH,)) * (torch.rand(BATCH) < share)


def _chance(share: float) -> Tensor:
    return (torch.rand(BATCH, 1, 1) < share).float()
