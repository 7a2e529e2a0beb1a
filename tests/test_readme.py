"""The README's commands, as they are written there."""

import os
import re
import subprocess
import urllib.request
from contextlib import suppress
from types import SimpleNamespace

import pytest
from PIL import Image

from benchmarks.processes import Process, wait_for

from .browsing import add, create
from .support import ROOT, STARRY, TABBY

pytestmark = pytest.mark.readme
README = (ROOT / "README.md").read_text(encoding="utf-8")


def command(start):
    return re.search(f"(?m)^{start}.*", README)[0]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=10):
        return True


def test_make_run_and_two_photos_give_a_finished_picture(visit, tmp_path):
    url = "http://127.0.0.1:7860"
    assert not answers(url), "another studio has the port"

    # `true` stands in for the browser that it opens.
    with Process(tmp_path, "mini", ["sh", "-c", command("make run")], ROOT, BROWSER="true", BLORA_MODEL="") as run:
        wait_for(lambda: answers(url) or run.process.poll() is not None, 900)
        page = visit(SimpleNamespace(url=url))
        add(page, content=TABBY, style=STARRY)
        picture = Image.open(create(page))

    assert picture.size == (1256, 835)
    red, _, blue = picture.resize((1, 1)).getpixel((0, 0))
    assert blue > red + 20


def test_the_stylize_line_writes_a_finished_picture(tmp_path):
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    path = {"PATH": f"{ROOT / '.venv/bin'}:{os.environ['PATH']}"}

    subprocess.run(command("blora stylize"), shell=True, cwd=tmp_path, env=os.environ | path, check=True)

    (result,) = tmp_path.glob("*.png")
    assert Image.open(result).size == (1256, 835)
