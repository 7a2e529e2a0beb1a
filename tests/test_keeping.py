"""A result keeps what it needs, and a delete or a hand-over says what it costs."""

from dataclasses import replace

import pytest

from blora_core.cli import main
from blora_core.requests.request import Picture, Request
from blora_core.store.card import checkpoint_key
from blora_core.studies import lab
from blora_core.studies.grid import Grid
from blora_core.values.methods import METHODS

from .screen import Screen
from .support import BOAT, CAT, NIGHT, again, files_in, pixel_gap, run_here, small_pictures


@pytest.fixture
def files(tmp_path):
    return small_pictures(tmp_path, CAT, NIGHT, BOAT)


@pytest.fixture
def screen(studio):
    screen = Screen(studio)
    screen.form["width"] = "96"
    return screen


@pytest.fixture
def result(screen, worker, files):
    """The cat in the night's style."""
    screen.drop("content", files[0])
    screen.drop("style", files[1])
    result = screen.create()
    worker.finish()
    return result


def is_drawn_again_without_learning(studio, key):
    (output,), tasks = studio.prepare([again(studio, key)])
    run_here(studio, tasks)
    gap = pixel_gap(studio.library.path(key), studio.library.path(output.key))
    return gap == 0 and [task.kind for task in tasks] == ["draw"]


def hand_over(studio, path, project=None):
    path.write_bytes(b"".join(studio.files.handover(project)))
    return path


@pytest.mark.parametrize("use", ["star", "project", "result"])
def test_a_study_goes_and_leaves_the_adapter_of_a_cell_that_was_put_to_use(studio, worker, files, use):
    studio.start(study := lab.block_pairs(studio, studio.cards.add(files[0]), [("W2", "W4"), ("W3", "W4")]))
    worker.finish()
    key, other = (output.key for output in study.outputs)
    if use == "result":
        key = studio.create(again(studio, key))[0].key
        worker.finish()
    studio.shelves.star([key], starred=use == "star")
    studio.shelves.refile([key], into="Client" if use == "project" else None)

    studio.shelves.delete(study.key)

    assert [entry.key for entry in studio.shelves.entries("results")] == [key]
    assert (studio.has(other), len(studio.library.keys("adapters"))) == (False, 1)
    assert is_drawn_again_without_learning(studio, key)
    studio.shelves.delete(*(entry.key for entry in studio.shelves.entries()))
    assert not studio.library.keys("adapters")


def test_a_cell_that_has_outlived_its_study_does_not_go_with_its_star(studio, worker):
    studio.start(study := Grid(rows=[], columns=["seed"], prompt=["star"], base=Request(width=64)).study(studio))
    worker.finish()
    studio.shelves.star([key := study.outputs[0].key], starred=True)
    studio.shelves.delete(study.key)

    studio.shelves.star([key], starred=False)

    assert [entry.key for entry in studio.shelves.entries()] == [key]


def test_an_unlearned_photo_that_leaves_two_windows_stays_for_its_result_and_goes_with_it(screen, worker, files):
    studio, other = screen.studio, Screen(screen.studio, screen.wiring, "1")
    for window in (screen, other):
        window.form["as_is"] = True
        window.drop("content", files[0])
    screen.drop("style", files[1])
    result = screen.create()
    worker.finish()
    screen.drop("content", files[2])
    screen.create()
    worker.finish()

    other.click("content-slot", "clear")

    assert is_drawn_again_without_learning(studio, result.key)
    studio.shelves.delete(*(key for key in studio.library.history() if result.recipe.id in key))
    assert sorted(card.name for card in studio.library.cards()) == ["night-swirls", "sailboat"]


def test_a_hand_overs_adapters_outlive_a_batch_of_the_same_photos(studio, result, files, tmp_path):
    studio.shelves.star([result.key], starred=True)
    receiver = Screen(replace(studio, owner="receiver"))
    receiver.drop("content", *files)

    receiver.click("gallery", "drop", files=[hand_over(studio, tmp_path / "pack")])
    receiver.click("content-slot", "clear")

    assert sorted(card.name for card in receiver.studio.cards.learned()) == ["cat", "night-swirls"]
    assert is_drawn_again_without_learning(receiver.studio, result.key)


def test_a_refused_command_leaves_what_an_interrupted_one_has_learned(studio, files):
    with studio.holding() as interrupted:
        card = interrupted.intake.files(files[:1])
        studio.library.write(checkpoint_key(card.id), b"half")
    with studio.holding() as refused:
        refused.intake.files(files[:1])
        refused.intake.files(files[1:2])

    assert files_in(studio) == {key for key in card.files if not key.startswith(("adapters/", "views/"))}


def test_a_picture_that_one_action_lets_go_stays_while_another_works_with_it(studio, files):
    with studio.holding() as slow:
        with studio.holding() as quick:
            card = quick.intake.files(files[:1])
            slow.intake.files(files[:1])

        assert studio.cards.find(card.id)


