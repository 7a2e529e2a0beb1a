"""Background work, with a real server, worker and SQLite database."""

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
from blora_core.jobs.tasks import Learn
from blora_core.store.card import checkpoint_key
from blora_core.studies.grid import Grid

from .support import BOAT, CAT, NIGHT, TEAPOT, finish, learn, pixel_gap, steps_done, weights_of

ENDLESS = 20_000


@pytest.fixture
def studio(server, request):
    studio = server.wait_for_workers().studio(request.node.name[:60].replace("[", "-").replace("]", ""))
    yield studio
    server.jobs.client.cancel_workflows([job.workflow_id for job in server.jobs.active()])


def state(studio, key):
    return studio.states([key])[key]


def undisturbed(studio, picture, card):
    """The weights that the card gets when nothing interrupts."""
    other = replace(studio, owner="undisturbed")
    twin = other.intake.pictures([picture], card.origin.training)
    list(Runner(other.config, other.spec, "cpu").run(other.library, Learn(card=twin)))
    return weights_of(other, twin)


def test_create_may_be_asked_for_before_the_learning_is_done(studio):
    content, style = learn(studio, CAT), learn(studio, NIGHT)

    (output,) = studio.create(studio.recipe(content.as_content(), [style.as_style()]))
    finish(studio, output.key)

    assert studio.library.history() == [output.key]
    finish(studio, *(sample.key for sample in studio.samples(content).values()))


def test_a_picture_asked_for_many_times_at_once_is_learned_once(studio):
    with ThreadPoolExecutor(6) as threads:
        (key,) = {card.key for card in threads.map(lambda _: learn(studio, CAT, steps=30), range(6))}
    finish(studio, key)
    learn(studio, CAT, steps=30)

    jobs = studio.jobs.client.list_workflows(user=studio.owner)
    assert sum(job.attributes["targets"] == [key] for job in jobs) == 1


def test_training_again_gives_a_new_adapter_each_time(studio):
    first = learn(studio, CAT)
    cards = [first, studio.train_again(first), studio.train_again(first)]
    finish(studio, *(card.key for card in cards))

    assert [card.origin.training.seed for card in cards] == [0, 1, 2]
    assert len({weights_of(studio, card) for card in cards}) == 3


def test_mixes_slip_into_a_training_and_neither_result_changes(studio):
    recipe = studio.reconstruction(learn(studio, CAT))
    (alone,) = studio.create(recipe)
    finish(studio, alone.key)
    card = learn(studio, BOAT, steps=100)
    wait_for(lambda: steps_done(studio, card))

    (slipped,) = studio.create(recipe)
    finish(studio, slipped.key)

    assert state(studio, card.key).kind == "running"
    assert pixel_gap(studio.library.path(alone.key), studio.library.path(slipped.key)) == 0
    expected = undisturbed(studio, BOAT, card)
    finish(studio, card.key)
    assert weights_of(studio, card) == expected


def test_people_take_turns_and_see_their_place_and_the_time_left(studio):
    first = learn(studio, CAT, steps=ENDLESS)
    wait_for(lambda: steps_done(studio, first))
    second, third = learn(studio, BOAT), learn(studio, TEAPOT)
    other = replace(studio, owner="newcomer")
    late = learn(other, NIGHT)

    assert state(studio, first.key).progress.seconds_left > 60
    assert [state(other, late.key).ahead, state(studio, second.key).ahead, state(studio, third.key).ahead] == [1, 2, 3]
    assert not studio.library.keys("cells")


def test_cancelling_frees_the_worker_and_fails_the_picture_that_waited(studio):
    card = learn(studio, CAT, steps=ENDLESS)
    (output,) = studio.create(studio.reconstruction(card))
    wait_for(lambda: state(studio, output.key).kind == "waiting")

    studio.stop([card.key])

    with pytest.raises(InputError, match="cat has not been learned"):
        finish(studio, output.key)
    finish(studio, learn(studio, BOAT).key)


