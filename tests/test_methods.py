"""Every method through the product: commands, jobs and the page."""

import csv
import statistics
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from playwright.sync_api import expect

from benchmarks.processes import Server
from blora_core import InputError
from blora_core.engine.devices import GIB, plan_for
from blora_core.engine.load import load_model
from blora_core.engine.train import Trainer
from blora_core.jobs import checkpoint
from blora_core.jobs.queue import Jobs
from blora_core.jobs.runner import Runner
from blora_core.scripting import execution
from blora_core.studies.grid import Grid
from blora_core.values import methods
from blora_core.values.adapter import read_adapter
from blora_core.values.model_spec import find_model
from blora_core.values.recipe import Recipe
from blora_core.values.training import TRAINING_METHODS

from .browsing import add, click, create, open_tab, press_create, result_of, see_the_pair
from .gated import GatedWorker
from .support import (
    CAT,
    EMBER,
    NIGHT,
    RECORDINGS,
    draw,
    files_in,
    pixel_gap,
    request_of,
    run_here,
    steps_done,
    weights_of,
)

METHODS = ["b-lora", "consislora", "instant", "controlnet", "ziplora", "styledrop", "style-aligned"]
PAIR = ["--content", CAT, "--style", NIGHT]


@pytest.fixture
def studio(studio, equipped):
    spec = find_model(str(equipped))
    return replace(studio, spec=spec, jobs=Jobs(studio.config, spec))


@pytest.fixture
def command_model(equipped):
    return equipped


