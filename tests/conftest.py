import os

# Test processes share the cores, and spinning thread pools would starve each other.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

from blora_core.base import find_base
from blora_core.config import Config
from blora_core.engine.load import load_model
from blora_core.jobs.queue import Jobs
from blora_core.studio import Studio

from .support import TINY, quick_mini


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("BLORA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BLORA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BLORA_SCORER", "facebook/dinov2-small")


@pytest.fixture(scope="session")
def tiny():
    """The model that the recordings were made with."""
    return load_model(find_base(str(TINY)), "cpu")


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """The mini model's folder, set to train for a moment only."""
    return quick_mini(tmp_path_factory.mktemp("models") / "mini")


@pytest.fixture
def studio(quick):
    config, base = Config.from_environment(), find_base(str(quick))
    return Studio(config, base, Jobs(config, base))
