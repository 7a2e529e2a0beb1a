import csv
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from blora_core.cli import main
from blora_core.engine.methods.b_lora import BLora
from blora_core.engine.train import Trainer
from blora_core.values.adapter import read_adapter
from blora_core.values.recipe import Recipe

from .support import BOAT, CAT, EMBER, HOUSE, NIGHT, RECORDINGS, RINGS, ROOT, TINY, pixel_gap, recent_studies


@pytest.fixture
def blora(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=quick):
        main([*map(str, arguments), *([] if arguments[0] == "convert" else ["--model", str(model)])])

    return run


@pytest.fixture
def trainings(monkeypatch):
    started, start = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda *arguments: started.append(start(*arguments)))
    return started


def test_pictures_are_learned_once_whatever_their_name_role_or_seed(blora, trainings, tmp_path, capsys):
    blora("stylize", "--content", CAT, "--style", NIGHT, "--out", "a.png")
    shutil.copy(CAT, "水 [1].jpeg")
    blora("stylize", "--content", NIGHT, "--style", "水 [1].jpeg", "--seed", 3, "--steps", 3, "--out", "new/b.png")

    assert len(trainings) == 2
    assert Image.open(tmp_path / "new/b.png").size == (1024, 1024)
    assert "mini model" in capsys.readouterr().out


def test_a_png_replays_from_its_recipe_and_takes_changes(blora, tmp_path):
    options = ["--alpha", 0.7, "--keep-colours", "--preset", 4, "--block-prompt", "W5=gold", "--seed", 9]
    blora("stylize", "--content", CAT, "--style", NIGHT, *options, "--out", "a.png")
    blora("stylize", "--recipe", "a.png", "--out", "same.png")
    blora("stylize", "--recipe", "a.png", "--alpha", 0, "--out", "plain.png")

    assert pixel_gap("a.png", "same.png") == 0 < pixel_gap("a.png", "plain.png")
    assert Recipe.from_png(tmp_path / "plain.png") == Recipe.from_png(tmp_path / "a.png").with_alpha(0)


def test_a_recipe_is_finished_as_it_was_unless_the_options_say_otherwise(blora):
    blora("stylize", "--content", CAT, "--style", NIGHT, "--no-finish", "--out", "own.png")
    blora("stylize", "--recipe", "own.png", "--out", "still.png")
    blora("stylize", "--recipe", "own.png", "--brush", 2, "--size", "990x316", "--out", "bold.png")
    blora("stylize", "--recipe", "bold.png", "--style", EMBER, "--out", "ember.png")
    blora("stylize", "--recipe", "bold.png", "--no-finish", "--out", "back.png")

    assert (Image.open("own.png").size, Image.open("ember.png").size) == ((128, 128), (990, 316))
    assert pixel_gap("own.png", "still.png") == pixel_gap("own.png", "back.png") == 0


def test_a_model_without_a_finish_refuses_a_brush(blora, capsys):
    with pytest.raises(SystemExit, match="2"):
        blora("stylize", "--prompt", "a", "--brush", 2, "--out", "a.png", model=TINY)

    assert "no finish" in capsys.readouterr().err


def test_an_adapter_file_gives_the_same_pixels_in_a_new_process_and_library(blora, quick, tmp_path, monkeypatch):
    blora("stylize", "--content", CAT, "--keep-colours", 1, "--no-finish", "--out", "fresh.png")
    blora("train", CAT, "--out", "cat.safetensors")
    blora("convert", "cat.safetensors", "kohya.safetensors", "--format", "kohya")
    monkeypatch.setenv("BLORA_HOME", str(tmp_path / "elsewhere"))

    options = ["--content", tmp_path / "kohya.safetensors", "--keep-colours", "1", "--no-finish"]
    options += ["--out", tmp_path / "later.png"]
    done = subprocess.run(
        [sys.executable, "-m", "blora_core", "stylize", *options, "--model", quick], cwd=ROOT, capture_output=True
    )

    assert (done.returncode, done.stderr) == (0, b"")
    assert pixel_gap("fresh.png", "later.png") == 0


def test_train_takes_ten_pictures_of_any_size_and_its_settings(blora, tmp_path):
    for number in range(10):
        Image.open(CAT).resize((40 + 30 * number, 150)).save(f"{number}.png")
    settings = ["--steps", 3, "--rank", 2, "--lr", 0.01, "--seed", 5, "--prompt", "A [v] cat", "--blocks", "W5", "W2"]

    blora("train", *sorted(tmp_path.glob("*.png")), *settings, "--out", "a.safetensors", model=TINY)

    adapter = read_adapter(tmp_path / "a.safetensors")
    assert (adapter.blocks, adapter.rank, len(adapter.origin.pictures)) == (("W2", "W5"), 2, 10)
    assert adapter.origin.prompt == f"A {adapter.origin.trigger} cat"


@pytest.mark.parametrize(("prompt", "trigger"), [("A [v42] dog", "[v42]"), ("a sks dog", "sks dog")])
def test_a_training_prompt_that_names_its_own_trigger_keeps_it(blora, tmp_path, prompt, trigger):
    blora("train", CAT, "--prompt", prompt, "--steps", 1, "--out", "a.safetensors")

    origin = read_adapter(tmp_path / "a.safetensors").origin
    assert (origin.prompt, origin.trigger) == (prompt, trigger)


