"""Times a draft beside stock diffusers' 50-step picture, at SDXL's full size with random weights.

The draft and both decodings are timed whole. Stock's steps are timed for a few, and extrapolated to 50.
"""

import argparse
import copy
import statistics
import tempfile
import time
from collections import deque
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import save_file

from blora_core.engine.devices import choose_plan
from blora_core.engine.hardware import find_device
from blora_core.engine.model import Model
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.sample import sample
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import AuxiliaryModel, Profile

from .auxiliary_models import few_step_lora


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1024 if torch.cuda.is_available() else 512)
    parser.add_argument("--shrink", type=int, default=1, choices=[1, 5, 10], help="a smaller model, to rehearse with")
    options, device = parser.parse_args(), torch.device(find_device(None))
    plan, size = choose_plan(device, fast=True), (options.side, options.side)
    pipe = random_sdxl(str(device), torch.float32 if device.type == "cpu" else torch.float16, options.shrink)

    ends: list[float] = []

    def note(*given: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        given[-1]["latents"].sum().item()  # This waits for the device.
        ends.append(time.perf_counter())
        return {}

    own_vae, pipe.vae = pipe.vae, torch.nn.Module.to(copy.deepcopy(pipe.vae), pipe.unet.dtype)
    pipe.to(device).set_progress_bar_config(disable=True)
    pipe("A fox", width=options.side, height=options.side, num_inference_steps=4, callback_on_step_end=note)
    decoding, step = time.perf_counter() - ends[-1], statistics.median(b - a for a, b in pairwise(ends))
    stock, pipe.vae = 50 * step + decoding, own_vae
    print(f"Stock: {step:.2f} s a step and {decoding:.2f} s to decode, so {stock:.1f} s for 50 steps", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        save_file(few_step_lora(pipe.unet), Path(folder, "lora"))
        model = Model(pipe, device, plan, profile=Profile(draft=AuxiliaryModel(name="", source=folder, file="lora")))
        started = time.perf_counter()
        assert model.draft
        print(f"Loading the LoRA: {time.perf_counter() - started:.1f} s", flush=True)
    recipe = Recipe(model=find_model(SDXL).model, prompt="A fox", size=size, draft=True)
    for _ in range(3 if plan.graphs else 1):  # The first two record and check.
        started = time.perf_counter()
        model.vae.decode(deque(sample(model, recipe, {}), 1)[0].latents)
        draft = time.perf_counter() - started
    print(f"A draft: {draft:.1f} s, which is {stock / draft:.1f} times less")


if __name__ == "__main__":
    main()
