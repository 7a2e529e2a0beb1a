"""Handing work over to another library."""

import io
import itertools
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from blora_core import InputError
from blora_core.cli import main
from blora_core.requests.request import Picture
from blora_core.store.marks import Mark, mark_key, marked, marks, save_mark
from blora_core.store.output import Output
from blora_core.store.packing import packed
from blora_core.store.sharing import Limits
from blora_core.store.unpacking import unpack
from blora_core.studies.batch import batch_study
from blora_core.values.picture import encoded

from .screen import Screen, wired
from .support import (
    BOAT,
    CAT,
    NIGHT,
    ROOT,
    draw,
    files_in,
    half_mask,
    pixel_gap,
    recipe_of,
    request_of,
    run_here,
    small_pictures,
)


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
    return unpack(studio.library, pack, studio.limits)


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


@pytest.fixture
def full_pack(studio, tmp_path):
    """Its files by name: a masked result with a star, and a batch."""
    cat, night = (studio.cards.add(path) for path in small_pictures(tmp_path, CAT, NIGHT))
    masked = Picture.of(cat).but(mask=studio.cards.mask(half_mask(tmp_path / "mask.png"), cat))
    (result,), tasks = studio.prepare([request_of(cat, night, width=48).but(content=masked)])
    studio.keep(batch := batch_study(studio, request_of(None, night, width=48), [masked]))
    run_here(studio, tasks + studio.plan.study(batch)[1:])
    studio.shelves.star([result.key, batch.key], starred=True)
    archive = zipfile.ZipFile(io.BytesIO(b"".join(studio.files.handover(None))))
    return {name: archive.read(name) for name in archive.namelist()}


