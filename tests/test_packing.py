"""Handing work over to another library."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from blora_core import InputError
from blora_core.store.marks import Mark, marked, marks, save_mark
from blora_core.store.output import Output
from blora_core.store.packing import packed, unpack
from blora_core.store.sharing import Limits

from .support import BOAT, CAT, NIGHT, draw, files_in, pixel_gap, recipe_of, run_here


@pytest.fixture
def pack(studio, tmp_path):
    """One of two results, which is starred and in a project."""
    cat, boat, night = (studio.intake.files([path]) for path in (CAT, BOAT, NIGHT))
    results = [Output.result(recipe_of(studio, card, night, size=(64, 64))) for card in (cat, boat)]
    run_here(studio, studio.plan.pictures(results))
    save_mark(studio.library, Mark(key=results[0].key, starred=True, projects={"Ours"}))
    (path := tmp_path / "pack.zip").write_bytes(b"".join(packed(studio.library, marked(studio.library))))
    return path


def receive(studio, pack):
    return unpack(studio.library, pack, studio.intake.check_total)


def test_it_opens_whole_replays_without_learning_and_holds_nothing_else(studio, pack):
    other = replace(studio, owner="other")

    receive(other, pack)

    (key,) = marked(other.library, "Ours")
    recipe = other.library.recipe(key)
    assert sorted(card.name for card in other.library.cards()) == ["cat", "night-swirls"]
    assert [task.kind for task in other.plan.results([Output.result(recipe)])] == ["draw"]
    assert pixel_gap(*draw(other, [recipe]), studio.library.path(key)) == 0


def test_it_merges_without_overwriting(studio, pack):
    other = replace(studio, owner="other")
    other.library.save_card(other.intake.files([CAT]).but(name="Mine"))
    receive(other, pack)
    save_mark(other.library, Mark(key=other.library.history()[0], projects={"Theirs"}))

    assert receive(other, pack) == []

    assert "Mine" in [card.name for card in other.library.cards()]
    assert [(mark.starred, mark.projects) for mark in marks(other.library).values()] == [(True, {"Ours", "Theirs"})]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("../outside.png", b"", "it holds"),
        ("/etc/cards/a.json", b"", "it holds"),
        ("checkpoints/a.safetensors", b"", "it holds"),
        (f"uploads/{'a' * 24}", b"another file", "not what its name says"),
        ("results/9.png", b"not a picture", "holds no recipe"),
        ("studies/a.json", bytes(40 * 2**20), "too large"),
        ("blora-pack.json", b'{"format": 2}', "newer B-LoRA Studio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_bad_pack_is_refused_and_changes_nothing(studio, pack, name, data, cause):
    other = replace(studio, owner="other")
    with zipfile.ZipFile(pack, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)

    with pytest.raises(InputError, match=cause):
        receive(other, pack)

    assert not list(other.library.root.iterdir())


def test_a_cut_pack_a_limit_and_a_failure_half_way_change_nothing(studio, pack, monkeypatch):
    other, rename = replace(studio, owner="other"), Path.rename
    other.library.write("results/1.png", bytes(2**20 - 1000))
    with pytest.raises(InputError, match="limit is 1 MB"):
        receive(replace(other, limits=Limits(disk_mb=1)), pack)
    monkeypatch.setattr(Path, "rename", lambda path, to: rename(path, "/nowhere/x" if "results" in str(to) else to))
    with pytest.raises(InputError, match="could not be"):
        receive(other, pack)
    pack.write_bytes(pack.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        receive(other, pack)

    assert files_in(other) == {"results/1.png"}