def test_foreign_adapters_take_their_triggers_and_blend(blora, tmp_path):
    sources = ["--content", RECORDINGS / "layouts/kohya_sgm.safetensors", "--style", RINGS, "--style", HOUSE]

    blora(
        "stylize", *sources, "--content-trigger", "[v1]", "--size", "96x64", "--steps", 1, "--out", "a.png", model=TINY
    )

    recipe = Recipe.from_png(tmp_path / "a.png")
    assert (recipe.main_text, Image.open("a.png").size) == ("A [v1] in [v] style", (96, 64))
    assert [(term.block, term.weight) for term in recipe.lora_terms] == [("W4", 1), ("W5", 0.5), ("W5", 0.5)]


def test_a_grid_writes_a_sheet_and_cells_that_replay(blora, trainings, tmp_path):
    blora("grid", "--content", CAT, BOAT, "--style", NIGHT, CAT, "--alpha", 0.5, 1, "--out", "grid")

    cells = sorted((tmp_path / "grid/cells").iterdir())
    assert (len(cells), len(trainings)) == (8, 3)
    assert Image.open("grid/sheet.png").width > 5 * 128
    for cell in cells:
        blora("stylize", "--recipe", cell, "--out", "again.png")
        assert pixel_gap(cell, "again.png") <= 2


def test_evaluate_writes_scores_whose_names_stay_text(blora, tmp_path):
    shutil.copy(CAT, '=SUM(1,"2").jpg')

    blora("evaluate", "--content", '=SUM(1,"2").jpg', "--style", NIGHT, EMBER, "--out", "report")

    scores, summary = (
        list(csv.DictReader((tmp_path / f"report/{n}.csv").read_text().splitlines())) for n in ("scores", "summary")
    )
    assert [(row["content"], row["style"]) for row in scores] == [('\'=SUM(1,"2")', s.stem) for s in (NIGHT, EMBER)]
    assert float(summary[1]["mean"]) == pytest.approx(sum(float(row["style_score"]) for row in scores) / 2, abs=1e-3)
    assert (tmp_path / "report/sheet.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stylize"], "nothing to draw"),
        (["stylize", "--content", "missing.jpg"], "missing.jpg cannot be opened"),
        (["stylize", "--content", ROOT / "LICENSE"], "not a picture"),
        (["stylize", "--content", "lora.ckpt"], "pickle"),
        (["stylize", "--style", HOUSE], "another architecture"),
        (["stylize", "--style", CAT, "--alpha", "nan"], "alpha"),
        (["stylize", "--style", CAT, "--alpha", "-1"], "alpha"),
        (["stylize", "--style", CAT, "--prompt", "A [c]"], "no content"),
        (["stylize", "--style", CAT, "--prompt", "gold " * 100], "102 tokens"),
        (["stylize", "--style", CAT, "--steps", "0"], "steps"),
        (["stylize", "--style", CAT, "--preset", "6"], "preset"),
        (["stylize", "--style", CAT, "--size", "big"], "size"),
        (["stylize", "--style", CAT, "--no-finish", "--size", "256x128"], "128x128"),
        (["stylize", "--style", CAT, "--size", "9000x128"], "8192"),
        (["stylize", "--style", CAT, "--brush", "0"], "brush"),
        (["stylize", "--style", CAT, "--brush", "2", "--no-finish"], "not allowed with"),
        (["stylize", "--style", CAT, "--block-prompt", "W9=x"], "W0 to W7"),
        (["stylize", "--style", CAT, "--device", "cuda:99"], "not available"),
        (["stylize", "--recipe", CAT], "no recipe"),
        (["stylize", "--colour"], "unrecognized"),
        (["train", *[CAT] * 11], "1 to 10"),
        (["train", CAT, "--rank", "0"], "rank"),
        (["grid", "--content", CAT, "--style", CAT, "--seed", *range(401)], "401 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_one_line_before_any_training(blora, trainings, tmp_path, capsys, arguments, cause):
    out = tmp_path / ("out.safetensors" if arguments[0] == "train" else "out.png")

    with pytest.raises(SystemExit, match="2"):
        blora(*arguments, "--out", out)

    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not trainings
    assert not out.exists()
    assert not [path for path in tmp_path.glob("home/libraries/**/*") if path.is_file()]


@pytest.mark.parametrize(
    "arguments",
    [
        ["stylize", "--content", "sheet.png", "--out", "sheet.png"],
        ["stylize", "--content", CAT, "--style", "sheet.png", "--out", "new/../sheet.png"],
        ["stylize", "--content", "link.png", "--out", "sheet.png"],
        ["stylize", "--recipe", "sheet.png", "--out", "link.png"],
        ["grid", "--content", "sheet.png", "--style", CAT, "--out", "."],
        ["convert", "sheet.png", "sheet.png", "--format", "kohya"],
    ],
)
def test_no_output_overwrites_an_input(blora, tmp_path, capsys, arguments):
    (original := tmp_path / "sheet.png").write_bytes(CAT.read_bytes())
    (tmp_path / "link.png").symlink_to(original)

    with pytest.raises(SystemExit, match="2"):
        blora(*arguments)

    assert "would overwrite" in capsys.readouterr().err
    assert original.read_bytes() == CAT.read_bytes()


def test_a_commands_grid_is_a_study_whose_deletion_frees_its_cells_and_scores(blora, studio):
    blora("evaluate", "--content", CAT, "--style", NIGHT, "--no-finish", "--out", "report")
    assert [len(studio.library.keys(folder)) for folder in ("cells", "scores")] == [1, 1]

    studio.forget(*recent_studies(studio.library))

    assert studio.library.keys("cells") + studio.library.keys("scores") == []


def test_a_diverging_training_fails_and_caches_nothing(blora, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(BLora, "initial_weights", lambda self, start=BLora.initial_weights: start(self) + 1e30)

    with pytest.raises(SystemExit, match="2"):
        blora("train", CAT, "--out", "a.safetensors")

    assert "non-finite" in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.safetensors"))