def request_by(studio, method):
    content, style = (studio.intake.files([path]) for path in (CAT, NIGHT))
    return request_of(content, style, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_each_draws_by_command_replays_and_leaves_the_unet_and_no_stray_file(blora, studio, tiny, method):
    blora("stylize", *PAIR, "--method", method, "--out", "a.png")
    unet = execution._runner(studio.config, studio.spec.model_dump_json(), "cpu").model.unet
    execution._runner.cache_clear()

    blora("stylize", "--recipe", "a.png", "--out", "again.png")
    blora("stylize", "--recipe", "a.png", "--alpha", 0.3, "--out", "weak.png")

    assert pixel_gap("a.png", "again.png") == 0 < pixel_gap("a.png", "weak.png")
    torch.testing.assert_close(unet.state_dict(), tiny.unet.state_dict(), rtol=0, atol=0)
    for card in studio.library.listed_cards():
        studio.cards.delete(card)
    assert {key.partition("/")[0] for key in files_in(studio)} == {"results"}


@pytest.mark.parametrize("method", ["consislora", "controlnet", "ziplora", "styledrop"])
def test_each_that_learns_resumes_to_the_same_weights_after_a_kill(studio, monkeypatch, method):
    studio = replace(
        studio,
        spec=studio.spec.but(profile=studio.spec.profile.but(training=studio.spec.profile.training.but(steps=30))),
    )
    other, worker = replace(studio, owner="undisturbed"), GatedWorker(studio)
    (output,) = studio.create(request_by(studio, method))
    card = studio.library.card(output.recipe.adapters[-1].adapter)
    monkeypatch.setattr(
        checkpoint.Checkpoint, "save_if_due", lambda self, trainer: trainer.done == 1 and self._write(trainer.state())
    )
    monkeypatch.setattr(checkpoint.Checkpoint, "keeping", lambda self, trainer: nullcontext(self.resume(trainer)))

    worker.until(lambda: steps_done(studio, card) >= 2)
    worker.restart(died=True)
    worker.step()
    assert steps_done(studio, card) == 1
    worker.finish()

    other.create(request_by(other, method))
    run_here(other, other.plan.learning(card))
    assert weights_of(studio, card) == weights_of(other, card)
    assert studio.library.has(output.key)


@pytest.mark.parametrize("method", ["consislora", "consislora-style", "dreambooth", "styledrop", "ziplora"])
def test_each_lowers_its_loss_on_the_mini_model(mini, method):
    model, usual = load_model(mini.spec, "cpu"), mini.spec.profile.training.but(steps=60)
    pictures = [mini.library.picture(mini.intake.files([path]).picture_keys[0]) for path in (CAT, NIGHT)]

    def learned(by, picture):
        list(trainer := Trainer(model, [picture], "A [v]", TRAINING_METHODS[by].settings(usual.but(steps=20))))
        return trainer.pairs()

    def loss(trainer):
        examples = (trainer.prepare([10_000 + step])[0] for step in range(12))
        terms = (
            trainer.method.losses(trainer.weights.detach(), trainer.method.frozen, example) for example in examples
        )
        return statistics.mean(float(sum(each)) for each in terms)

    parents = {"ziplora": [("dreambooth", one) for one in pictures], "consislora-style": [("consislora", pictures[1])]}
    shown = pictures if method == "ziplora" else pictures[1:]
    trainer = Trainer(
        model,
        shown,
        "A [v]",
        TRAINING_METHODS[method].settings(usual),
        [learned(*one) for one in parents.get(method, ())],
    )
    before = loss(trainer)

    list(trainer)

    assert loss(trainer) < before


def test_a_consislora_file_mixes_with_b_lora_and_the_others_export_whole(blora, tmp_path):
    for method in ("consislora", "dreambooth", "styledrop"):
        blora("train", NIGHT, "--method", method, "--out", f"{method}.safetensors")
        blora("convert", f"{method}.safetensors", f"{method}-kohya.safetensors", "--format", "kohya")
        blora("stylize", "--content", CAT, "--style", f"{method}-kohya.safetensors", "--out", f"{method}.png")

    blocks = [len(Recipe.from_png(path).styles[0].blocks) for path in sorted(tmp_path.glob("*.png"))]
    assert (blocks, read_adapter(tmp_path / "consislora-kohya.safetensors").blocks) == ([1, 8, 8], ("W4", "W5"))


def test_a_foreign_lora_can_be_used_whole(blora, tmp_path):
    foreign = RECORDINGS / "methods/ziplora/style_lora.safetensors"

    blora("stylize", "--style", foreign, "--out", "part.png")
    blora("stylize", "--style", foreign, "--whole", "--out", "whole.png")

    assert [len(Recipe.from_png(tmp_path / name).styles[0].blocks) for name in ("part.png", "whole.png")] == [1, 8]


def test_the_feedback_round_learns_each_result_under_its_own_prompt(blora, tmp_path):
    for words in ("a fox", "a hen"):
        blora("stylize", "--style", NIGHT, "--words", words, "--method", "styledrop", "--out", f"{words}.png")

    blora("train", "a fox.png", "a hen.png", "--method", "styledrop", "--out", "second.safetensors")

    origin = read_adapter(tmp_path / "second.safetensors").origin
    assert sorted(origin.prompts) == [f"{words} in {origin.trigger} style" for words in ("a fox", "a hen")]


def test_evaluate_writes_a_table_of_methods_and_says_which_it_leaves_out(blora, quick, tmp_path, capsys):
    blora("evaluate", *PAIR, "--method", *METHODS, "--model", quick, "--out", "report")

    rows = list(csv.DictReader((tmp_path / "report/methods.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == [method for method in METHODS if method not in ("instant", "controlnet")]
    assert all(0 < abs(float(row["content"])) < 1 and float(row["seconds"]) > 0 for row in rows)
    said = capsys.readouterr().out
    assert all(words in said for words in ("no IP-Adapter", "no ControlNet", "means nothing for SDXL"))


def test_a_method_that_does_not_fit_the_card_is_refused_before_anything_is_learned(studio):
    runner = Runner(studio.config, studio.spec, "cpu")
    runner.model = load_model(studio.spec, "cpu", dtype=torch.float16)
    runner.model.follow(plan_for(7 * GIB, fast=False))
    (output,) = studio.create(request_by(studio, "ziplora"))

    GatedWorker(studio, runner).finish()

    with pytest.raises(InputError, match=r"ZipLoRA needs .* which has 7\.0"):
        studio.unfinished([output.key])
    assert not studio.library.keys("adapters")


def test_a_matching_set_shares_one_reference(studio):
    grid = Grid(
        rows=["style"], columns=["prompt"], style=[studio.intake.files([NIGHT])], prompt=["fox", "hen"], matching=True
    )
    (first, second), (_, other) = (one.study(studio).cells[0] for one in (grid, grid.but(prompt=["owl", "hen"])))

    pictures = draw(studio, [first, second, other])

    assert first.aligned_with == second.aligned_with == "A fox in [s] style"
    assert pixel_gap(pictures[1], pictures[2]) > 0


@pytest.fixture(scope="module")
def server(equipped, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), equipped) as server:
        yield server


@pytest.mark.long
def test_a_preview_comes_before_the_learning_is_labelled_and_gives_way(page, server):
    add(page, content=CAT)
    click(page, "Training settings")
    page.get_by_label("Training steps").fill("700")
    add(page, style=EMBER)
    press_create(page)

    click(page, "Preview now")

    expect(page.locator("#stage .tag")).to_have_text("A preview by InstantStyle, not B-LoRA")
    expect(page.locator("#style-slot .status")).to_contain_text("Learning")
    expect(page.locator("#stage .tag")).to_have_count(0, timeout=240_000)
    assert Recipe.from_png(result_of(page)).method == "b-lora"


def test_closer_likeness_is_one_control_and_b_lora_afterwards_is_b_lora(page, server):
    def learned_by(png):
        recipe = Recipe.from_png(png)
        cards = server.studio().cards.find_all(ref.adapter for ref in recipe.adapters)
        return [recipe.method, *(card.origin.training.method for card in cards)]

    add(page, content=CAT, style=NIGHT)
    click(page, "More settings")
    page.get_by_label("Method", exact=True).click()
    page.get_by_role("option", name="Closer likeness").click()

    expect(page.locator("#style-slot .name")).to_contain_text("Closer likeness, as a style")
    expect(page.locator(".chip")).to_have_text(["Method Closer likeness"])
    assert learned_by(create(page)) == ["consislora", "consislora", "consislora-style"]
    click(page, "Method Closer likeness")
    add(page, content=CAT, style=NIGHT)
    assert learned_by(create(page)) == ["b-lora"] * 3

    open_tab(page, "Library")
    card = page.locator(".card", has_text="cat")
    click(card, "Closer likeness")
    click(card, "Use as content")
    expect(page.locator(".chip")).to_have_text(["Method Closer likeness"])
    click(page, "Method Closer likeness")
    assert learned_by(create(page)) == ["b-lora"] * 3


@pytest.mark.long
def test_the_lab_sets_all_methods_side_by_side_and_each_cell_is_drawn_again_in_create(page, server):
    add(page, content=CAT, style=NIGHT)
    open_tab(page, "Lab")
    click(page, "Which method suits")
    expect(page.locator("#methods-start")).to_contain_text("7 cells")

    click(page, "Start the comparison")

    expect(page.locator(".study th[scope=col]")).to_have_text([methods.METHODS[method].label for method in METHODS])
    expect(page.locator(".figures")).to_have_count(3)
    for number in range(len(METHODS)):
        open_tab(page, "Lab")
        key = (tile := page.locator(".study .tile").nth(number)).get_attribute("data-id")
        tile.click()
        assert pixel_gap(create(page), server.studio().library.path(key)) == 0

    open_tab(page, "Gallery")
    click(page.locator(".gallery figure").nth(1), "Select")
    click(page, "Learn a style from these")
    expect(page.locator("#style-slot .name")).to_contain_text("refined (StyleDrop")


def test_the_blind_pick_sets_one_method_against_another(page):
    add(page, content=CAT, style=NIGHT)
    open_tab(page, "Compare")
    click(page, "Blind pick")
    page.get_by_label("Setting to test").click()
    page.get_by_role("option", name="Method").click()
    page.get_by_label("Either").fill("B-LoRA")
    page.get_by_label("Or", exact=True).fill("ziplora")

    click(page, "Start the blind pick")
    see_the_pair(page)
    click(page, "Pick the left one")

    expect(page.locator("#tally")).to_contain_text("ZipLoRA: ")
