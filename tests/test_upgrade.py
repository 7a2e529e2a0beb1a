"""What earlier releases stored opens whole and replays. The fixtures must never be rewritten."""

import json
import shutil
from collections import Counter

import pytest
from PIL import Image

from blora_core.store.card import Card

from .screen import Screen
from .support import ROOT, again, files_in, pixel_gap, recent_studies, run_here

DATA = ROOT / "tests/data"


@pytest.fixture(params=["library", "hand-over"])
def studio(studio, request):
    """Seven results, a batch of two and a grid of a cut-out, stored before pictures held their requests."""
    if request.param == "library":
        shutil.unpack_archive(DATA / "library-format-1-later-fields.zip", studio.config.home)
    else:
        studio.shelves.unpack([DATA / "handover-format-1.zip"])
    return studio


def test_all_of_it_is_there(studio):
    assert Counter(entry.shelf for entry in studio.shelves.entries()) == {"results": 7, "batches": 1, "studies": 1}
    assert [(mark.starred, mark.projects) for mark in studio.shelves.marks().values()] == [(True, {"Müller"})]
    assert sorted(cards[0].name for cards in studio.cards.families()) == ["coffee", "logo", "night"]
    assert [studio.plan.study(study) for study in recent_studies(studio.library)] == [[], []]


def test_each_picture_is_drawn_again_as_it_was_by_command_and_on_the_page(studio):
    keys, screen = studio.shelves.pictures(*(entry.key for entry in studio.shelves.entries())), Screen(studio)
    outputs, tasks = studio.prepare([again(studio, key) for key in keys])

    run_here(studio, [task for task in tasks if task.kind == "draw"])

    for key, output in zip(keys, outputs, strict=True):
        assert screen.click("stage", "restore", key)
        assert screen.recipe.id == output.recipe.id == studio.library.recipe(key).id
        assert pixel_gap(studio.library.path(key), studio.library.path(output.key)) <= 2
    assert len(keys) == 10


def test_letting_go_of_every_card_removes_nothing(studio):
    before = files_in(studio)

    studio.release(studio.library.cards())

    assert files_in(studio) == before


def test_stored_json_keeps_its_keys(studio):
    for key in studio.library.keys("cards"):
        stored = json.loads(studio.library.path(key).read_bytes())
        assert stored.items() <= studio.library.load(key, Card).model_dump(mode="json").items()
    for key in studio.library.history():
        assert json.loads(Image.open(studio.library.path(key)).info["blora"]) == studio.library.recipe(key).model_dump(
            mode="json"
        )
