"""What `make space` sends to the Hub."""

import shutil
import sys
from unittest.mock import create_autospec

import pytest
from huggingface_hub import HfApi, RepoCard, SpaceHardware

from blora_core.values.model_spec import SDXL
from blora_core.values.settings import SDXL_AUXILIARY_MODELS
from tools import space

from .support import ROOT


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def publish(*options, existing=None):
        for name in ("README.md", "requirements.txt"):
            shutil.copy(ROOT / name, tmp_path)
        monkeypatch.setattr(space, "HfApi", made := create_autospec(HfApi))
        made.return_value.repo_exists.return_value = bool(existing)
        made.return_value.get_space_runtime.return_value.requested_hardware = existing
        monkeypatch.setattr(sys, "argv", ["space", str(tmp_path), "someone/studio", *options])
        space.main()
        torch = [line for line in (tmp_path / "requirements.txt").read_text().splitlines() if line.startswith("torch")]
        return made.return_value, RepoCard.load(tmp_path / "README.md").data, torch

    return publish


def test_a_new_space_is_on_zerogpu_with_its_torch_and_every_companion(publish):
    api, card, torch = publish()

    assert api.create_repo.call_args.kwargs["space_hardware"] == SpaceHardware.ZERO_A10G
    assert (card["sdk"], torch) == ("gradio", ["torch~=2.11.0"])
    preloaded = {line.split()[0]: line for line in card["preload_from_hub"]}
    assert "unet/diffusion_pytorch_model.fp16.safetensors" in preloaded[SDXL]
    assert all(model.file in preloaded[model.source] for model in SDXL_AUXILIARY_MODELS.values())


def test_an_existing_space_keeps_its_hardware_unless_another_is_named(publish):
    api, card, torch = publish(existing="cpu-basic")
    assert (api.request_space_hardware.called, card.get("preload_from_hub"), len(torch)) == (False, None, 2)

    api, card, torch = publish("--hardware", "t4-small", existing="cpu-basic")
    api.request_space_hardware.assert_called_once_with("someone/studio", SpaceHardware.T4_SMALL)
    assert (bool(card["preload_from_hub"]), len(torch)) == (True, 2)
