"""Users get only the versions that the tests have run on."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from .support import ROOT

LINES = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
REQUIREMENTS = [Requirement(line) for line in LINES if line and not line.startswith("#")]


def allowed(name, platform):
    (requirement,) = (
        one
        for one in REQUIREMENTS
        if one.name == name and (not one.marker or one.marker.evaluate({"sys_platform": platform}))
    )
    return requirement.specifier


def minors(name, platform):
    candidates = (f"{major}.{minor}.9" for major in range(10) for minor in range(100))
    return [found.removesuffix(".9") for found in allowed(name, platform).filter(candidates)]


@pytest.mark.parametrize("name", ["accelerate", "diffusers", "gradio", "huggingface_hub", "peft", "transformers"])
def test_a_library_whose_internals_are_used_is_held_to_the_minor_version_under_test(name):
    installed = Version(version(name))

    assert minors(name, sys.platform) == [f"{installed.major}.{installed.minor}"]


@pytest.mark.parametrize(
    ("platform", "tested"), [("linux", ["2.11", "2.13"]), ("win32", ["2.11", "2.13"]), ("darwin", ["2.13"])]
)
def test_torch_is_held_to_the_tested_versions(platform, tested):
    assert minors("torch", platform) == tested
    assert version("torch") in allowed("torch", sys.platform)


@pytest.mark.parametrize("file", ["README.md", "docs/deployment.md", "Makefile", ".ci/run"])
def test_every_line_that_installs_torch_names_a_version_that_is_allowed(file):
    text = (ROOT / file).read_text(encoding="utf-8")

    assert not re.search(r"pip install torch\s", text)
    assert all(named in allowed("torch", "win32") for named in re.findall(r"torch==([\d.]+\d)", text))


@pytest.mark.parametrize(("machine", "refused"), [("x86_64", True), ("arm64", False)])
def test_make_tells_an_intel_mac_why_it_cannot_install(tmp_path, machine, refused):
    mac = f"import platform; platform.system, platform.machine = lambda: 'Darwin', lambda: '{machine}'"
    (tmp_path / "sitecustomize.py").write_text(mac)
    for name in ("pyproject.toml", "requirements.txt"):
        (tmp_path / name).touch()
    command = ["make", "-f", ROOT / "Makefile", ".venv/app", f"PYTHON={sys.executable}", "BIN=true "]

    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )

    assert ("no torch for Intel Macs" in done.stdout, done.returncode != 0) == (refused, refused)
