"""Counts each method's operations and peak memory from two new 1024 px pictures to a first result, at full size.

A few steps of each training and drawing run on torch's `meta` device, and the rest are taken to cost the same.
"""

import gc
import tempfile
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import torch
from PIL import Image
from safetensors.torch import save_file

from blora_core.engine.devices import GIB, RESIDENT, SMALLEST, MemoryPlan, plan_for
from blora_core.engine.guides import Guide
from blora_core.engine.guides.edges import Edges
from blora_core.engine.guides.instant import Instant
from blora_core.engine.guides.style_aligned import AlignedWithPicture, at_strength, inverted
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.sample import Factors, mix, place, sample
from blora_core.engine.train import Trainer
from blora_core.store.card import Card
from blora_core.values.adapter import Adapter, Origin, Pair
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import AuxiliaryModel
from blora_core.values.training import TRAINING_METHODS, Training

from . import baselines
from .auxiliary_models import few_step_lora, random_controlnet, random_image_encoder, random_ip_adapter
from .meta import Count, counting, meta_model

PICTURE = Image.effect_noise((1024, 1024), 99).convert("RGB")
SPEC = find_model(SDXL)
LEARNS: dict[str, tuple[str, ...]] = {
    "b-lora": ("b-lora", "b-lora"),
    "consislora": ("consislora", "consislora", "consislora-style"),
    "controlnet": ("dreambooth",),
    "ziplora": ("dreambooth", "dreambooth", "ziplora"),
    "styledrop": ("dreambooth", "styledrop"),
    "style-aligned": ("dreambooth",),
    "instant": (),
    "instant, as a draft": (),
}


class Cost(NamedTuple):
    tflop: float
    gib: float


class Run:
    def __init__(self, count: Count, plan: MemoryPlan) -> None:
        self.count, self.model, self.left_out = count, meta_model(plan), 0.0
        self.model.profile, self.learned = SPEC.profile, list[dict[str, Pair]]()
        self.count.flop, self.count.peak = 0, count.now

    def steps(self, steps: Iterator[object], total: int, run: int) -> None:
        before = self.count.flop
        deque(islice(steps, run), 0)
        self.left_out += (self.count.flop - before) * (total - run) / run

    def learn(self, method: str) -> None:
        training, merging = TRAINING_METHODS[method].settings(Training()), method == "ziplora"
        trainer = Trainer(self.model, [PICTURE] * (1 + merging), "", training, self.learned[-1 - merging :])
        self.steps(iter(trainer), training.steps, trainer.ahead)
        trainer.method.frozen = [
            {name: type(pair)(*(part.cpu() for part in pair)) for name, pair in own.items()}
            for own in trainer.method.frozen
        ]
        counted = self.count.flop
        self.learned.append(trainer.pairs())
        self.count.flop = counted

    def draw(self, method: str) -> None:
        adapters: dict[str, Factors] = {}
        recipe = Recipe(model=SPEC.model, prompt="any", size=PICTURE.size, draft="draft" in method)
        for number, pairs in enumerate(self.learned[-1:] if method == "ziplora" else self.learned[-2:]):
            card = Card.of(adapter := Adapter(pairs, Origin(imported_whole=True)), str(number) * 24, "")
            adapters[card.id], recipe = (
                place(self.model, adapter, ""),
                recipe.but(styles=[*recipe.styles, card.as_style()]),
            )
        guides, steps = self._guides(method, recipe, adapters), recipe.effective_sampling.steps
        drawing = sample(self.model, recipe, adapters, guides)
        first = next(drawing)
        self.steps(drawing, steps - 1, 1)
        drawing.close()
        self.model.vae.decode(first.latents[-1:])

    def _guides(self, method: str, recipe: Recipe, adapters: dict[str, Factors]) -> Sequence[Guide]:
        model, profile = self.model, SPEC.profile
        if method == "style-aligned":
            latents = next(inversion := inverted(model, PICTURE, "", 50))
            self.steps(inversion, 50, 1)
            return [AlignedWithPicture(model, "", [latents] * 51, at_strength(1), mix(recipe, adapters))]
        if not method.startswith(("controlnet", "instant")):
            return []
        assert profile.controlnet
        with self.count.on_the_host() if model.plan.offload_controlnet else nullcontext():
            self._lend("controlnet", random_controlnet(model.unet))
        guides: list[Guide] = [Edges(model, profile.controlnet, PICTURE, 0.5)]
        if method.startswith("instant"):
            with torch.device("meta"), self.count.on_the_host():
                self._lend("ip_adapter", random_ip_adapter(model.unet, 1024))
                self._lend("image_encoder", random_image_encoder(full_size=True))
            guides.append(Instant(model, [PICTURE], 1))
        if recipe.draft:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):  # Of no values.
                save_file(few_step_lora(model.unet), Path(folder, "lora"))
                model.profile = profile.but(draft=AuxiliaryModel(name="", source=folder, file="lora"))
                assert model.draft
            self.count.peak = self.count.now  # The twin's empty weights were never anywhere.
        return guides

    def _lend(self, role: str, stand_in: object) -> None:
        self.model.auxiliary_model(role, SPEC.profile.auxiliary_models[role], lambda: stand_in)


def cost_of(method: str, free_gib: float) -> Cost:
    gc.collect()
    with counting() as count:
        run = Run(count, plan_for(round(free_gib * GIB), fast=False))
        for training in LEARNS[method]:
            run.learn(training)
        run.draw(method)
        return Cost((count.flop + run.left_out) / 1e12, count.peak / GIB)


def official_tflop() -> float:
    """Two trainings by the official recipe, and stock diffusers' picture."""
    with counting() as count, patch("torch.autocast", lambda *_, **__: nullcontext()):  # `meta` has none.
        pipe = random_sdxl("meta", torch.float16)
        for part in (pipe.unet, pipe.vae):
            part.requires_grad_(False)
        text = [torch.empty(shape, dtype=torch.float16, device="meta") for shape in ((1, 77, 2048), (1, 1280))]
        pipe.encode_prompt = lambda *_, **__: (text[0], None, text[1], None)
        step, count.flop = baselines.training_step(pipe, PICTURE, official=True), 0
        step()
        learning = 2 * Training().steps * count.flop
        count.flop = 0
        added = {"text_embeds": text[1], "time_ids": text[1][:, :6]}
        pipe.unet(text[0].new_empty(1, 4, 128, 128), 1, text[0], added_cond_kwargs=added)
        drawing, count.flop = 100 * count.flop, 0
        pipe.vae.decode(torch.empty(1, 4, 128, 128, device="meta"))
        return (learning + drawing + count.flop) / 1e12


def main() -> None:
    print(f"The official recipe: {official_tflop():,.0f} TFLOP", flush=True)
    for method in LEARNS:
        roomy, tight = cost_of(method, RESIDENT), cost_of(method, SMALLEST)
        print(
            f"{method}: {roomy.tflop:,.0f} TFLOP and {roomy.gib:.1f} GiB; {tight.gib:.1f} GiB under the smallest plan",
            flush=True,
        )


if __name__ == "__main__":
    main()
