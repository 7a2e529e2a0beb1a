"""Background work with a real worker and SQLite database: in a process of its own, or gated where order matters."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from benchmarks.processes import wait_for
from blora_core import InputError
from blora_core.cli import main
from blora_core.jobs.runner import Runner
from blora_core.requests.samples import reconstruction
from blora_core.store.card import checkpoint_key
from blora_core.store.config import Config
from blora_core.studies.grid import Grid

from .gated import STEP_SECONDS
from .support import BOAT, CAT, NIGHT, TEAPOT, finish, learn, pixel_gap, request_of, steps_done, undisturbed, weights_of

ENDLESS = 20_000


@pytest.fixture
def served(server, request):
    studio = server.wait_for_workers().studio(request.node.name[:60].replace("[", "-").replace("]", ""))
    yield studio
    for owner, request in server.jobs.wants():
        server.jobs.withdraw(owner, request)


def state(studio, key):
    return studio.states([key])[key]


def test_create_may_be_asked_for_before_the_learning_is_done(served):
    content, style = learn(served, CAT), learn(served, NIGHT)

    (output,) = served.create(request_of(content, style))
    finish(served, output.key)

    assert served.library.history() == [output.key]
    finish(served, *(sample.key for sample in served.cards.samples(content).values()))


def test_a_picture_asked_for_many_times_at_once_is_learned_once(studio, worker, monkeypatch):
    trainings, train = [], Runner._train
    monkeypatch.setattr(Runner, "_train", lambda *arguments: trainings.append(1) or train(*arguments))
    with ThreadPoolExecutor(6) as threads:
        (key,) = {card.key for card in threads.map(lambda _: learn(studio, CAT), range(6))}
    worker.finish()
    learn(studio, CAT)
    worker.finish()

    assert (studio.library.has(key), trainings) == (True, [1])


def test_training_again_gives_a_new_adapter_each_time(served):
    first = learn(served, CAT)
    cards = [first, served.cards.train_again(first), served.cards.train_again(first)]
    finish(served, *(card.key for card in cards))

    assert [card.origin.training.seed for card in cards] == [0, 1, 2]
    assert len({weights_of(served, card) for card in cards}) == 3


def test_mixes_slip_into_a_training_and_neither_result_changes(studio, worker):
    request = reconstruction(learn(studio, CAT), studio.spec)
    (alone,) = studio.create(request)
    worker.finish()
    card = learn(studio, BOAT, steps=12)
    worker.until(lambda: steps_done(studio, card) == 5)

    (slipped,) = studio.create(request)
    worker.until(lambda: studio.library.has(slipped.key))

    assert state(studio, card.key).kind == "running"
    assert pixel_gap(studio.library.path(alone.key), studio.library.path(slipped.key)) == 0
    worker.finish()
    assert weights_of(studio, card) == undisturbed(studio, BOAT, card)


def test_people_take_turns_and_see_their_place_and_the_time_left(studio, worker):
    first = learn(studio, CAT, steps=ENDLESS)
    worker.until(lambda: steps_done(studio, first))
    second, third = learn(studio, BOAT), learn(studio, TEAPOT)
    other = replace(studio, owner="newcomer")
    late = learn(other, NIGHT)

    assert state(studio, first.key).progress.seconds_left > 60
    assert [state(studio, card.key).ahead for card in (second, third)] == [1, 2]
    worker.until(lambda: other.has(late.key))
    assert [state(studio, card.key).kind for card in (first, second)] == ["running", "queued"]


def test_mixes_without_end_leave_a_newcomers_learning_half_of_the_device(studio, worker):
    other, request = replace(studio, owner="newcomer"), request_of(prompt="A star", no_finish=True, steps=4)
    studio.create(request, 6)
    worker.step(10)
    card, came = learn(other, CAT, steps=40), worker.now

    while not other.has(card.key) and worker.now - came < 200 * STEP_SECONDS:
        if len(studio.jobs.making(studio.owner)) < 6:
            studio.create(request)
        worker.step()

    assert 55 < (worker.now - came) / STEP_SECONDS < 95


def test_a_lone_mix_starts_within_a_step_of_anothers_learning(studio, worker):
    card, other = learn(studio, CAT, steps=ENDLESS), replace(studio, owner="newcomer")
    worker.until(lambda: steps_done(studio, card))

    for _ in range(3):
        (mix,), before = other.create(request_of(prompt="A star", no_finish=True, steps=20)), steps_done(studio, card)
        worker.until(lambda mix=mix: other.has(mix.key))
        assert steps_done(studio, card) <= before + 1
        worker.step(20)  # The learning has as long as the mix took.


def test_a_database_url_is_refused_with_what_to_do_instead():
    with pytest.raises(InputError, match=r"no longer used.*--ray"):
        Config.from_environment({"BLORA_DATABASE_URL": "postgresql://database/blora"})


def test_a_learning_that_fails_fails_its_result_with_the_same_cause(studio, worker):
    card = studio.intake.files([CAT])
    studio.library.write(card.picture_keys[0], b"rot")
    (output,) = studio.create(reconstruction(card, studio.spec))

    worker.finish()

    assert "not a picture" in state(studio, output.key).problem


def test_a_long_prompt_fails_without_waiting_for_the_learning(served):
    card = learn(served, CAT, steps=ENDLESS)

    with pytest.raises(InputError, match="tokens"):
        finish(served, served.create(request_of(card, prompt="gold " * 99))[0].key)


def test_a_failed_job_says_why_and_can_be_retried(served):
    card = served.intake.files([CAT])
    served.library.write(card.picture_keys[0], b"rot")
    served.learn(card)
    with pytest.raises(InputError, match="not a picture"):
        finish(served, card.key)

    served.library.remove(card.picture_keys)
    finish(served, learn(served, CAT).key)


def test_a_single_picture_does_not_wait_behind_a_grid_which_keeps_its_cells_when_stopped(studio, worker):
    grid = Grid(
        rows=["seed"], columns=["prompt"], seed=range(200), prompt=["star", "ring"], base=request_of(no_finish=True)
    )
    studio.start(study := grid.study(studio))
    worker.until(lambda: len(studio.library.keys("cells")) == 2)
    other = replace(studio, owner="single")

    (single,) = other.create(reconstruction(learn(other, CAT), other.spec))
    worker.until(lambda: other.library.has(single.key))
    studio.withdraw(study.key)
    worker.finish()

    kept = set(studio.library.keys("cells"))
    assert 2 <= len(kept) <= 5
    assert {task.target for task in studio.plan.study(study)} == {output.key for output in study.outputs} - kept


def test_a_command_hands_its_work_to_the_live_worker(server, quick, tmp_path, monkeypatch):
    server.wait_for_workers()
    monkeypatch.setenv("BLORA_HOME", str(server.config.home))
    monkeypatch.setattr(Runner, "__init__", lambda *_: pytest.fail("the command loaded a model of its own"))

    main(["stylize", "--content", str(CAT), "--out", str(tmp_path / "a.png"), "--model", str(quick)])

    assert [card.name for card in server.studio().library.cards()] == ["cat"]
    assert len(server.studio().library.history()) == 1


def test_a_full_disk_fails_the_job_and_loses_nothing(server, served):
    stored = learn(served, CAT)
    finish(served, stored.key)
    before, (worker,) = weights_of(served, stored), server.children()
    # No file may grow past this size, which the job database stays under and a rank-512 adapter does not.
    room = max(path.stat().st_size for path in server.config.state.glob("jobs.sqlite*")) + 2**21
    worker.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        large = learn(served, BOAT, rank=512, steps=1, blocks=[f"W{number}" for number in range(8)])
        with pytest.raises(InputError, match="could not be saved"):
            finish(served, large.key)
    finally:
        worker.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    assert weights_of(served, stored) == before
    assert not list(served.library.root.rglob("*.part"))
    served.learn(large)
    finish(served, large.key)


def test_killing_the_worker_and_then_everything_gives_the_same_adapter(server, served):
    card = learn(served, CAT, steps=180)
    checkpoint = served.library.path(checkpoint_key(card.id))
    (output,) = served.create(reconstruction(card, served.spec))

    wait_for(checkpoint.exists)
    first = checkpoint.stat().st_mtime
    server.children()[0].kill()
    wait_for(lambda: checkpoint.stat().st_mtime > first)
    server.signal_all(signal.SIGKILL)
    assert not served.library.has(card.key)
    reached = steps_done(served, card)
    server.start()

    assert wait_for(lambda: (done := steps_done(served, card)) != reached and done) > reached / 2
    expected = undisturbed(served, CAT, card)
    finish(served, card.key, output.key)
    assert weights_of(served, card) == expected
    wait_for(lambda: not checkpoint.exists())


def test_no_process_outlives_ctrl_c_or_a_killed_server(server, served):
    def running(processes):
        return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    card = learn(served, CAT, steps=ENDLESS)
    wait_for(lambda: steps_done(served, card))
    workers = server.children()
    assert server.signal_all(signal.SIGINT) == 0
    assert not running(workers)
    assert not server.jobs.workers()  # A command would hand its work to one that is still listed.

    server.start()
    workers = server.wait_for_workers().children()
    server.process.kill()
    wait_for(lambda: not running(workers), 20)