def test_a_long_prompt_fails_without_waiting_for_the_learning(studio):
    card = learn(studio, CAT, steps=ENDLESS)

    with pytest.raises(InputError, match="tokens"):
        finish(studio, studio.create(studio.recipe(card.as_content(), prompt="gold " * 99))[0].key)


def test_a_failed_job_says_why_and_can_be_retried(studio):
    card = studio.intake.files([CAT])
    studio.library.write(card.picture_keys[0], b"rot")
    studio.learn(card)
    with pytest.raises(InputError, match="not a picture"):
        finish(studio, card.key)

    studio.library.remove(card.picture_keys)
    finish(studio, learn(studio, CAT).key)


def test_a_single_picture_does_not_wait_behind_a_grid_which_keeps_its_cells_when_stopped(studio):
    grid = Grid(rows=["seed"], columns=["prompt"], seed=range(200), prompt=["star", "ring"]).study(studio)
    grid.start(studio)
    wait_for(lambda: studio.library.keys("cells"))
    other = replace(studio, owner="single")

    finish(other, other.create(other.reconstruction(learn(other, CAT)))[0].key)
    grid.stop(studio)

    kept = len(studio.library.keys("cells"))
    assert not studio.jobs.making(studio.owner)
    assert kept < 100
    assert sum(len(task.targets) for task in grid.plan(studio)) <= 400 - kept


def test_a_command_hands_its_work_to_the_live_worker(server, quick, tmp_path, monkeypatch):
    server.wait_for_workers()
    monkeypatch.setenv("BLORA_HOME", str(server.config.home))
    monkeypatch.setattr(Runner, "__init__", lambda *_: pytest.fail("the command loaded a model of its own"))

    main(["stylize", "--content", str(CAT), "--out", str(tmp_path / "a.png"), "--model", str(quick)])

    assert [card.name for card in server.studio().library.cards()] == ["cat"]
    assert len(server.studio().library.history()) == 1


def test_a_full_disk_fails_the_job_and_loses_nothing(server, studio):
    stored = learn(studio, CAT)
    finish(studio, stored.key)
    before, (worker,) = weights_of(studio, stored), server.children()
    # No file may grow past this size, which the job database stays under and a rank-512 adapter does not.
    room = max(path.stat().st_size for path in server.config.state.glob("jobs.sqlite*")) + 2**21
    worker.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        large = learn(studio, BOAT, rank=512, steps=1, blocks=[f"W{number}" for number in range(8)])
        with pytest.raises(InputError, match="could not be saved"):
            finish(studio, large.key)
    finally:
        worker.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    assert weights_of(studio, stored) == before
    assert not list(studio.library.root.rglob("*.part"))
    studio.learn(large)
    finish(studio, large.key)


def test_killing_the_worker_and_then_everything_gives_the_same_adapter(server, studio):
    card = learn(studio, CAT, steps=180)
    checkpoint = studio.library.path(checkpoint_key(card.id))
    (output,) = studio.create(studio.reconstruction(card))

    wait_for(checkpoint.exists)
    first = checkpoint.stat().st_mtime
    server.children()[0].kill()
    wait_for(lambda: checkpoint.stat().st_mtime > first)
    server.signal_all(signal.SIGKILL)
    assert not studio.library.has(card.key)
    reached = steps_done(studio, card)
    server.start()

    assert wait_for(lambda: (done := steps_done(studio, card)) != reached and done) > reached / 2
    expected = undisturbed(studio, CAT, card)
    finish(studio, card.key, output.key)
    assert weights_of(studio, card) == expected
    wait_for(lambda: not checkpoint.exists())


def test_no_process_outlives_ctrl_c_or_a_killed_server(server, studio):
    def running(processes):
        return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    card = learn(studio, CAT, steps=ENDLESS)
    wait_for(lambda: steps_done(studio, card))
    workers = server.children()
    assert server.signal_all(signal.SIGINT) == 0
    assert not running(workers)
    assert not server.jobs.workers()  # A command would hand its work to one that is still listed.

    server.start()
    workers = server.wait_for_workers().children()
    server.process.kill()
    wait_for(lambda: not running(workers), 20)
