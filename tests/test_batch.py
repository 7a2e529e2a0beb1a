"""A batch replaces nothing, loses nothing in silence, and names its results so that they can be told apart."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blora_core.cli import main
from blora_core.values import wording

from .screen import Screen
from .support import CAT, NIGHT, recent_studies, recipe_of, small_pictures


@pytest.fixture
def batch(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLORA_MODEL", str(quick))
    (style,) = small_pictures(tmp_path, NIGHT)
    return lambda *given, out="out": main(map(str, ["batch", *given, "--style", style, "--width", 64, "--out", out]))


def photo(path, seed=0, size=(64, 64)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)).resize(size).save(path)
    return Path(path).absolute()


def written(folder="out"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_later_batch_replaces_no_file_and_the_same_one_adds_none(batch, suffix):
    photo("monday/IMG.jpg", 1), photo("tuesday/IMG.jpg", 2)
    runs = [["monday"], ["tuesday"], ["monday", "--steps", 3]]
    before = {}
    for count, run in enumerate(runs, 1):
        batch(*run, "--format", suffix)
        assert (len(written()), before.items() <= written().items()) == (count, True)
        before = written()

    for run in runs:
        batch(*run, "--format", suffix)

    assert written() == before


def test_a_result_that_was_retouched_stays(batch):
    batch(photo("in/a.jpg"))
    (result,) = Path("out").iterdir()
    Image.new("RGB", (8, 8)).save(result)

    batch("in")

    assert (Image.open(result).size, len(written())) == ((8, 8), 2)


def test_a_photo_whose_size_cannot_be_drawn_costs_only_itself_and_the_batch_lists_it(batch, studio, capsys):
    photo("in/a.jpg"), photo("in/wide/banner.jpg", 1, (1500, 100)), photo("in/tower.jpg", 2, (10, 1500))
    Path("in/broken.jpg").write_bytes(b"no")

    with pytest.raises(SystemExit, match="2"):
        batch("in")

    (study,) = recent_studies(studio.library)
    assert [problem.split()[0] for problem in study.left_out] == [
        "broken.jpg",
        "tower.jpg:",
        f"wide{os.sep}banner.jpg:",
    ]
    assert "That size would be 64x4, and each side must be from 32 to 8192." in study.left_out[2]
    assert (len(written()), capsys.readouterr().out.count("\n".join(study.left_out))) == (1, 1)


def test_the_page_too_draws_the_others_and_lists_all_that_it_left_out(studio, tmp_path):
    screen, broken = Screen(studio), [tmp_path / f"broken {number}.jpg" for number in range(5)]
    for path in broken:
        path.write_bytes(b"no")
    screen.form["width"] = "64"
    screen.drop("style", photo(tmp_path / "style.png", 9))
    screen.drop("content", photo(tmp_path / "banner.jpg", 1, (1500, 100)), photo(tmp_path / "a.jpg"), *broken)
    assert 'aria-disabled="false"' in screen.view("go")

    assert len(screen.create().outputs) == 1

    board = screen.view("create-board")
    assert all(name in board for name in ("Left out: 6", "banner: That size", *(path.name for path in broken)))


def test_subfolders_stay_and_folders_tell_twins_apart(batch):
    (
        photo("shoot/monday/1.jpg", 1),
        photo("shoot/tuesday/1.jpg", 2),
        photo("a/2.jpg", 3),
        photo("b/2.jpg", 4),
        photo("b/3.jpg", 5),
    )

    batch("shoot", "a", "b")

    assert sorted(name.partition("_")[0] for name in written()) == ["3", "a/2", "b/2", "monday/1", "tuesday/1"]


@pytest.mark.parametrize("stem", ["Spring campaign, studio B, look 14, " * 3, "春の撮影会" * 15, "हिन्दी फ़ोटो " * 7])
def test_long_names_in_any_script_fit_and_keep_their_ends(batch, studio, stem):
    for shot in (1, 2):
        photo(f"in/{stem}{shot}.jpg", shot)

    batch("in", "--words", "made of gold and wood and glass and steel and wool", "--brush", 2, "--variation", 12345)

    downloads = [wording.file_stem(output.recipe) for output in recent_studies(studio.library)[0].outputs]
    for names in (written(), downloads):
        assert sorted(name.partition("_")[0][-1] for name in names) == ["1", "2"]
        assert all(name.startswith(stem[:6]) and len(name.encode()) <= 245 for name in names)


def test_results_that_differ_in_their_words_or_prompts_have_different_names(studio, tmp_path):
    cards = [studio.cards.add(path) for path in small_pictures(tmp_path, CAT, NIGHT)]
    choices = [
        {},
        *({"words": words} for words in ("gold", "wood", "gold!", "🔥", "🌊", "a " * 60 + "x" + " a" * 60, "a " * 121)),
        {"prompt": "[c] gold"},
        {"block_prompt": {"W5": "gold"}},
        {"block_prompt": {"W5": "wood"}},
        {"negative": "gold"},
        {"keep_colours": 0.45},
        {"preset": 4},
    ]

    assert len({wording.file_stem(recipe_of(studio, *cards, **choice)) for choice in choices}) == len(choices)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_hidden_folders_and_earlier_results_by_any_method_are_not_photos(batch, suffix):
    photo(".shoots/in/a.jpg"), photo(".shoots/in/.thumbnails/a.jpg", 1), photo(".shoots/in/@eaDir/a.jpg/thumb.jpg", 2)
    batch(".shoots/in", "--method", "consislora", "--format", suffix, out=".shoots/in/first")
    (result,) = Path(".shoots/in/first").iterdir()
    result.rename(result.with_stem("final"))

    batch(".shoots/in", out=".shoots/in/second")
    batch(".shoots/in/first", out="on purpose")

    assert [name.partition("_")[0] for name in (*written(".shoots/in/second"), *written("on purpose"))] == [
        "a",
        "final",
    ]
