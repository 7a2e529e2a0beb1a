"""SDXL at its real size, in 16 bits. Run with `pytest -m slow`; these need 16 GB of memory, or a card."""

import gc
import os
import shutil
import sys
import time

import numpy as np
import psutil
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from benchmarks.auxiliary_models import random_controlnet
from blora_core.engine.devices import GIB
from blora_core.engine.guides.edges import Edges
from blora_core.engine.guides.source import Redraw
from blora_core.engine.hardware import find_device
from blora_core.engine.load import FP16_VAE, load_model
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.sample import place, sample
from blora_core.engine.train import Trainer
from blora_core.store.card import Card
from blora_core.values.adapter import Adapter, Origin
from blora_core.values.model_spec import SDXL, find_controlnet, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Sampling
from blora_core.values.training import Training

from .checkpoint import single_file
from .support import CAT, ROOT

pytestmark = pytest.mark.slow
DEVICE = find_device(None)
SIZE = (32, 32) if DEVICE == "cpu" else (1024, 1024)  # Most CPUs only emulate float16.


@pytest.fixture(scope="module")
def random_weights(tmp_path_factory):
    random_sdxl(DEVICE, torch.float16).save_pretrained(folder := tmp_path_factory.mktemp("sdxl"))
    yield folder
    shutil.rmtree(folder)


def train_and_draw(source, fast=False):
    """Two training steps, each followed by a mix."""
    spec = find_model(str(source))
    model = load_model(spec, DEVICE, dtype=torch.float16, fast=fast)
    trainer = Trainer(model, [Image.open(CAT).resize(SIZE)], "A [v]", Training(steps=2))
    for _ in trainer:
        adapter = Adapter(trainer.pairs(), Origin())
        card = Card.of(adapter, adapter.fingerprint, "cat")
        recipe = Recipe(
            model=spec.model, content=card.as_content(), styles=[card.as_style()], size=SIZE, sampling=Sampling(steps=2)
        )
        *_, frame = sample(model, recipe, {card.id: place(model, adapter, "cat")})
        picture = model.vae.decode(frame.latents)

    assert (len(adapter.pairs), trainer.weights.numel()) == (160, 28_180_480)
    assert sum(weight.numel() for weight in model.unet.parameters()) == 2_567_463_684
    assert all(pair.up.any() for pair in adapter.pairs.values())
    assert picture.size == SIZE
    assert np.asarray(picture).std() > 1
    return model


def test_random_weights_load_train_mix_and_decode(random_weights):
    assert train_and_draw(random_weights).vae.decoder.dtype == torch.float16


LOAD = """
import sys, torch; from blora_core.values.model_spec import find_model; from blora_core.engine import load
pipe = load.load_model(find_model(sys.argv[1]), "cpu", dtype=torch.float16).pipe
for part in (pipe.unet, pipe.text_encoder, pipe.text_encoder_2):
    for weight in part.parameters():
        weight.add_(0)  # As if none stayed in its file.
"""


def cache_as(repository, folder, cache):
    """Put a folder in the Hub client's cache, as if it had been downloaded."""
    entry, commit = cache / f"models--{repository.replace('/', '--')}", "0" * 40
    for part in ("refs", "snapshots"):
        (entry / part).mkdir(parents=True)
    (entry / "refs/main").write_text(commit)
    (entry / "snapshots" / commit).symlink_to(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's counters")
@pytest.mark.parametrize("kind", ["16-bit download", "32-bit folder", "single file"])
def test_loading_fits_15_gb_of_host_memory(random_weights, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache := tmp_path / "hub"))
    cache_as(SDXL, random_weights, cache)
    cache_as(FP16_VAE, random_weights / "vae", cache)
    source = SDXL
    if kind == "32-bit folder":
        shutil.copytree(random_weights, source := tmp_path / "model")
        for path in source.glob("*/*.safetensors"):
            save_file({name: value.float() for name, value in load_file(path).items()}, path, {"format": "pt"})
    elif kind == "single file":
        save_file(single_file(random_weights), source := tmp_path / "model.safetensors")

    process, peak = psutil.Popen([sys.executable, "-c", LOAD, source], cwd=ROOT), 0
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)  # Without mapped files, which the system takes back at need.
        time.sleep(0.02)
    shutil.rmtree(tmp_path)

    print(f"{kind}: {peak / 1e9:.1f} GB")
    assert process.returncode == 0
    assert 7e9 < peak < 15e9


@pytest.mark.skipif(not os.getenv("SDXL_WEIGHTS"), reason="set SDXL_WEIGHTS to a hub id, folder or checkpoint")
def test_real_weights_load_train_mix_and_decode():
    assert train_and_draw(os.environ["SDXL_WEIGHTS"]).dtype == torch.float16


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize(("share", "full_speed"), [(14.5, True), (7.2, False)], ids=["16 GB", "8 GB"])
def test_it_fits_what_a_small_card_leaves_free(random_weights, share, full_speed):
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, share * GIB / torch.cuda.mem_get_info()[1]))
    try:
        model = train_and_draw(random_weights, fast=True)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert (model.graphs.enabled, model.plan.checkpointing) == (full_speed, not full_speed)


def test_random_weights_keep_a_composition_by_img2img_and_a_controlnet(random_weights, tmp_path):
    model = load_model(spec := find_model(str(random_weights)), DEVICE, dtype=torch.float16)
    (net := random_controlnet(model.unet)).save_pretrained(tmp_path)
    assert sum(weight.numel() for weight in net.parameters()) == 1_251_014_160
    del net
    picture, recipe = (
        Image.open(CAT).resize(SIZE),
        Recipe(model=spec.model, prompt="a", size=SIZE, sampling=Sampling(steps=2)),
    )
    redraw, edges = Redraw(model, recipe, picture, 0.5), Edges(model, find_controlnet(str(tmp_path)), picture, 1)

    alone, both = (next(sample(model, recipe, {}, guides)).latents for guides in ([redraw], [redraw, edges]))

    assert both.isfinite().all()
    assert not torch.equal(alone, both)
    shutil.rmtree(tmp_path)
