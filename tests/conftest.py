"""The engine's tests need none of the page's or the queues' packages, so the fixtures that do import their own."""

import json
import os
import shutil
import threading
from pathlib import Path

# Test processes share the cores, and spinning thread pools would starve each other.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from safetensors.torch import save_file

from benchmarks.auxiliary_models import few_step_lora, random_controlnet, random_image_encoder, random_ip_adapter
from blora_core.engine.load import load_model
from blora_core.store.config import Config
from blora_core.values.model_spec import find_model

from .hub import Hub
from .support import TINY


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("BLORA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BLORA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BLORA_SCORER", "facebook/dinov2-small")


@pytest.fixture(scope="session")
def tiny():
    """The model that the recordings were made with."""
    return load_model(find_model(str(TINY)), "cpu")


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """The mini model's folder, set to train for a moment only."""
    from benchmarks.processes import quick_mini

    return quick_mini(tmp_path_factory.mktemp("models") / "mini")


@pytest.fixture(scope="module")
def server(quick, tmp_path_factory):
    from benchmarks.processes import Server

    with Server(tmp_path_factory.mktemp("home"), quick) as server:
        yield server


@pytest.fixture
def studio(quick):
    from blora_core.jobs.queue import Jobs
    from blora_core.studio import Studio

    config, spec = Config.from_environment(), find_model(str(quick))
    return Studio(config, spec, Jobs(config, spec))


@pytest.fixture
def worker(studio):
    from .gated import GatedWorker

    worker = GatedWorker(studio)
    yield worker
    worker.restart(died=False)


@pytest.fixture(scope="module")
def mini(tmp_path_factory):
    """A studio with the mini model as it ships."""
    from blora_core.jobs.queue import Jobs
    from blora_core.studio import Studio

    config, spec = Config.from_environment({"BLORA_HOME": str(tmp_path_factory.mktemp("home"))}), find_model("mini")
    return Studio(config, spec, Jobs(config, spec))


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")  # Else Playwright's own.
    with sync_playwright() as playwright:
        if not (chromium or Path(playwright.chromium.executable_path).exists() or os.getenv("CI")):
            pytest.skip("Chromium is not installed")
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a server's page in a browser profile of its own. A script error or a request elsewhere fails the test."""
    contexts, problems = [], []

    def open_page(server, login=None):
        contexts.append(context := browser.new_context(viewport={"width": 1280, "height": 1400}))
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("request", lambda r: r.url.startswith((server.url, "data:", "blob:")) or problems.append(r.url))
        if login:
            context.request.post(f"{server.url}/login", form=dict(zip(("username", "password"), login, strict=True)))
        page = context.new_page()
        page.goto(server.url)
        page.locator("#header h1").wait_for(timeout=60_000)
        page.evaluate("blora.send({})")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(visit, server):
    """A first visit, to a library that the module's tests share."""
    studio = server.studio()
    studio.jobs.drop(studio.owner, studio.jobs.making(studio.owner))
    for workspace in studio.library.scratch.glob("desk-*"):
        workspace.unlink()
    return visit(server)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """For new processes only, since the hub's client reads its address once."""
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        yield hub
        hub.go_on()
        hub.shutdown()


@pytest.fixture(scope="session")
def equipped(tiny, tmp_path_factory):
    """The tiny model's folder with every companion, set to train and draw for a moment only."""
    folder = shutil.copytree(TINY, tmp_path_factory.mktemp("models") / "tiny")
    save_file(few_step_lora(tiny.unet, rank=4), folder / "draft.safetensors")
    random_controlnet(tiny.unet).save_pretrained(folder / "edges")
    save_file(random_ip_adapter(tiny.unet, 24), folder / "ip-adapter.safetensors")
    random_image_encoder(full_size=False).save_pretrained(folder / "image_encoder")
    profile = {
        "ip_adapter": {"name": "An IP-Adapter", "source": ".", "file": "ip-adapter.safetensors"},
        "image_encoder": {"name": "Its encoder", "source": ".", "file": "image_encoder/model.safetensors"},
        "controlnet": {"name": "edges", "source": "edges"},
        "training": {"steps": 4, "rank": 4, "lr": 0.01},
        "sampling": {"steps": 4},
        "draft": {"name": "A few-step LoRA", "source": ".", "file": "draft.safetensors"},
    }
    (folder / "blora.json").write_text(json.dumps(profile))
    return folder


@pytest.fixture
def command_model(quick):
    return quick


@pytest.fixture
def blora(command_model, tmp_path, monkeypatch):
    """The command, in this process and an empty folder."""
    from blora_core.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLORA_MODEL", str(command_model))
    return lambda *arguments: main(map(str, arguments))
