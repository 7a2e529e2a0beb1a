"""Holds the memory plans to their thresholds without a card.

The engine runs at full size on torch's `meta` device, where a tensor has a size and no values, and the bytes of
the live ones are counted. That leaves out what a real card adds: its allocator's slack and its kernels' workspaces.
"""

import weakref
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from blora_core.engine.devices import GIB, RESIDENT, ROOMY, MemoryPlan, plan_for
from blora_core.engine.model import Encoded, Model
from blora_core.engine.sample import place, sample
from blora_core.engine.train import Trainer
from blora_core.jobs.runner import ADAPTERS_KEPT
from blora_core.store.card import Card
from blora_core.values.adapter import Adapter, Origin
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Sampling, Training

from blora_core.engine.random_sdxl import random_sdxl

aten = torch.ops.aten
SMALLEST = 7  # The GiB that an 8 GB card leaves free.


class Count(TorchDispatchMode):
    """Counts the bytes on the `meta` device, and makes up the values that are read back from it."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.live: set[int] = set()
        self.now = self.peak = 0

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operator is aten._local_scalar_dense.default and args[0].is_meta:
            return args[0].dtype == torch.bool  # Everything is finite, and nothing has overflowed.
        if operator is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        result = operator(*args, **kwargs)
        for value in tree_leaves(result):
            if (
                isinstance(value, torch.Tensor)
                and value.is_meta
                and id(held := value.untyped_storage()) not in self.live
            ):
                self.live.add(id(held))
                self.now += held.nbytes()
                weakref.finalize(held, self._free, id(held), held.nbytes())
        self.peak = max(self.peak, self.now)
        return result

    def _free(self, key: int, size: int) -> None:
        self.live.remove(key)
        self.now -= size


def busy_day(pipe: Any, plan: MemoryPlan) -> Iterator[str]:
    """Two trainings at 1024 px with mixes between their steps. Yields the name of each stage as it ends."""
    with patch("blora_core.engine.model.cpu_offload", lambda encoder, _: encoder.to_empty(device="cpu")):
        model = Model(pipe, torch.device("meta"), plan)
    text = Encoded(*(torch.empty(shape, dtype=model.dtype, device="meta") for shape in ((1, 77, 2048), (1, 1280))))
    vars(model)["encode_text"] = lambda _: text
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


def peaks(plan: MemoryPlan) -> dict[str, float]:
    def attention(*tensors: torch.Tensor, **_: object) -> Any:  # Left to itself, `meta` keeps the whole matrix.
        return aten._scaled_dot_product_flash_attention_for_cpu(*tensors)[0]

    found = {}
    with Count() as count, patch("torch.nn.functional.scaled_dot_product_attention", attention):
        for stage in busy_day(random_sdxl("meta", torch.float16), plan):
            found[stage], count.peak = round(count.peak / GIB, 1), count.now
    return {stage: peak for stage, peak in found.items() if stage}


def main() -> None:
    for free in (RESIDENT, ROOMY, SMALLEST):
        found = peaks(plan_for(free * GIB, fast=False))
        print(f"With {free} GiB free, the tensors' peaks in GiB: {found}", flush=True)
        if max(found.values()) >= free:
            raise SystemExit("That does not fit.")


if __name__ == "__main__":
    main()
