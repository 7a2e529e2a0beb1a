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

pytestmark = pytest.mark.long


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


@pytest.fixture(params=["wheel", "git", "editable", "checkout"])
def installed(request, source, tmp_path):
    """The command that serves, in an environment that holds no other copy."""
    python = tmp_path / "venv/bin/python"
    package = [f"--editable={source}" if request.param == "editable" else f"git+{source.as_uri()}"]
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        package = list(tmp_path.glob("*.whl"))
        names = zipfile.ZipFile(*package).namelist()
        folders = {name.partition("/")[0] for name in names if ".dist-info" not in name}
        assert folders == {"blora_core", "blora_ui", "blora_assets"}
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    if request.param != "checkout":
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *package)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return [python, source / "app.py"] if request.param == "checkout" else [tmp_path / "venv/bin/blora", "serve"]


def test_every_kind_of_install_serves_and_draws_from_any_folder(installed, tmp_path):
    (folder := tmp_path / "someone's scripts").mkdir()
    for name in ("ui.py", "torch.py"):
        (folder / name).write_text("raise SystemExit('not ours')")

    with Server(tmp_path / "home", "mini", installed, cwd=folder) as server:
        assert "window.bloraTools" in httpx.get(server.url).text
        assert httpx.get(server.url, headers={"Host": "rebound.example"}).status_code == 400
        server.wait_for_workers()

        png = Client(server.url, verbose=False).predict(prompt="A star", api_name="/stylize")

    assert Image.open(png).size == (1024, 1024)


def test_app_py_runs_as_a_space(quick, tmp_path):
    space = {"SPACE_ID": "someone/studio", "SYSTEM": "spaces", "GRADIO_SERVER_NAME": "127.0.0.1"}
    with Server(tmp_path, quick, [sys.executable, "app.py"], cwd=ROOT, **space) as server:
        first, second = (Client(server.url, verbose=False) for _ in range(2))

        assert Image.open(first.predict(content=handle_file(CAT), api_name="/stylize")).size == (1024, 1024)

        assert [len(client.predict(api_name="/library")) for client in (first, second)] == [1, 0]
        assert "deleted 24 hours after" in Visitor(server.url).reload()
