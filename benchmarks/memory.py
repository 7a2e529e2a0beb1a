"""Holds the memory plans to their thresholds without a card.

The engine runs at full size on torch's `meta` device, where a tensor has a size and no values, and the bytes of
the live ones are counted. That leaves out what a real card adds: its allocator's slack and its kernels' workspaces.
"""

from collections.abc import Iterator
from contextlib import nullcontext

from PIL import Image

from blora_core.engine.devices import GIB, GRAPHS, RESIDENT, ROOMY, SMALLEST, MemoryPlan, plan_for
from blora_core.engine.guides.edges import Edges
from blora_core.engine.guides.source import Redraw
from blora_core.engine.sample import place, sample
from blora_core.engine.train import Trainer
from blora_core.jobs.runner import ADAPTERS_KEPT
from blora_core.store.card import Card
from blora_core.values.adapter import Adapter, Origin
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import SDXL_AUXILIARY_MODELS, Sampling
from blora_core.values.training import Training

from .auxiliary_models import random_controlnet
from .meta import Count, counting, meta_model


def busy_day(plan: MemoryPlan, count: Count) -> Iterator[str]:
    """Two trainings at 1024 px with mixes between their steps. Yields the name of each stage as it ends."""
    model = meta_model(plan)
    yield ""
    picture = Image.new("RGB", (1024, 1024))
    paused = iter(trainer := Trainer(model, [picture], "", Training()))  # Its name keeps its batch alive.
    next(paused)
    adapter = Adapter(trainer.pairs(), Origin())
    card, kept = Card.of(adapter, "0" * 24, ""), [place(model, adapter, "") for _ in range(ADAPTERS_KEPT)]
    next(running := iter(Trainer(model, [picture], "", Training())))
    next(running)
    yield "training"
    for side in (1024, 1536):  # The second is the largest that is decoded whole.
        roles = {"content": card.as_content(), "styles": [card.as_style()], "sampling": Sampling(steps=1)}
        recipe = Recipe.model_validate({"model": find_model(SDXL).model, "size": (side, side)} | roles)
        (frame,) = sample(model, recipe, {card.id: kept[0]})
        model.vae.decode(frame.latents)
        yield f"a mix at {side} px"
    recipe, striped = recipe.but(size=picture.size), Image.effect_noise(picture.size, 99).convert("RGB")
    with count.on_the_host() if plan.offload_controlnet else nullcontext():
        model.auxiliary_model("controlnet", SDXL_AUXILIARY_MODELS["controlnet"], lambda: random_controlnet(model.unet))
    guides = [Redraw(model, recipe, picture, 0.5), Edges(model, SDXL_AUXILIARY_MODELS["controlnet"], striped, 1)]
    (frame,) = sample(model, recipe, {card.id: kept[0]}, guides)
    model.vae.decode(frame.latents)
    yield "a kept composition"


def peaks(plan: MemoryPlan) -> dict[str, float]:
    found = {}
    with counting() as count:
        for stage in busy_day(plan, count):
            found[stage], count.peak = round(count.peak / GIB, 1), count.now
    return {stage: peak for stage, peak in found.items() if stage}


def main() -> None:
    for free in (RESIDENT, GRAPHS, ROOMY, SMALLEST):
        found = peaks(plan_for(free * GIB, fast=False))
        print(f"With {free} GiB free, the tensors' peaks in GiB: {found}", flush=True)
        if max(found.values()) >= free:
            raise SystemExit("That does not fit.")


if __name__ == "__main__":
    main()
