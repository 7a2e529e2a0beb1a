"""Finding and loading models and hub adapters. The hub is a small server on this machine."""

import shutil
import subprocess
import sys

import pytest
import torch
from diffusers import StableDiffusionXLPipeline, UNet2DConditionModel
from PIL import Image
from playwright.sync_api import expect
from safetensors.torch import load_file, save_file

from benchmarks.meta import counting
from benchmarks.processes import BLORA, Process, Server, wait_for
from benchmarks.visitor import Visitor
from blora_core import InputError
from blora_core.cli import main
from blora_core.engine.load import FP16_VAE, load_model
from blora_core.engine.sample import scheduler_for
from blora_core.engine.train import Trainer
from blora_core.store.hub import HubAdapter
from blora_core.values.adapter import read_adapter
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.settings import Sampling
from blora_core.values.training import Training

from .browsing import click, open_tab
from .checkpoint import single_file
from .support import (
    HOUSE,
    RECORDINGS,
    ROOT,
    TINY,
    error,
    final_latents,
    finish,
    pixel_gap,
    request_of,
    run_blora,
    tiny_recipe,
    weights_of,
)


def as_fp16_variant(folder):
    shutil.copytree(TINY, folder)
    for path in list(folder.glob("*/*.safetensors")):
        save_file(
            {name: value.half() for name, value in load_file(path).items()},
            path.with_suffix(".fp16.safetensors"),
            {"format": "pt"},
        )
        if path.parent.name != "vae":
            path.unlink()
    return folder


def test_a_folder_of_16_bit_files_loads_with_its_vae_encoding_in_float32(tiny, tmp_path):
    spec = find_model(str(as_fp16_variant(tmp_path / "model")))

    model = load_model(spec, "cpu", dtype=torch.float16)

    assert (spec.profile.side, spec.profile.training.lr, spec.profile.training.steps) == (128, 5e-5, 1000)
    assert (model.dtype, model.pipe.text_encoder.dtype, model.vae.encoder.dtype) == (
        torch.float16,
        torch.float16,
        torch.float32,
    )
    assert error(final_latents(model, tiny_recipe()), final_latents(tiny, tiny_recipe())) < 0.01