def zip_of(files, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def edited_json(data, **changes):
    return json.dumps(json.loads(data) | changes).encode()


def long_batch(data):
    study = json.loads(data)
    return edited_json(data, rows=study["rows"] * 201, cells=study["cells"] * 201)


def other_picture(data):
    return encoded(Image.new("RGB", Image.open(io.BytesIO(data)).size, "red"), "PNG")


@pytest.mark.parametrize(
    ("folder", "spoil", "cause"),
    [
        ("results", lambda data: data[: len(data) // 2], "damaged"),
        ("results", lambda data: data[:-40] + bytes(8) + data[-32:], "damaged"),
        ("cells", lambda data: data[:-200], "damaged"),
        ("masks", other_picture, "not what its name says"),
        ("pictures", other_picture, "not what its name says"),
        ("pictures", lambda data: data[:-200], "damaged"),
        ("adapters", lambda data: data[:-4] + bytes([0, 0, 128, 63]), "not what its name says"),
        ("cards", lambda data: edited_json(data, created=1e300), "created"),
        ("studies", long_batch, "up to 200 pictures, not 201"),
        ("studies", lambda data: edited_json(data, rows=[]), "study is damaged"),
        ("studies", lambda data: edited_json(data, swapped=[True]), "study is damaged"),
    ],
)
def test_a_file_that_is_not_whole_or_not_itself_is_refused(studio, full_pack, tmp_path, folder, spoil, cause):
    other, name = replace(studio, owner="other"), next(name for name in full_pack if name.startswith(folder))

    with pytest.raises(InputError, match=cause):
        receive(other, zip_of(full_pack | {name: spoil(full_pack[name])}, tmp_path / "bad.blora"))

    assert not list(other.library.root.iterdir())


@pytest.mark.parametrize("key", ["../x", "results/A B.png", "cards/0.json"])
def test_a_mark_on_what_cannot_have_one_is_refused_and_one_that_is_stored_breaks_nothing(
    studio, full_pack, tmp_path, key
):
    mark = json.dumps({"format": 1, "key": key, "starred": True}).encode()
    with pytest.raises(InputError, match="key"):
        receive(replace(studio, owner="other"), zip_of(full_pack | {mark_key(key): mark}, tmp_path / "bad.blora"))

    studio.library.write(mark_key(key), mark)

    assert len(studio.shelves.marked(None)) == 2


def test_a_shared_servers_limits_hold_for_a_hand_over(studio, pack):
    with pytest.raises(InputError, match="limit is rank 16, and this needs 32"):
        receive(replace(studio, owner="other", limits=Limits(rank=16)), pack)


@pytest.mark.parametrize("way", ["unpacked by Safari", "zipped by Windows", "zipped whole"])
def test_a_hand_over_that_was_zipped_again_in_a_folder_opens(studio, full_pack, tmp_path, way):
    litter = {"For Ann/.DS_Store": b"x", "__MACOSX/For Ann/._blora-pack.json": b"x", "For Ann/": b""}
    files = {
        "unpacked by Safari": {f"For Ann/{name}": data for name, data in full_pack.items()} | litter,
        "zipped by Windows": {f"For Ann/{name}".replace("/", "\\"): data for name, data in full_pack.items()},
        "zipped whole": {"For Ann/ours.blora": zip_of(full_pack, tmp_path / "ours.blora").read_bytes()} | litter,
    }[way]
    other = replace(studio, owner="other")

    receive(other, zip_of(files, tmp_path / "For Ann.zip"))

    assert files_in(other) == full_pack.keys() - {"blora-pack.json"}


@pytest.mark.parametrize("command", ["pack", "unpack"])
def test_what_a_killed_command_left_goes_with_the_next(studio, pack, tmp_path, monkeypatch, command):
    arguments = ["pack", "--out", str(tmp_path / "all.blora")] if command == "pack" else ["unpack", str(pack)]
    if command == "unpack":
        monkeypatch.setenv("BLORA_HOME", str(tmp_path / "second"))
    dying = "import os, sys; from blora_core.cli import main; from blora_core.store import arrivals"
    dying += "; os.fsync = arrivals.Arrivals.check = lambda *_: os._exit(9); main(sys.argv[1:])"
    assert subprocess.run([sys.executable, "-c", dying, *arguments], cwd=ROOT).returncode == 9
    assert len(list(tmp_path.rglob(".*.part"))) == 1

    main(arguments)

    assert not list(tmp_path.rglob(".*.part"))


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["", "../x", "a" * 24, "é"]),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)


def spoiled_json(value, draw):
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        place = draw(st.sampled_from(sorted(value) if isinstance(value, dict) else range(len(value))))
        value[place] = spoiled_json(value[place], draw)
        return value
    return draw(JSON)


def test_any_spoiled_hand_over_is_refused_whole_or_leaves_a_page_that_works(studio, full_pack, tmp_path):
    wiring, owners = wired(studio), itertools.count()

    @settings(max_examples=150, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    @given(st.data())
    def check(data):
        files, draw = dict(full_pack), data.draw
        own = files.pop(name := draw(st.sampled_from(sorted(files, key=lambda name: name.partition("/")[0]))))
        place = draw(st.integers(0, 999)) * len(own) // 1000
        match draw(st.sampled_from(["cut", "flipped", "gone", *["edited"] * 6 * name.endswith(".json")])):
            case "cut":
                files[name] = own[:place]
            case "flipped":
                files[name] = own[:place] + bytes([own[place] ^ 1]) + own[place + 1 :]
            case "edited":
                files[name] = json.dumps(spoiled_json(json.loads(own), draw)).encode()
        screen = Screen(replace(studio, owner=f"other-{next(owners)}"), wiring)

        if not screen.click("gallery", "drop", files=[zip_of(files, tmp_path / "any.blora")]):
            assert not files_in(screen.studio)
            return
        for key in screen.studio.library.keys("studies"):
            screen.click("gallery", "study", key)
        for key in screen.studio.library.history():
            screen.click("stage", "restore", key)
        for shelf in ("all", "starred"):
            screen.click("gallery", "shelf", shelf)
            assert all(screen.view(view) for view in ("gallery", "cards", "go", "content-slot", "style-slot"))
        assert screen.view("stage") + screen.view("create-board")

    check()
