"""Counts the kernels and operations of a step at 1024 px. The counts are the same on every machine."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from PIL import Image

from blora_core.engine.devices import MemoryPlan
from blora_core.engine.sample import sample
from blora_core.engine.train import AHEAD, Trainer
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.training import Training

from .meta import Count, counting, meta_model


class Cost(NamedTuple):
    kernels: int  # Operators that are not views.
    tflop: float


def step_costs() -> dict[str, Cost]:
    with counting() as count:
        model = meta_model(MemoryPlan())
        trainer = Trainer(model, [Image.new("RGB", (1024, 1024))], "", Training())
        recipe = Recipe(model=find_model(SDXL).model, prompt="any", size=(1024, 1024))
        return {"training": _cost(count, iter(trainer)), "sampling": _cost(count, sample(model, recipe, {}))}


def _cost(count: Count, steps: Iterator[object]) -> Cost:
    """The mean of a few steps after the first, since one training step works ahead for the others."""
    deque(islice(steps, AHEAD), 0)
    count.kernels = count.flop = 0
    deque(islice(steps, AHEAD), 0)
    return Cost(round(count.kernels / AHEAD), round(count.flop / AHEAD / 1e12, 2))


if __name__ == "__main__":
    for name, cost in step_costs().items():
        print(f"A {name} step: {cost.kernels} kernels, {cost.tflop} TFLOP")
