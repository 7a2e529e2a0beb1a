"""What a worker does when its device runs out of memory, or fails under CUDA graphs."""

import sys
from contextlib import closing
from dataclasses import replace

import pytest
import torch

from benchmarks.processes import Process
from blora_core import InputError
from blora_core.cli import doctor, main
from blora_core.engine.devices import MemoryPlan, plan_for
from blora_core.engine.graphs import Graphs
from blora_core.jobs.fast_path import FastPath
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Draw, Learn
from blora_core.store.output import Output

from .support import CAT, ROOT, finish, learn, recipe_of
from .test_fast_path import only_rehearsed, traced

FAST = MemoryPlan(graphs=True)
WORKER_WITH_DEADLY_GRAPHS = """
import os; from blora_core.__main__ import main; from blora_core.engine import devices, graphs, load
load.choose_plan = lambda device, fast: devices.MemoryPlan(graphs=fast)
graphs.Graphs.capture = lambda *_: os.abort()
main(["worker"])
"""


@pytest.fixture
def runner(studio):
    runner = Runner(studio.config, studio.spec, "cpu")
    runner.model.follow(FAST)
    runner.model.graphs.capture = traced
    return runner


def fail_while(module, condition, error):
    def check(*_):
        if condition():
            raise error

    return module.register_forward_pre_hook(check)


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
)
def test_a_learning_steps_down_the_plans_until_it_fits(studio, runner, error):
    model, task = runner.model, Learn(card=studio.intake.files([CAT]))
    fail_while(model.unet.conv_out, lambda: not model.plan.checkpointing, error)

    list(runner.complete(studio.library, task))

    assert studio.library.has(task.target)
    assert model.plan == plan_for(0, fast=True)
    assert not runner.fast_path.failure()


def test_decoding_that_does_not_fit_frees_the_graphs_and_keeps_the_steps(studio, runner):
    model, task = runner.model, Draw(output=Output.result(recipe_of(studio, prompt="A star", no_finish=True)))
    fail_while(model.vae.decoder.decoder, lambda: model.graphs.recordings, torch.OutOfMemoryError())

    steps = [progress.done for progress in runner.complete(studio.library, task)]

    assert (steps, model.plan, studio.library.has(task.target)) == ([1, 2], MemoryPlan(), True)


def test_a_job_that_fits_no_plan_fails_alone_and_leaves_the_plan_as_it_was(studio, runner):
    task = Learn(card=studio.intake.files([CAT]))
    with (
        fail_while(runner.model.unet.conv_out, lambda: True, torch.OutOfMemoryError()),
        pytest.raises(InputError, match="out of memory"),
    ):
        list(runner.complete(studio.library, task))

    assert (runner.model.plan, studio.library.keys("adapters")) == (FAST, [])
    list(runner.complete(studio.library, task))
    assert studio.library.has(task.target)


@pytest.mark.parametrize("fault", ["a wrong recording", "an error"])
def test_a_failure_under_graphs_ends_in_a_finished_job_and_is_remembered(studio, runner, fault):
    model, task = runner.model, Learn(card=studio.intake.files([CAT]))
    if fault == "an error":
        fail_while(model.unet.conv_out, lambda: model.graphs.enabled, RuntimeError("illegal instruction"))
    else:
        model.graphs.capture = only_rehearsed

    list(runner.complete(studio.library, task))

    assert (studio.library.has(task.target), model.graphs.enabled) == (True, False)
    assert FastPath(studio.config, "cpu").failure()


def test_a_worker_that_dies_under_graphs_comes_back_without_them_and_finishes_the_job(quick, tmp_path, monkeypatch):
    with Process(tmp_path, quick, [sys.executable, "-c", WORKER_WITH_DEADLY_GRAPHS], cwd=ROOT) as worker:
        card = learn(worker.studio(), CAT)
        assert worker.process.wait(60) < 0

        worker.start()
        finish(worker.studio(), card.key)

    assert "died" in FastPath(worker.config, "cpu").failure()
    monkeypatch.setattr(torch, "__version__", "a later one")
    assert not FastPath(worker.config, "cpu").failure()


def test_work_under_way_in_a_live_process_is_not_taken_for_a_death(studio, runner):
    with closing(runner.run(studio.library, Learn(card=studio.intake.files([CAT])))) as work:
        next(work)
        assert not FastPath(studio.config, "cpu").failure()


@pytest.mark.parametrize(("capture", "sound"), [(traced, True), (only_rehearsed, False)])
def test_the_doctor_sets_fast_against_plain_and_its_verdict_stands(studio, quick, monkeypatch, capsys, capture, sound):
    monkeypatch.setattr(doctor, "choose_plan", lambda *_, fast: replace(FAST, graphs=fast))
    monkeypatch.setattr(Graphs, "capture", staticmethod(capture))
    fast_path = FastPath(studio.config, "cpu")
    if sound:
        fast_path.forbid("of an old fault")

    main(["doctor", "--model", str(quick), "--device", "cpu"])

    assert ("differs from the plain one by 0.00%" in capsys.readouterr().out) == sound
    assert bool(fast_path.failure()) != sound
