"""However a process is stopped, its learning is kept, and graphs are blamed only for what they can have done."""

import os
import signal
import sys
import time

import pytest
from safetensors.torch import load_file

from benchmarks.processes import BLORA, Process, Server, wait_for
from blora_core.engine.devices import MemoryPlan
from blora_core.jobs.fast_path import FastPath
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Learn
from blora_core.store.card import checkpoint_key

from .support import CAT, ROOT, kind, learn, steps_done
from .test_fast_path import traced

ENDLESS = 20_000
WITH_GRAPHS = """
import os, pathlib, signal, subprocess, sys, threading, time
from blora_core.engine import devices, graphs, load, train
from blora_core.jobs import checkpoint
load.choose_plan = lambda device, fast: devices.MemoryPlan(graphs=fast)
graphs.Graphs.capture = lambda self, work: work
checkpoint.BYTES_A_SECOND = 1
"""
WAITING_AFTER_FOUR_STEPS = """
prepare = train.Trainer.prepare
def waiting(trainer, steps):
    if trainer.done == 4:
        pathlib.Path(os.environ["BLORA_HOME"], "waiting").touch()
        while True:
            time.sleep(0.01)
    return prepare(trainer, steps)
train.Trainer.prepare = waiting
"""
HUNG_UP_AGAIN_WHILE_SAVING = """
write = checkpoint.Checkpoint._write
checkpoint.Checkpoint._write = lambda *given: (signal.raise_signal(signal.SIGHUP), write(*given))
"""
# As Windows does it: the handler is called on a new thread, and the process is killed when that returns.
CONSOLE_CLOSED_BY_SIGUSR1 = """
from blora_core.cli import stopping
def close():
    stopping.CONSOLE_HANDLER(2)
    os.kill(os.getpid(), signal.SIGKILL)
signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=close, daemon=True).start())
"""
TERMINATE_KILLS = "import subprocess; subprocess.Popen.terminate = subprocess.Popen.kill"


def blora(*setups):
    return [sys.executable, "-c", "\n".join([*setups, "from blora_core.__main__ import main; main()"])]


def saved_steps(process, card):
    return load_file(process.studio().library.path(checkpoint_key(card.id)))["done"]


def test_a_server_that_could_only_kill_its_worker_asks_it_to_stop(quick, tmp_path):
    with Server(tmp_path, quick, [*blora(TERMINATE_KILLS), "serve", "--device", "cpu"], cwd=ROOT) as server:
        card = learn(server.studio(), CAT, steps=ENDLESS)
        reached = wait_for(lambda: steps_done(server.studio(), card))

        server.process.terminate()

        assert server.process.wait(30) == 0
    assert (kind(server.studio(), card.key), server.jobs.workers()) == ("queued", [])
    assert saved_steps(server, card) >= reached


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1], ids=["terminal", "console"])
def test_a_worker_whose_window_is_closed_saves_its_step(quick, tmp_path, number):
    with Process(tmp_path, quick, [*blora(WITH_GRAPHS, CONSOLE_CLOSED_BY_SIGUSR1), "worker"], cwd=ROOT) as worker:
        card = learn(worker.studio(), CAT, steps=ENDLESS)
        reached = wait_for(lambda: steps_done(worker.studio(), card))

        assert worker.signal_all(number) == 0

    assert saved_steps(worker, card) >= reached
    assert not FastPath(worker.config, "cpu").failure()


@pytest.mark.parametrize(
    "number", [signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1], ids=["terminal", "system", "console"]
)
def test_a_command_that_is_stopped_saves_its_step(quick, tmp_path, number):
    setups = [WITH_GRAPHS, WAITING_AFTER_FOUR_STEPS, HUNG_UP_AGAIN_WHILE_SAVING]
    if number == signal.SIGUSR1:
        setups.append(CONSOLE_CLOSED_BY_SIGUSR1)
    program = [*blora(*setups), "train", CAT, "--out", tmp_path / "cat.safetensors"]
    with Process(tmp_path / "home", quick, program, cwd=ROOT) as command:
        wait_for((tmp_path / "home/waiting").exists)

        assert command.signal_all(number) == 130

    assert [load_file(file)["done"] for file in tmp_path.glob("home/**/checkpoints/*")] == [4]
    assert not FastPath(command.config, "cpu").failure()


def test_under_nohup_a_closed_terminal_stops_nothing(quick, tmp_path):
    with Process(tmp_path, quick, ["nohup", *BLORA, "worker"], cwd=tmp_path, PYTHONPATH=str(ROOT)) as worker:
        card = learn(worker.studio(), CAT, steps=ENDLESS)
        wait_for(lambda: steps_done(worker.studio(), card))

        os.killpg(worker.process.pid, signal.SIGHUP)
        time.sleep(1)

        reached = steps_done(worker.studio(), card)
        assert worker.process.poll() is None
        wait_for(lambda: steps_done(worker.studio(), card) > reached, 30)


@pytest.mark.parametrize(
    ("death", "blamed"),
    [
        ("graphs.Graphs.capture = lambda *_: signal.raise_signal(signal.SIGSEGV)", True),
        ("graphs.Graphs.capture = lambda *_: signal.raise_signal(signal.SIGKILL)", False),
        ("checkpoint.Checkpoint.save_if_due = lambda *_: os.abort()", False),
    ],
    ids=["a crash in them", "a kill", "a crash elsewhere"],
)
def test_graphs_are_blamed_only_for_a_crash_while_they_work(quick, tmp_path, death, blamed):
    with Process(tmp_path, quick, [*blora(WITH_GRAPHS, death), "worker"], cwd=ROOT) as worker:
        learn(worker.studio(), CAT)

        assert worker.process.wait(120) < 0

    assert bool(FastPath(worker.config, "cpu").failure()) == blamed
    FastPath(worker.config, "cpu").allow()
    assert not FastPath(worker.config, "cpu").failure()


@pytest.mark.parametrize(("what", "blamed"), [("access violation", True), ("code 0x8001010d", False)])
def test_an_exception_that_windows_reports_by_its_code_is_not_a_crash(studio, what, blamed):
    fast_path = FastPath(studio.config, "cpu")
    with fast_path.watched():
        (crashes,) = studio.config.state.glob("graphs/*/crashes")

    crashes.write_text(
        f'Windows fatal exception: {what}\n\n  File "C:\\blora_core\\engine\\graphs.py", line 9 in run\n'
    )

    assert bool(fast_path.failure()) == blamed


def test_a_job_that_fails_without_graphs_too_leaves_them_on(studio):
    runner, task = Runner(studio.config, studio.spec, "cpu"), Learn(card=learn(studio, CAT))
    runner.model.follow(MemoryPlan(graphs=True))
    runner.model.graphs.capture = traced

    with runner.model.unet.conv_out.register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        list(runner.complete(studio.library, task))

    assert (runner.model.graphs.enabled, runner.fast_path.failure()) == (True, "")
