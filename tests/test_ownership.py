"""One rule for what runs, and one for what is kept."""

from dataclasses import replace

import pytest
from PIL import Image

from blora_core import InputError
from blora_core.requests.request import Request
from blora_core.requests.samples import reconstruction
from blora_core.store.sharing import Limits
from blora_core.studies import lab
from blora_core.studies.grid import Grid
from blora_core.values.adapter import read_adapter, with_name

from .support import BOAT, CAT, COFFEE, NIGHT, files_in, kind, learn, pixel_gap, request_of, steps_done

LONG = 20_000


def grid_of(studio, card, *seeds):
    return Grid(rows=["content"], columns=["seed"], content=[card], seed=seeds, base=Request(size=(64, 64))).study(
        studio
    )


def small(card):
    return request_of(card, size=(64, 64))


@pytest.mark.parametrize("ending", ["stop", "delete"])
@pytest.mark.parametrize("other", ["result", "grid"])
def test_ending_a_grid_leaves_a_learning_that_something_else_waits_for(studio, worker, ending, other):
    card = studio.intake.files([CAT])
    studio.start(first := grid_of(studio, card, 0))
    worker.until(lambda: steps_done(studio, card))
    if other == "grid":
        studio.start(second := grid_of(studio, card, 1))
    (wanted,) = second.outputs if other == "grid" else studio.create(small(card))

    studio.withdraw(first.key) if ending == "stop" else studio.forget(first)
    worker.finish()

    assert [kind(studio, output.key) for output in (*first.outputs, wanted)] == ["stopped", "ready"]


def test_a_learning_runs_in_the_most_urgent_lane_that_needs_it_for_as_long_as_it_does(studio, worker):
    slow = studio.spec.profile.training.but(steps=LONG)
    ahead, shared = (studio.intake.pictures([picture], slow) for picture in (BOAT, CAT))
    for card in (ahead, shared):
        studio.start(grid_of(studio, card, 0))
    worker.until(lambda: steps_done(studio, ahead))

    results = studio.create(small(shared))
    worker.step(3)
    paused_at = steps_done(studio, ahead)
    worker.step(5)
    assert (steps_done(studio, ahead), steps_done(studio, shared) >= 5) == (paused_at, True)

    studio.stop(results)
    worker.step(5)
    assert (steps_done(studio, ahead) > paused_at, kind(studio, shared.key)) == (True, "running")


def test_deleting_a_picture_stops_its_result_at_once_and_what_only_that_needed(studio, worker):
    content, style = (studio.intake.files([path]) for path in (CAT, NIGHT))
    (result,) = studio.create(request_of(content, style))
    worker.until(lambda: steps_done(studio, content))

    studio.cards.delete(style)

    assert (kind(studio, result.key), studio.jobs.making(studio.owner)) == ("stopped", {})


def test_samples_keep_no_learning_going(studio, worker):
    card = learn(studio, CAT, steps=LONG)
    assert len(studio.jobs.making(studio.owner)) == 4

    studio.withdraw(card.key)

    assert not studio.jobs.making(studio.owner)
    assert not worker.step()


def test_a_cell_that_is_also_a_sample_stays_until_neither_has_it(studio, worker):
    cards = [learn(studio, picture) for picture in (CAT, BOAT)]
    worker.finish()
    samples = [studio.cards.samples(card)["Content only"] for card in cards]
    studies = [Grid(columns=[], content=[card], base=Request(size=(256, 256))).study(studio) for card in cards]
    assert [study.outputs[0].key for study in studies] == [sample.key for sample in samples]
    for study in studies:
        studio.start(study)

    studio.cards.delete(cards[0])
    studio.forget(studies[1])
    assert all(studio.library.has(sample.key) for sample in samples)

    studio.forget(studies[0])
    studio.cards.delete(cards[1])
    assert not files_in(studio)


def test_a_picture_that_a_stopped_study_needs_stays(studio, worker):
    card = studio.intake.files([CAT])
    studio.start(study := grid_of(studio, card, 0))
    studio.withdraw(study.key)

    studio.release([card])

    studio.start(study)
    worker.finish()
    assert kind(studio, study.outputs[0].key) == "ready"


def test_the_same_pixels_from_another_file_leave_no_original_behind(studio, tmp_path):
    Image.open(COFFEE).save(tmp_path / "copy.png")
    studio.intake.files([COFFEE])

    studio.cards.delete(studio.intake.files([tmp_path / "copy.png"]))

    assert not files_in(studio)


def test_scores_go_with_the_last_result_or_study_of_their_recipe(studio, worker):
    request = request_of(prompt="A star", size=(64, 64))
    first, twins = studio.create(request, 2), studio.create(request, 1)
    study = Grid(rows=[], columns=["seed"], seed=[1], prompt=["A star"], base=Request(size=(64, 64))).study(studio)
    studio.start(study)
    worker.finish()

    for result in first:
        studio.shelves.delete(result.key)
    assert all(map(studio.scores, first))
    studio.shelves.delete(twins[0].key)
    studio.forget(study)
    assert not files_in(studio)


def test_a_lab_adapter_that_a_result_waits_for_outlives_its_study(studio, worker):
    study = lab.block_pairs(studio, studio.intake.files([CAT]), [("W2", "W4")])
    studio.start(study)
    (result,) = studio.create(studio.recall(study.outputs[0]))

    studio.forget(study)
    worker.finish()

    assert kind(studio, result.key) == "ready"


def test_a_refused_train_again_leaves_no_card(studio):
    studio = replace(studio, limits=Limits(jobs=1))
    card = learn(studio, CAT)

    with pytest.raises(InputError, match="queued jobs"), studio.holding() as action:
        action.cards.train_again(card)

    assert studio.library.cards() == [card]


def test_an_exported_adapter_keeps_its_name_and_its_results_in_any_library(studio, worker, tmp_path):
    card = learn(studio, CAT)
    (old,) = studio.create(reconstruction(card, studio.spec))
    worker.finish()
    (file := tmp_path / "download (1).safetensors").write_bytes(
        b"".join(with_name(studio.library.path(card.key).read_bytes(), "Chat é"))
    )
    elsewhere = replace(studio, owner="elsewhere")
    imported = elsewhere.intake.files([file])
    theirs = elsewhere.resolve(reconstruction(imported, studio.spec)).result()
    (back_home,) = studio.create(studio.recall(theirs))
    worker.finish()

    studio.cards.delete(card)
    assert studio.intake.files([file]).name == imported.name == "Chat é"
    (again,) = studio.create(studio.recall(old))
    worker.finish()

    assert [pixel_gap(*(studio.library.path(o.key) for o in (old, new))) for new in (back_home, again)] == [0, 0]


def test_an_export_whose_weights_were_changed_does_not_stand_in_for_the_original(studio, worker, tmp_path):
    card = learn(studio, CAT)
    worker.finish()
    old = studio.resolve(reconstruction(card, studio.spec)).result()
    data = read_adapter(studio.library.path(card.key)).to_bytes()
    (file := tmp_path / "altered.safetensors").write_bytes(data[:-4] + bytes(4))
    studio.cards.delete(card)

    studio.intake.files([file])

    with pytest.raises(InputError, match="not in this library"):
        studio.create(studio.recall(old))