def test_sdxl_downloads_in_16_bits_with_both_vaes(hub, tmp_path):
    hub.folders |= {SDXL: as_fp16_variant(tmp_path / "sdxl"), FP16_VAE: TINY / "vae"}
    code = f"""
import torch; from blora_core.values.model_spec import find_model; from blora_core.engine.load import load_model
model = load_model(find_model({SDXL!r}), "cpu", dtype=torch.float16)
weights = model.vae.encoder.quant_conv.weight
assert (model.dtype, model.vae.decoder.dtype, weights.dtype) == (torch.float16, torch.float16, torch.float32)
assert not torch.equal(weights, weights.half().float())
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
    hub.requests.clear()
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
    assert not hub.requests


def test_a_hub_model_loads_and_a_failed_download_is_an_error(hub, tmp_path):
    hub.folders["someone/tiny"] = TINY
    options = ["stylize", "--prompt", "a fox", "--size", "64x64", "--steps", 1, "--out", tmp_path / "a.png", "--model"]

    failed = run_blora(*options, SDXL)

    assert (failed.returncode, len(failed.stderr.splitlines())) == (2, 1)
    assert "SDXL could not be downloaded" in failed.stderr
    assert not (tmp_path / "a.png").exists()
    assert run_blora(*options, "someone/tiny").returncode == 0


def test_a_single_checkpoint_file_draws_what_its_folder_does(hub, tmp_path):
    hub.folders[SDXL] = TINY
    save_file(single_file(TINY), tmp_path / "model.safetensors")
    options = ["stylize", "--prompt", "a fox", "--size", "64x64", "--steps", 2, "--model"]

    done = run_blora(*options, tmp_path / "model.safetensors", "--out", tmp_path / "file.png")
    main(map(str, [*options, TINY, "--out", tmp_path / "folder.png"]))

    assert done.returncode == 0, done.stderr
    hub.requests.clear()
    assert run_blora(*options, tmp_path / "model.safetensors", "--out", tmp_path / "again.png").returncode == 0
    assert not hub.requests
    assert pixel_gap(tmp_path / "file.png", tmp_path / "folder.png") == 0


def test_an_adapter_imports_from_the_hub(hub, tmp_path, visit):
    hub.folders["someone/layouts"] = RECORDINGS / "layouts"
    with Server(tmp_path, TINY) as server:
        page = visit(server)
        open_tab(page, "Library")
        click(page, "Import an adapter")

        for reference, notice in [
            ("/etc/passwd", "looks like"),
            ("someone/else", "could not be downloaded"),
            ("https://huggingface.co/someone/layouts/tree/main", "has 6"),
        ]:
            page.get_by_label("Hugging Face id").fill(reference)
            click(page, "Import from Hugging Face")
            expect(page.locator("#notice")).to_contain_text(notice)

        hub.finishing.clear()
        page.get_by_label("Hugging Face id").fill("hf.co/someone/layouts/resolve/main/double_prefix.safetensors")
        click(page, "Import from Hugging Face")
        expect(page.locator("#import")).to_contain_text("Downloading")
        hub.go_on()
        expect(page.locator("#notice")).to_contain_text("Imported double_prefix")
        (card,) = server.studio().library.cards()
        assert weights_of(server.studio(), card) == read_adapter(HOUSE).fingerprint


def test_without_the_scoring_model_pictures_come_and_the_page_says_why(hub, quick, tmp_path):
    with Server(tmp_path, quick, BLORA_SCORER="someone/missing") as server:
        visitor = Visitor(server.url)
        visitor.click("stage", "example", "0")
        wait_for(lambda: 'id="result"' in visitor.act("tick"))

        visitor.click("stage", "more", server.studio().library.history()[0])

        wait_for(lambda: "scoring model someone/missing could not be downloaded" in visitor.act("tick"))
        assert wait_for(lambda: len(server.studio().library.history()) == 5)


@pytest.mark.parametrize(
    ("name", "cause"), [("model.ckpt", "not a .safetensors"), ("empty", "not a diffusers"), ("nowhere", "not found")]
)
def test_what_is_not_a_model_is_refused(tmp_path, name, cause):
    (tmp_path / "model.ckpt").touch()
    (tmp_path / "empty").mkdir()

    with pytest.raises(InputError, match=cause):
        find_model(str(tmp_path / name))


def test_a_killed_download_leaves_nothing_and_does_not_make_later_starts_say_downloading(hub, tmp_path):
    hub.folders["someone/tiny"] = TINY
    hub.finishing.clear()
    with Process(tmp_path, "someone/tiny", [*BLORA, "worker"]) as worker:
        wait_for(lambda: any("downloading someone/tiny" in report.activity for report in worker.jobs.workers()))
        wait_for(lambda: list((tmp_path / "hub").rglob("*.incomplete")))
        worker.signal_all()
        hub.go_on()

        worker.start()
        worker.wait_for_workers()

        assert not list((tmp_path / "hub").rglob("*.incomplete"))
        assert not any(report.activity for report in worker.jobs.workers() if report.ready)


def test_a_silent_hub_is_given_up_on(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    hub.answering.clear()
    code = f"""
from pathlib import Path; from blora_core.store.hub import HubAdapter
HubAdapter.parse("someone/style").download(Path({str(tmp_path)!r}), print, anonymously=True)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, timeout=60)

    assert "InputError: someone/style could not be downloaded: timed out" in done.stderr


@pytest.mark.parametrize(
    ("reference", "meant"),
    [
        (" a/b ", (None, "")),
        ("a/b/c.safetensors", (None, "c.safetensors")),
        ("https://huggingface.co/a/b/", (None, "")),
        ("huggingface.co/a/b/tree/main", ("main", "")),
        ("https://hf.co/a/b/tree/v2/styles", ("v2", "styles")),
        ("https://huggingface.co/a/b/blob/main/c.safetensors", ("main", "c.safetensors")),
        ("https://huggingface.co/a/b/resolve/main/my%20ink.safetensors?download=true", ("main", "my ink.safetensors")),
    ],
)
def test_every_address_of_an_adapter_is_understood(reference, meant):
    assert HubAdapter.parse(reference) == ("a/b", *meant)