def test_deleting_a_group_leaves_its_starred_and_filed_pictures_and_says_so(screen, worker):
    studio = screen.studio
    starred, filed, _ = (output.key for output in studio.create(Request(words="star", width=64), 3))
    worker.until(lambda: len(studio.library.history()) == 3)
    studio.shelves.star([starred], starred=True)
    studio.shelves.refile([filed], into="Client")
    (group,) = studio.shelves.entries()
    screen.click("gallery", "select", group.key)
    assert "2 pictures with a star or in a project will stay." in screen.view("gallery")

    screen.click("gallery", "delete", "selected")

    assert set(studio.library.history()) == {starred, filed}
    assert "That includes 1 with a star or in a project." in studio.shelves.delete_question([starred], "it")


def test_deleting_an_unlearned_photo_names_the_result_that_waits_which_then_shows_no_countdown(screen, worker, files):
    screen.form |= {"as_is": True, "train_steps": 2000}
    screen.drop("content", files[0])
    screen.drop("style", files[1])
    photo = screen.create().recipe.source.card
    worker.until(lambda: "Learning 0%" in screen.view("stage"))
    assert "Delete cat (2000 steps)? A result that is waiting for it will stop." in screen.view("cards")

    screen.click("cards", "delete", photo)

    stage = screen.view("stage")
    assert ("Stopped" in stage, "It needs cat (2000 steps), which you deleted" in stage, "Learning" in stage) == (
        True,
        True,
        False,
    )


def test_a_deleted_version_is_learned_again_from_the_original_that_another_version_keeps(screen, result, worker):
    studio, whole = screen.studio, result.recipe.content.adapter
    screen.click("content-slot", "apply", whole, "0 0 0.5 0.5")
    worker.finish()
    assert "those made with it cannot be drawn again" in studio.cards.dependants().delete_question(
        [studio.cards.get(whole)]
    )
    screen.click("cards", "delete", whole)

    assert screen.click("stage", "restore", result.key)
    redrawn = screen.create()
    worker.finish()

    assert pixel_gap(*(studio.library.path(output.key) for output in (result, redrawn))) == 0


def test_a_deleted_picture_that_is_added_again_fills_its_slot(screen, result, files):
    screen.click("cards", "delete", result.recipe.content.adapter)
    assert not screen.click("stage", "restore", result.key)
    assert "cat is not in your library. Put a picture in its slot." in screen.notice

    screen.drop("content", files[0])

    assert screen.create().recipe == result.recipe


def test_a_study_shows_no_broken_image_of_a_deleted_picture(screen, result, worker):
    screen.click("stage", "strengths", result.key)
    screen.click("gallery", "study", key := screen.workspace.studies["compare"])
    screen.act(lambda event: event.remember_in("studies", {"create": key}))
    assert "views+" in screen.view("create-board")

    screen.click("cards", "delete", result.recipe.content.adapter)

    board = screen.view("create-board")
    assert ("views+" in board, "cat (deleted)" in board) == (False, True)


@pytest.mark.parametrize(("which", "projects"), [(["--project", "Ours"], {"Ours"}), (["--starred"], set())])
def test_a_hand_over_names_no_other_project(studio, result, tmp_path, which, projects):
    studio.shelves.star([result.key], starred=True)
    for project in ("Ours", "A rival's launch"):
        studio.shelves.refile([result.key], into=project)
    main(["pack", "--out", str(tmp_path / "command.zip"), *which])
    receiver = replace(studio, owner="receiver")

    receiver.shelves.unpack(
        [tmp_path / "command.zip", hand_over(studio, tmp_path / "page", next(iter(projects), None))]
    )

    assert [mark.projects for mark in receiver.shelves.marks().values()] == [projects]


def test_a_hand_over_says_to_both_sides_which_deleted_pictures_it_lacks(screen, result, tmp_path, capsys):
    studio, said = (
        screen.studio,
        "1 of these can be viewed but not drawn again, since they need what has been deleted: cat.",
    )
    studio.shelves.star([result.key], starred=True)
    screen.click("gallery", "shelf", "starred")
    assert "deleted:" not in screen.view("gallery")
    screen.click("cards", "delete", result.recipe.content.adapter)

    main(["pack", "--out", str(pack := tmp_path / "all.zip")])

    assert said in capsys.readouterr().out
    assert said in screen.view("gallery")
    assert said in replace(studio, owner="receiver").shelves.unpack([pack])


def test_deleting_a_card_stops_the_learning_that_only_prepared_for_it(studio):
    style = studio.cards.version_for(Picture.of(studio.cards.add(NIGHT)), "style", METHODS["consislora"])
    studio.learn(style)
    assert style.parents[0].key in studio.jobs.making(studio.owner)

    studio.cards.delete(style)

    assert not studio.jobs.making(studio.owner)
