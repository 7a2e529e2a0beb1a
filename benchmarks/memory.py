"""Holds the memory plans to their thresholds without a card.

The engine runs at full size on torch's `meta` device, where a tensor has a size and no values, and the bytes of
the live ones are counted, with those that graphs hold. That leaves out what a real card adds: its allocator's slack
and its kernels' workspaces.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice

from PIL import Image

from blora_core.engine.devices import (
    GIB,
    GRAPHS,
    RESIDENT,
    ROOMY,
    ROOMY_MAC,
    SMALLEST,
    WHOLE,
    WHOLE_MAC,
    MemoryPlan,
    mac_plan_for,
    plan_for,
)
from blora_core.engine.guides import Guide
from blora_core.engine.guides.edges import Edges
from blora_core.engine.guides.source import Redraw
from blora_core.engine.sample import place, sample
from blora_core.engine.train import AHEAD, Trainer
from blora_core.jobs.runner import ADAPTERS_KEPT
from blora_core.store.card import Card
from blora_core.values.adapter import Adapter, Origin, Pair
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import SDXL_AUXILIARY_MODELS, Sampling
from blora_core.values.training import B_LORA, DREAMBOOTH, STYLEDROP, ZIPLORA, Training, TrainingMethod

from .auxiliary_models import random_controlnet
from .meta import Count, counting, meta_model

PICTURE = Image.effect_noise((1024, 1024), 99).convert("RGB")
SMALLEST_MAC = 16  # The GiB that a Mac with 24 GB, the least for SDXL, lends its GPU.
CONTROLNET = SDXL_AUXILIARY_MODELS["controlnet"]


def busy_day(plan: MemoryPlan, count: Count) -> Iterator[str]:
    """Two trainings at 1024 px with pictures between their steps. Yields each stage's name as it ends."""
    model = meta_model(plan)
    yield ""
    paused = iter(trainer := Trainer(model, [PICTURE], "", Training()))  # Its name keeps its batch alive.
    next(paused)
    adapter = Adapter(trainer.pairs(), Origin())
    card, kept = Card.of(adapter, "0" * 24, ""), [place(model, adapter, "") for _ in range(ADAPTERS_KEPT)]
    running = iter(Trainer(model, [PICTURE], "", Training()))
    roles = {"content": card.as_content(), "styles": [card.as_style()], "sampling": Sampling(steps=2)}
    recipe = Recipe.model_validate({"model": find_model(SDXL).model, "size": PICTURE.size} | roles)

    def train() -> None:
        list(islice(running, AHEAD))

    def draw(recipe: Recipe, guides: Sequence[Guide] = ()) -> None:
        *_, last = sample(model, recipe, {card.id: kept[0]}, guides)
        model.vae.decode(last.latents)

    def controlnet() -> object:
        peak = count.peak
        with count.on_the_host() if plan.offload_controlnet else nullcontext():
            net = random_controlnet(model.unet)
        count.peak = max(peak, count.now)  # It is made in 32 bits, but a real one is loaded in 16.
        return net

    train()
    yield "training"
    redraw = Redraw(model, recipe, PICTURE, 1)
    model.auxiliary_model("controlnet", CONTROLNET, controlnet)
    draw(recipe, [redraw, Edges(model, CONTROLNET, PICTURE, 1)])
    yield "a kept composition"
    for side in (1024, 1536):  # The second is the largest that is decoded whole.
        draw(recipe.but(size=(side, side)))
        yield f"a mix at {side} px"
    train()
    yield "training"


def peaks(plan: MemoryPlan) -> dict[str, float]:
    """Each stage's highest, in GiB."""
    found: dict[str, float] = {}
    gc.collect()
    with counting() as count:
        for stage in busy_day(plan, count):
            found[stage] = max(found.get(stage, 0), round(count.peak / GIB, 1))
            count.peak = count.now
    return {stage: peak for stage, peak in found.items() if stage}


def training_peak(method: TrainingMethod, plan: MemoryPlan, *, mac: bool = False) -> float:
    """The GiB that one training takes by itself, up to the step at which its graphs are checked again."""
    gc.collect()
    with counting(mac=mac) as count:
        model, parents = meta_model(plan), list[dict[str, Pair]]()
        if method is ZIPLORA:
            parents = 2 * [Trainer(model, [PICTURE], "", DREAMBOOTH.settings(Training())).pairs()]
        count.peak = count.now
        list(Trainer(model, [PICTURE] * (len(parents) or 1), "", method.settings(Training()).but(steps=2), parents))
        return round(count.peak / GIB, 1)


def main() -> None:
    for free in (RESIDENT, GRAPHS, ROOMY, SMALLEST):
        plan = plan_for(free * GIB, fast=True)
        report(f"With {free} GiB free", peaks(plan), free - plan.headroom)
    whole = (DREAMBOOTH, STYLEDROP, ZIPLORA)
    for free in (WHOLE, RESIDENT, GRAPHS):
        plan = plan_for(free * GIB, fast=True)
        report(f"With {free} GiB free", {one.label: training_peak(one, plan) for one in whole}, free - plan.headroom)
    for allowed in (WHOLE_MAC, ROOMY_MAC, SMALLEST_MAC):
        plan = mac_plan_for(allowed * GIB)
        found = {one.label: training_peak(one, plan, mac=True) for one in (B_LORA, *whole)}
        report(f"On a Mac that allows {allowed} GiB", found, allowed)


def report(machine: str, found: dict[str, float], room: float) -> None:
    print(f"{machine}, the peaks in GiB: {found}", flush=True)
    if max(found.values()) > room:
        raise SystemExit("That does not fit.")


if __name__ == "__main__":
    main()