def test_a_worker_without_its_model_leaves_every_job_to_one_that_has_it(quick, tmp_path):
    broken = shutil.copytree(quick, tmp_path / "elsewhere" / "mini")
    (broken / "text_encoder" / "model.safetensors").write_bytes(b"cut short")
    with Process(tmp_path, quick, [*BLORA, "worker"]) as healthy, Process(tmp_path, broken, [*BLORA, "worker"]):
        wait_for(lambda: sorted((report.ready, report.failed) for report in healthy.jobs.workers()) == [(0, 1), (1, 0)])
        studio = healthy.studio()

        outputs = [studio.create(request_of(prompt="A star", seed=seed, no_finish=True))[0] for seed in range(10)]

        finish(studio, *(output.key for output in outputs))
        assert len(studio.library.history()) == 10


def test_a_pruned_model_without_attention_in_its_middle_trains_and_draws_as_diffusers_does(tmp_path):
    pipe = StableDiffusionXLPipeline.from_pretrained(TINY, dtype=torch.float32)
    pipe.unet = UNet2DConditionModel.from_config(pipe.unet.config, mid_block_type="UNetMidBlock2D")
    pipe.save_pretrained(tmp_path)
    model, seeded = load_model(find_model(str(tmp_path)), "cpu"), torch.Generator().manual_seed(0)

    stock = pipe("a fox", num_inference_steps=2, generator=seeded, output_type="latent").images

    assert error(final_latents(model, tiny_recipe(content=None, styles=[], prompt="a fox")), stock) < 2e-5
    assert next(iter(Trainer(model, [Image.new("RGB", (64, 64))], "A [v]", Training(rank=2)))).gradient_norm > 0


def marked_checkpoint(path, *marks):
    save_file({name: torch.zeros(1) for name in ("model.weight", *marks)}, path)
    return find_model(str(path))


def test_an_edm_checkpoint_and_a_cut_one_are_refused_before_anything_is_loaded(tmp_path):
    with pytest.raises(InputError, match=r"Playground 2\.5"):
        marked_checkpoint(path := tmp_path / "model.safetensors", "edm_mean", "edm_std")
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match="incomplete: download it again"):
        find_model(str(path))


@pytest.mark.parametrize(
    ("name", "timesteps"),
    [
        ("sdxl_lightning_2step", [999, 499]),
        ("sd_xl_turbo_1.0_fp16", [999, 749, 499, 249]),
        ("dreamshaperXL_v21TurboDPMSDE", [999, 749, 499, 249]),
        ("turbocharged_cars", list(range(981, 0, -20))),
    ],
)
def test_a_few_step_checkpoint_starts_from_the_last_timestep(tiny, tmp_path, name, timesteps):
    sampling = marked_checkpoint(tmp_path / f"{name}.safetensors").profile.sampling

    assert scheduler_for(tiny, sampling).timesteps.tolist() == timesteps


@pytest.mark.parametrize("sampler", ["euler", "dpm++", "ddim"])
def test_trailing_timesteps_can_be_chosen_for_every_sampler(tiny, sampler):
    sampling = tiny_recipe().sampling.using(sampler).but(steps=1, spacing="trailing")

    assert scheduler_for(tiny, sampling).timesteps.tolist() == [999]


@pytest.mark.parametrize("spacing", ["model", "trailing"])
def test_a_model_with_zero_terminal_snr_spreads_its_steps_under_dpm(tiny, monkeypatch, tmp_path, spacing):
    schedule = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True}
    monkeypatch.setattr(tiny.pipe, "scheduler", tiny.pipe.scheduler.from_config(tiny.pipe.scheduler.config, **schedule))

    timesteps = scheduler_for(tiny, Sampling(spacing=spacing).using("dpm++")).timesteps

    assert (len(timesteps), int((timesteps > 973).sum())) == (20, spacing == "trailing")
    assert marked_checkpoint(tmp_path / "a.safetensors", "v_pred", "ztsnr").profile.sampling.spacing == "trailing"


@pytest.mark.parametrize(("side", "tiled"), [(1024, False), (1536, True)])
def test_a_vae_that_needs_float32_decodes_whole_only_what_the_plan_has_room_for(side, tiled):
    model = load_model(find_model(str(TINY)), "cpu", dtype=torch.float16)
    model.vae.decoder.to("meta")

    with counting():
        model.vae.decode(torch.empty(1, 4, side // 8, side // 8, device="meta"))

    assert (model.vae.decoder.dtype, model.vae.decoder.use_tiling) == (torch.float32, tiled)
