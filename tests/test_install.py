"""The package as others install it. Its dependencies are borrowed from this environment."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile

import httpx
import pytest
from gradio_client import Client, handle_file
from PIL import Image

from benchmarks.processes import Server
from benchmarks.visitor import Visitor

from .support import CAT, ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(
        ROOT,
        folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "data"),
    )
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t.example", "commit", "-m", "t"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(params=["wheel", "git"])
def installed(request, source, tmp_path):
    package = f"git+{source.as_uri()}"
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
        folders = {name.partition("/")[0] for name in zipfile.ZipFile(package).namelist() if ".dist-info" not in name}
        assert folders == {"blora_core", "blora_ui", "blora_assets"}
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", "--no-deps", package)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return str(tmp_path / "venv/bin/blora")


def test_an_installed_copy_serves_and_stylizes_away_from_the_checkout(installed, tmp_path):
    with Server(tmp_path / "home", "mini", [installed, "serve"], cwd=tmp_path) as server:
        assert "blora.relay" in httpx.get(server.url).text
        assert httpx.get(server.url, headers={"Host": "rebound.example"}).status_code == 400
        assert Client(server.url, verbose=False).predict(api_name="/library") == []
        server.wait_for_workers()

        run(installed, "stylize", "--prompt", "A star", "--model", "mini", "--out", "a.png", cwd=tmp_path)

    assert Image.open(tmp_path / "a.png").size == (128, 128)


def test_app_py_runs_as_a_space(quick, tmp_path):
    space = {"SPACE_ID": "someone/studio", "SYSTEM": "spaces", "GRADIO_SERVER_NAME": "127.0.0.1"}
    with Server(tmp_path, quick, [sys.executable, "app.py"], cwd=ROOT, **space) as server:
        first, second = (Client(server.url, verbose=False) for _ in range(2))

        assert Image.open(first.predict(content=handle_file(CAT), api_name="/stylize")).size == (128, 128)

        assert [len(client.predict(api_name="/library")) for client in (first, second)] == [1, 0]
        assert "deleted 24 hours after" in Visitor(server.url).reload()
