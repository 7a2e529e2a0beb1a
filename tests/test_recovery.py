"""Jobs tell the truth through restarts, full disks and damaged databases."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager

import psutil
import pytest

from benchmarks.processes import BLORA, Process, wait_for
from benchmarks.visitor import Visitor
from blora_core.jobs.claims import DEATHS
from blora_core.requests.samples import reconstruction

from .support import BOAT, CAT, NIGHT, finish, kind, learn, request_of, steps_done

LONG = 20_000


def running(studio, key):
    return lambda: kind(studio, key) == "running"


def test_clean_restarts_never_count_against_a_job(studio, worker):
    card = learn(studio, CAT, steps=LONG)

    for _ in range(2 * DEATHS):
        worker.until(running(studio, card.key))
        worker.restart(died=False)

    assert kind(studio, card.key) == "queued"


def test_deaths_do_not_count_while_a_job_gets_further(studio, worker):
    card = learn(studio, CAT, steps=LONG)

    for life in range(DEATHS + 1):
        worker.until(lambda life=life: steps_done(studio, card) > life)
        worker.restart(died=True)

    assert kind(studio, card.key) == "queued"


def test_deaths_without_progress_fail_only_the_job_that_held_the_device(studio, worker):
    card = learn(studio, CAT, steps=LONG)
    for _ in range(DEATHS):
        worker.until(running(studio, card.key))
        (passing,) = studio.create(request_of(prompt="A ring"))
        worker.until(running(studio, passing.key))
        worker.restart(died=True)
        studio.stop([passing])
    (killer,) = studio.create(request_of(prompt="A star"))

    for _ in range(DEATHS):
        assert kind(studio, killer.key) == "queued"
        worker.step()
        worker.restart(died=True)

    assert "lack of memory" in studio.states([killer.key])[killer.key].problem
    assert kind(studio, card.key) == "queued"


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("steps", "ending"), [(5, "ready"), (60, "failed")])
def test_a_job_that_meets_a_full_disk_goes_on_or_says_that_it_failed(studio, worker, steps, ending):
    card = learn(studio, CAT, steps=20)
    worker.until(lambda: steps_done(studio, card))

    with full_disk():
        worker.step(steps)
    worker.finish()

    state = studio.states([card.key])[card.key]
    assert (state.kind, "could not be saved" in state.problem) == (ending, ending == "failed")
    studio.learn(card)
    worker.finish()
    assert studio.library.has(card.key)


def test_scoring_does_not_wait_for_a_learning_and_samples_do_not_hold_a_worker(studio, worker):
    results = studio.create(request_of(prompt="A star", size=(64, 64)), 2)
    learned, endless = learn(studio, BOAT), learn(studio, CAT, steps=LONG)
    worker.until(lambda: steps_done(studio, endless))

    while worker.step_beside():
        pass
    assert all(map(studio.scores, results))

    samples = [sample.key for sample in studio.cards.samples(learned).values()]
    assert {kind(studio, key) for key in samples} == {"queued"}
    studio.withdraw(endless.key)
    worker.finish()
    assert {kind(studio, key) for key in samples} == {"ready"}


def truncate(state):
    for file in state.glob("jobs.sqlite*"):
        os.truncate(file, 5000)


def zero(state):
    size = (state / "jobs.sqlite").stat().st_size
    with (state / "jobs.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(size - 4096))


@pytest.mark.parametrize("damage", [truncate, zero])
def test_a_damaged_database_is_set_aside_and_no_finished_work_is_lost(studio, worker, damage):
    card = learn(studio, CAT)
    worker.finish()
    learn(studio, BOAT)
    studio.jobs.database.engine.dispose()

    damage(studio.config.state)

    (result,) = studio.create(reconstruction(card, studio.spec))
    worker.finish()
    assert kind(studio, result.key) == "ready"
    assert (studio.config.state / "jobs.damaged").exists()


def test_a_state_folder_that_is_deleted_under_a_running_server_comes_back(server):
    visitor, studio = Visitor(server.wait_for_workers().url), server.studio()
    visitor.place("content", CAT)

    shutil.rmtree(server.config.state, ignore_errors=True)

    visitor.place("style", NIGHT)
    visitor.click("go", "create")
    wait_for(lambda: 'id="result"' in visitor.act("tick"))
    finish(studio, learn(studio, BOAT).key)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("megabytes", [100, 200, 380])  # All past the command line's own imports, of 60.
def test_a_worker_that_is_signalled_while_it_starts_ends_at_once(quick, tmp_path, number, megabytes):
    with Process(tmp_path, quick, [*BLORA, "worker"]) as starting:
        wait_for(lambda: psutil.Process(starting.process.pid).memory_info().rss > megabytes * 1e6)

        assert starting.signal_all(number) in (0, -number)
        assert not starting.jobs.workers()
