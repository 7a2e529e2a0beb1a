"""The Hub's cache, with symlinks and without them."""

import os
import sys

import pytest

from benchmarks.processes import Process
from blora_core import downloads

from .support import ROOT, TINY

FETCH = "from blora_core.downloads import repository_folder; repository_folder('someone/tiny', 'unet/*', 'vae/*')"


@pytest.mark.parametrize("without_symlinks", ["0", "1"])
def test_each_cached_file_is_counted_once(hub, tmp_path, monkeypatch, without_symlinks):
    hub.folders["someone/tiny"] = TINY
    settings = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_DISABLE_SYMLINKS": without_symlinks}
    with Process(tmp_path, "mini", [sys.executable, "-c", FETCH], cwd=ROOT, **settings) as fetching:
        assert fetching.process.wait(120) == 0
    monkeypatch.setattr(downloads.constants, "HF_HUB_CACHE", settings["HF_HUB_CACHE"])

    files = [*TINY.glob("unet/*"), *TINY.glob("vae/*")]
    assert downloads.cached_bytes("someone/tiny") == sum(file.stat().st_size for file in files)


def test_progress_never_runs_backwards_while_a_file_is_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads.constants, "HF_HUB_CACHE", str(tmp_path))
    blob, said = tmp_path / "models--someone--big/blobs/0", []
    blob.parent.mkdir(parents=True)

    def fetch(*, local_files_only):
        if local_files_only:
            raise FileNotFoundError
        blob.touch()
        os.truncate(blob, 2 * 10**9)
        said.append(downloads.activity())
        blob.unlink()
        said.append(downloads.activity())

    downloads.cache_first("someone/big", fetch)

    assert said == 2 * ["downloading someone/big, 2.0 GB so far"]
    assert not downloads.activity()
