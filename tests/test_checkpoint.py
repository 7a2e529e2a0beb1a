import os
import resource
import signal
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from benchmarks.processes import Process, wait_for
from blora_core.engine.train import Trainer
from blora_core.jobs.checkpoint import Checkpoint
from blora_core.store.card import checkpoint_key
from blora_core.values.training import Training

from .support import CAT, ROOT, learn, steps_done


@pytest.fixture
def trainer(tiny):
    return lambda: Trainer(tiny, [Image.new("RGB", (64, 64), "teal")], "A [v1]", Training(steps=2, rank=4))


def overdue(path):
    checkpoint = Checkpoint(path)
    checkpoint._saved -= 60
    return checkpoint


def test_a_busy_disk_is_not_waited_for_and_gets_the_next_checkpoint(trainer, tmp_path):
    first, second, disk = trainer(), trainer(), threading.Event()
    with closing(overdue(tmp_path / "checkpoint")) as checkpoint:
        checkpoint._writing = checkpoint._writer.submit(disk.wait, 30)
        for _ in first:
            checkpoint.save_if_due(first)
        disk.set()
        checkpoint._writer.submit(lambda: None).result()
        assert not checkpoint.path.exists()

        checkpoint.save_if_due(first)

    checkpoint.resume(second)
    assert second.done == 2
    assert torch.equal(second.weights, first.weights)


def test_a_checkpoint_that_does_not_fit_is_skipped_and_leaves_the_last_one(trainer, tmp_path):
    (path := tmp_path / "checkpoint").write_bytes(b"the last one")
    run, limits = trainer(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with closing(overdue(path)) as checkpoint:
            checkpoint.save_if_due(run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the last one"]


def test_drafts_of_a_killed_process_are_removed_but_not_one_that_is_being_written(trainer, tmp_path):
    for name in (".killed.part", ".live.part", "other.safetensors"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, None if "live" in name else (0, 0))

    Checkpoint(tmp_path / "checkpoint").resume(trainer())

    assert {file.name for file in tmp_path.iterdir()} == {".live.part", "other.safetensors"}


def test_checkpoints_of_sdxls_size_take_ten_megabytes_a_second(tmp_path, monkeypatch):
    weights, clock, saved = torch.empty(28_180_480, device="meta"), [0], []
    monkeypatch.setattr("blora_core.jobs.checkpoint.time", SimpleNamespace(monotonic=lambda: clock[0]))
    trainer = SimpleNamespace(weights=weights, state=lambda: saved.append(3 * weights.nbytes) or {})

    with closing(Checkpoint(tmp_path / "checkpoint")) as checkpoint:
        for clock[0] in range(600):
            checkpoint.save_if_due(trainer)
            checkpoint._writer.submit(int).result()

    assert 9e6 < sum(saved) / 600 <= 10e6


def test_a_worker_that_is_told_to_end_saves_the_very_step_that_it_is_at(quick, tmp_path):
    rarely = "from blora_core.jobs import checkpoint; checkpoint.BYTES_A_SECOND = 1"
    program = [sys.executable, "-c", f"{rarely}; from blora_core.__main__ import main; main(['worker'])"]
    with Process(tmp_path, quick, program, cwd=ROOT) as worker:
        card = learn(worker.studio(), CAT, steps=20_000)
        reached = wait_for(lambda: steps_done(worker.studio(), card))

        assert worker.signal_all(signal.SIGINT) == 0

    assert load_file(worker.studio().library.path(checkpoint_key(card.id)))["done"] >= reached
