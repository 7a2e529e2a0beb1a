"""Finding and loading models and hub adapters. The hub is a small server on this machine."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import load_file, save_file

from benchmarks.processes import BLORA, Server, wait_for
from benchmarks.visitor import Visitor
from blora_core import InputError
from blora_core.cli import main
from blora_core.engine.devices import GIB, default_model
from blora_core.engine.load import FP16_VAE, load_model
from blora_core.values.adapter import read_adapter
from blora_core.values.model_spec import SDXL, find_model

from .browsing import click, open_tab
from .checkpoint import single_file
from .support import HOUSE, RECORDINGS, ROOT, TINY, error, final_latents, pixel_gap, tiny_recipe, weights_of


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Folders by repository id."""
    folders = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            parts = urlsplit(self.path).path.removeprefix("/api/models").strip("/").split("/")
            folder, body = folders.get("/".join(parts[:2])), None
            files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.*")} if folder else {}
            if files and parts[2:3] == ["resolve"]:
                body = files.get("/".join(parts[4:]))
            elif files and parts[2:3] == ["tree"]:
                body = json.dumps(
                    [
                        {"type": "file", "path": n, "size": len(d), "oid": hashlib.sha1(d).hexdigest()}
                        for n, d in files.items()
                    ]
                ).encode()
            elif files:
                siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
                body = json.dumps({"id": "/".join(parts[:2]), "sha": "0" * 40, "siblings": siblings}).encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            if not body:
                self.send_header("X-Error-Code", "EntryNotFound" if files else "RepoNotFound")
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        yield folders
        server.shutdown()


def blora(*arguments):
    """In a new process, since the hub's client reads its address once."""
    return subprocess.run([*BLORA, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)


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


@pytest.mark.parametrize(
    ("device", "memory", "model"), [("cuda:0", 8, SDXL), ("mps", 24, SDXL), ("mps", 18, "mini"), ("cpu", 512, "mini")]
)
def test_the_default_model_suits_the_machine(monkeypatch, device, memory, model):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory * GIB))

    assert default_model(device) == model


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
    hub |= {SDXL: as_fp16_variant(tmp_path / "sdxl"), FP16_VAE: TINY / "vae"}
    code = f"""
import torch; from blora_core.values.model_spec import find_model; from blora_core.engine.load import load_model
model = load_model(find_model({SDXL!r}), "cpu", dtype=torch.float16)
weights = model.vae.encoder.quant_conv.weight
assert (model.dtype, model.vae.decoder.dtype, weights.dtype) == (torch.float16, torch.float16, torch.float32)
assert not torch.equal(weights, weights.half().float())
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_hub_model_loads_and_a_failed_download_is_an_error(hub, tmp_path):
    hub["someone/tiny"] = TINY
    options = ["stylize", "--prompt", "a fox", "--size", "64x64", "--steps", 1, "--out", tmp_path / "a.png", "--model"]

    failed = blora(*options, SDXL)

    assert (failed.returncode, len(failed.stderr.splitlines())) == (2, 1)
    assert "SDXL could not be downloaded" in failed.stderr
    assert not (tmp_path / "a.png").exists()
    assert blora(*options, "someone/tiny").returncode == 0


def test_a_single_checkpoint_file_draws_what_its_folder_does(hub, tmp_path):
    hub[SDXL] = TINY
    save_file(single_file(TINY), tmp_path / "model.safetensors")
    options = ["stylize", "--prompt", "a fox", "--size", "64x64", "--steps", 2, "--model"]

    done = blora(*options, tmp_path / "model.safetensors", "--out", tmp_path / "file.png")
    main(map(str, [*options, TINY, "--out", tmp_path / "folder.png"]))

    assert done.returncode == 0, done.stderr
    assert pixel_gap(tmp_path / "file.png", tmp_path / "folder.png") == 0


def test_an_adapter_imports_from_the_hub(hub, tmp_path, visit):
    hub["someone/layouts"] = RECORDINGS / "layouts"
    with Server(tmp_path, TINY) as server:
        page = visit(server)
        open_tab(page, "Library")
        click(page, "Import an adapter")

        for reference, notice in [
            ("/etc/passwd", "looks like"),
            ("someone/else", "could not be downloaded"),
            ("someone/layouts", "has 6"),
            ("someone/layouts/double_prefix.safetensors", "Imported double_prefix"),
        ]:
            page.get_by_label("Or a Hugging Face id").fill(reference)
            click(page, "Import from Hugging Face")
            expect(page.locator("#notice")).to_contain_text(notice)

        (card,) = server.studio().library.cards()
        assert weights_of(server.studio(), card) == read_adapter(HOUSE).fingerprint


def test_without_the_scoring_model_pictures_come_and_the_page_says_why(hub, quick, tmp_path):
    with Server(tmp_path, quick, BLORA_SCORER="someone/missing") as server:
        visitor = Visitor(server.url)
        visitor.click("stage", "example", "0")
        wait_for(lambda: 'id="result"' in visitor.act("tick"))

        visitor.click("stage", "more")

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
