"""Machines that people own, as torch and NVIDIA's driver describe them."""

import os
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import psutil
import pytest
import torch

from blora_core import InputError
from blora_core.cli import main
from blora_core.engine import hardware
from blora_core.engine.devices import GIB, choose_plan
from blora_core.engine.hardware import survey
from blora_core.values.model_spec import NO_CARD, SDXL

from .test_fast_path import load, trainer

RTX, GTX, SMALL, NEWEST = ("RTX 4070", 12, 8.9), ("GTX 1080", 8, 6.1), ("GTX 1650", 4, 7.5), ("RTX 5090", 32, 12.0)
ARCHITECTURES = {None: [], "13.0": [75, 80, 86, 90, 100, 120], "12.6": [50, 60, 70, 75, 80, 86, 90]}


@pytest.fixture
def machine(monkeypatch):
    def build(*cards, driver=580, cuda="13.0"):
        names, sizes, capabilities = zip(*cards, strict=True)
        facts = {"name": names, "memory.total": [size * 1024 for size in sizes], "compute_cap": capabilities}
        facts["driver_version"] = [f"{driver}.65.06"]
        seen = [
            SimpleNamespace(name=n, total_memory=s * GIB, major=int(c), minor=round(c % 1 * 10)) for n, s, c in cards
        ]
        monkeypatch.setattr(hardware, "_ask_the_driver", lambda fact: list(map(str, facts[fact])))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(
            torch.cuda, "is_available", lambda: bool(cuda) and driver >= hardware.DRIVERS[int(cuda[:2])]
        )
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_properties", seen.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: [f"sm_{number}" for number in ARCHITECTURES[cuda]])

    return build


@pytest.mark.parametrize(
    ("card", "setup", "said"),
    [
        (RTX, {"cuda": None}, ["has no CUDA", "whl/cu130"]),
        (RTX, {"driver": 550}, ["driver is 550.65.06", "needs 580", "whl/cu126"]),
        (RTX, {"driver": 470}, ["needs 580", "update NVIDIA's driver to 580"]),
        (GTX, {}, ["no code for it", "whl/cu126"]),
        (GTX, {"driver": 470, "cuda": None}, ["driver to 525", "whl/cu126"]),
        (NEWEST, {"cuda": "12.6"}, ["no code for it", "whl/cu130"]),
    ],
)
def test_an_unusable_card_is_named_with_its_cure_and_never_given_sdxl(machine, card, setup, said):
    machine(card, **setup)

    spec = survey().spec(None)

    assert (survey().devices, spec.model.name) == (("cpu",), "mini")
    assert all(words in spec.profile.note for words in (card[0], *said))
    assert NO_CARD not in spec.profile.note
    with pytest.raises(InputError, match=said[0]):
        survey("cuda")


def wheel(folder, name, version, needs=""):
    """An empty package, and the entry in an index that pip can read from a folder."""
    file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    (folder / name).mkdir(parents=True)
    (folder / name / "index.html").write_text(f'<a href="{file}">{file}</a>')
    with zipfile.ZipFile(folder / name / file, "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "".join(f"{info}/{part},,\n" for part in ("METADATA", "WHEEL", "RECORD")))
    return folder / name / file


@pytest.mark.parametrize(("system", "shell"), [("linux", "sh"), ("win32", "pwsh")])
def test_the_cure_runs_in_the_systems_shell_and_replaces_only_the_build_of_torch(
    machine, monkeypatch, tmp_path, system, shell
):
    if not shutil.which(shell):
        pytest.skip("PowerShell is not installed")
    venv, old, index = tmp_path / "Zoë's $tudio (\u201927)", tmp_path / "old", tmp_path / "index"
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    installed = [wheel(old, "torch", "2.13.0+cpu", "Requires-Dist: sympy\n"), wheel(old, "sympy", "1.14")]
    subprocess.run([venv / "bin/python", "-m", "pip", "install", "--no-index", *installed], check=True)
    wheel(index, "torch", "2.13.0+cu130", "Requires-Dist: sympy\n")
    wheel(index, "sympy", "1.13")
    machine(RTX, cuda=None)
    monkeypatch.setattr(torch, "__version__", "2.13.0+cpu")
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform=system, executable=str(venv / "bin/python")))

    command = survey().problems[0].rpartition(": ")[2]
    subprocess.run([shell, "-c", command.replace("https://download.pytorch.org/whl/cu130", index.as_uri())], check=True)

    packages = {path.stem for path in venv.glob("lib/*/site-packages/*.dist-info")}
    assert {"torch-2.13.0+cu130", "sympy-1.14"} <= packages


def test_on_windows_the_cure_is_a_call_of_a_quoted_path(machine, monkeypatch):
    machine(RTX, cuda=None)
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform="win32", executable=r"C:\O'Neil Art\python.exe"))

    assert r"PowerShell: & 'C:\O''Neil Art\python.exe' -m pip install torch==" in survey().problems[0]


@pytest.mark.parametrize(("card", "cuda"), [(RTX, "13.0"), (NEWEST, "13.0"), (GTX, "12.6"), (RTX, "12.6")])
def test_a_usable_card_gets_sdxl(machine, card, cuda):
    machine(card, cuda=cuda)

    assert (survey().devices, survey().model, survey().problems) == (("cuda:0",), SDXL, ())


def test_a_card_too_small_for_the_smallest_plan_is_skipped_with_a_word_unless_it_is_named(machine):
    machine(SMALL, RTX)

    assert survey().devices == survey("cuda").devices == ("cuda:1",)
    assert "GTX 1650 is not used for SDXL: it has 4 GB" in survey().spec(None).profile.note
    assert (survey("cuda:0").devices, survey("cuda:0").model) == (("cuda:0",), "mini")


@pytest.mark.parametrize(("mac", "memory", "model"), [(True, 24, SDXL), (True, 18, "mini"), (False, 512, "mini")])
def test_the_default_model_suits_a_machine_without_a_card(monkeypatch, mac, memory, model):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(hardware, "_ask_the_driver", lambda _: [])
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mac)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory * GIB))

    assert survey().model == model
    assert (NO_CARD in survey().spec(None).profile.note) == (model == "mini")


@pytest.mark.parametrize(("memory", "allowed", "checkpointing"), [(24, 16, True), (32, 21.3, True), (48, 36, False)])
def test_a_mac_keeps_all_activations_only_where_they_fit(monkeypatch, memory, allowed, checkpointing):
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: allowed * GIB)

    assert choose_plan(torch.device("mps"), fast=True).checkpointing == checkpointing


@pytest.mark.parametrize(("allowed", "checkpointing"), [(21.3, True), (27, True), (36, False)])
def test_a_mac_needs_more_to_keep_those_of_the_whole_unet(monkeypatch, allowed, checkpointing):
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: allowed * GIB)
    model = load(choose_plan(torch.device("mps"), fast=True))

    assert trainer(model, method="dreambooth").conditionings[0][0].checkpointing == checkpointing


def test_the_doctor_reports_an_unusable_card_and_measures_what_is_left(machine, capsys):
    machine(RTX, driver=550)

    main(["doctor"])

    report = capsys.readouterr().out
    assert all(words in report for words in ("550.65.06", "whl/cu126", "ms a training step", "Problems found: 1"))
