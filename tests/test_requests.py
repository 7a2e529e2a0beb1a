"""A result is what it says: its method, its words, its picture's own mask and frame, and all else that was asked."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import blora_core
from blora_core.errors import InputError
from blora_core.requests.request import Request
from blora_core.scripting.filling import Filler
from blora_core.scripting.options import Options
from blora_core.studies import lab
from blora_core.studies.blind import blind_study
from blora_core.studies.grid import Grid
from blora_core.values.blocks import Block
from blora_core.values.recipe import Recipe

from .commissions import logo
from .screen import Screen
from .support import (
    BOAT,
    CAT,
    HOUSE,
    NIGHT,
    RINGS,
    TINY,
    half_mask,
    recipe_of,
    request_of,
    run_here,
    small_pictures,
    with_model,
)


@pytest.fixture
def files(tmp_path):
    return small_pictures(tmp_path, CAT, NIGHT, BOAT)


@pytest.fixture
def cards(studio, files):
    return [studio.cards.add(path) for path in files]


@pytest.fixture
def screen(studio):
    return Screen(studio)


# Methods


def test_the_labs_b_lora_column_is_b_loras_whichever_version_is_marked(studio, cards):
    (result,) = studio.create(request_of(*cards[:2], method="styledrop"))
    content, style = studio.cards.find_all(ref.adapter for ref in result.recipe.adapters)
    grid = Grid(content=[content], style=[style], method=["b-lora", "styledrop"])

    for study in (lab.methods(studio, grid), blind_study(studio, grid, "method")):
        assert [output.recipe.card_ids for output in study.outputs] == [
            [cards[0].id, cards[1].id],
            [content.id, style.id],
        ]


def test_a_blind_pick_of_one_picture_against_itself_is_refused(studio):
    studio = with_model(studio, TINY)
    grid = Grid(content=[studio.intake.files([HOUSE])], style=[studio.intake.files([RINGS])])

    with pytest.raises(InputError, match="same picture"):
        blind_study(studio, grid.but(method=["b-lora", "consislora"]), "method")


def test_threads_draw_what_one_thread_draws_and_leave_the_model_as_it_was(blora, files):
    def one(number):
        return blora_core.stylize(*files[:2], alpha=0.2 + 0.3 * number, seed=number, steps=8, no_finish=True).tobytes()

    with ThreadPoolExecutor(4) as threads:
        first = list(threads.map(one, range(4)))  # They also learn the same pictures at once.
        second = list(threads.map(one, range(4)))
    blora_core.scripting.execution._runner.cache_clear()

    assert first == second == list(map(one, range(4)))


# Masks, frames and crops


def test_each_photo_keeps_its_own_mask_and_frame(screen, files, tmp_path):
    cat, night, boat = files
    screen.form |= {"as_is": True, "ratio": "1:1"}
    screen.drop("style", night)
    screen.drop("content", cat)
    screen.mask(half_mask(tmp_path / "cat's.png"))
    screen.click("layout", "frame", answer="0 0 0.6667 1")
    first = screen.recipe

    screen.drop("content", boat)
    assert (screen.recipe.source.mask, screen.recipe.across) == (None, 0.5)
    screen.mask(half_mask(tmp_path / "boat's.png", (48, 32)))
    screen.drop("content", cat)

    again = screen.create().recipe
    assert (again.source, again.across) == (first.source, 0)
    assert "Only a part is restyled" in screen.view("go")


def test_a_batchs_photos_come_without_old_masks_and_each_has_its_own_frame(screen, files, tmp_path):
    cat, night, boat = files
    screen.form["ratio"] = "1:1"
    screen.drop("style", night)
    screen.drop("content", cat)
    screen.mask(half_mask(tmp_path / "mask.png"))
    screen.click("layout", "frame", answer="0.3333 0 1 1")
    screen.drop("content", cat, boat, night)
    screen.click("content-slot", "each")

    screen.click("layout", "next-frame", "0", "0 0 0.6667 1")
    assert "of sailboat" in screen.view("layout")
    screen.click("layout", "frame", "1", "0.3333 0 1 1")

    recipes = [output.recipe for output in screen.create().outputs]
    assert [(recipe.source.mask, recipe.across) for recipe in recipes] == [(None, 0), (None, 1), (None, 0.5)]


def test_an_earlier_results_mask_and_frame_do_not_pass_to_another_photo(blora, files, tmp_path):
    mask = half_mask(tmp_path / "mask.png")
    blora(
        "stylize",
        "--source",
        files[0],
        "--style",
        files[1],
        "--mask",
        mask,
        "--across",
        0,
        "--width",
        96,
        "--out",
        "a.png",
    )

    blora("stylize", "--recipe", "a.png", "--source", files[2], "--out", "b.png")

    recipe = Recipe.from_png(tmp_path / "b.png")
    assert (recipe.source.mask, recipe.across, recipe.result_size) == (None, 0.5, (96, 64))


def test_a_picture_that_joins_a_cropped_style_leaves_the_crop_where_it_was(screen, files):
    def boxes():
        return [view.crop.box for view in next(iter(screen.recipe.finish.pictures.values()))]

    screen.drop("style", files[1])
    screen.click("style-slot", "apply", screen.workspace.pictures["style"].card, "0 0 0.5 0.5")
    cropped = screen.workspace.pictures["style"]

    screen.click("style-slot", "add", cropped.card, files=[files[2]])
    assert boxes() == [(0, 0, 0.5, 0.5), (0, 0, 1, 1)]

    both = screen.workspace.pictures["style"]
    screen.click("style-slot", "without", both.card, both.views[1].key)
    assert screen.workspace.pictures["style"].card == cropped.card


# Words


@pytest.mark.parametrize(
    ("options", "content", "style"),
    [
        ({"words": "made of gold"}, "A [c] made of gold", "A [s]"),
        ({"words": "Watercolor painting of"}, "Watercolor painting of [c]", "A [s]"),
        ({"prompt": "[c] at dusk, in [s] wet ink style"}, "[c] at dusk", "A [s] wet ink"),
        ({"prompt": "A [c] in the style of [s]"}, "A [c]", "A [s]"),
    ],
)
@pytest.mark.parametrize("preset", [2, 3])
def test_presets_put_the_words_where_they_put_their_picture(studio, cards, preset, options, content, style):
    recipe = recipe_of(studio, *cards[:2], preset=preset, **options)

    others = style if preset == 2 else content
    expected = dict.fromkeys(Block, others) | {"W4": content, "W5": style}
    assert recipe.block_texts == {block: recipe.spelled(text) for block, text in expected.items()}


def test_words_that_leave_no_subject_are_refused_with_those_that_would_do(studio, cards, blora, files, capsys):
    offer = "ignores “backpack”. It knows the shapes circle, square"
    matching_set = Grid(
        rows=["style"], columns=["prompt"], style=cards[1:2], prompt=["star", "backpack"], matching=True
    )

    with pytest.raises(InputError, match=offer):
        matching_set.study(studio)
    with pytest.raises(InputError, match=offer):
        blora_core.stylize(style=files[1], words="backpack")
    with pytest.raises(SystemExit):
        blora("stylize", "--style", files[1], "--prompt", "A backpack in [s] style", "--out", "a.png")

    assert offer in capsys.readouterr().err
    assert not studio.library.keys("adapters")


def test_ignored_words_are_named_before_drawing_everywhere(studio, cards, screen, blora, files, capsys):
    named, words = "ignores “Watercolor”, “painting”.", "Watercolor painting of"
    screen.drop("content", files[0])
    screen.form["words"] = words
    grid = Grid(columns=["prompt"], content=cards[:1], prompt=["made of gold", words]).study(studio)

    blora("stylize", "--content", files[0], "--words", words, "--width", 96, "--out", "a.png")
    blora("batch", files[0], "--style", files[1], "--words", words, "--width", 96, "--out", "out")
    with pytest.warns(UserWarning, match=named):
        blora_core.stylize(files[0], words=words, width=96)

    assert capsys.readouterr().out.count(named) == 2
    assert named in screen.view("go")
    assert named in " ".join(studio.advice(grid.outputs))
    screen.click("go", "word", "gold")
    assert (screen.form["words"], "ignores" in screen.view("go")) == ("made of gold", False)


def test_a_model_that_reads_all_words_is_given_any(studio):
    studio = with_model(studio, TINY)

    assert studio.advice([studio.resolve(Request(words="backpack")).result()]) == []


@pytest.mark.parametrize("words", ["<lora:ink:1>", "(gold:1.3)", "((gold))", "BREAK", "[dog:cat:0.5]"])
def test_another_tools_syntax_is_said_to_be_plain_words(studio, cards, words):
    first, *_ = studio.advice([studio.resolve(request_of(*cards[:2], words=words)).result()])

    assert first.startswith(f"{words} is read as plain words")


def test_capital_placeholders_work_and_a_prompt_that_names_neither_picture_says_so(studio, cards):
    resolved = studio.resolve(request_of(*cards[:2], prompt="A [C] (gold)", block_prompt={"W5": "[S]"}))

    assert (resolved.recipe.prompt, resolved.recipe.block_prompts) == ("A [c] (gold)", {"W5": "[s]"})
    assert studio.advice([resolved.result()]) == []
    assert (
        "names neither picture" in studio.advice([studio.resolve(request_of(*cards[:2], prompt="a star")).result()])[0]
    )


# Edits


def test_the_finish_comes_back_with_its_shape_width_and_brush(screen, worker, files, blora, tmp_path):
    screen.drop("content", files[0])
    screen.drop("style", files[1])
    screen.form |= {"ratio": "16:9", "width": "160", "brush": 2}
    first = screen.create()
    screen.click("stage", "finish", first.key)
    worker.finish()
    (own,) = screen.workspace.asked[-1]

    other_window = Screen(screen.studio, screen.wiring, "1")
    other_window.click("stage", "finish", own.key)
    blora("stylize", "--recipe", screen.studio.library.path(own.key), "--brush", 2, "--out", "a.png")

    assert (own.recipe.result_size, first.recipe.result_size) == ((128, 128), (160, 90))
    assert other_window.workspace.asked[-1][0].recipe == first.recipe == Recipe.from_png(tmp_path / "a.png")


@pytest.mark.parametrize("shape", [{}, {"width": "301"}, {"ratio": "4:5"}])
def test_keeping_the_composition_leaves_the_size_of_a_model_without_a_finish(studio, equipped, files, shape):
    screen = Screen(with_model(studio, equipped))
    screen.drop("content", files[0])
    screen.form |= shape
    free = screen.create().recipe

    kept = screen.slide("keep_layout", 0.5).recipe

    assert kept.source.edges == 0.5
    assert kept.but(source=None) == free
    assert (screen.recipe.size, screen.recipe.result_size) == (free.size, free.result_size)


def test_a_grid_keeps_a_cutouts_transparency(studio, cards, tmp_path):
    cutout = studio.intake.files([logo(tmp_path / "logo.png")])
    study = Grid(content=[cutout], style=cards[1:2], base=Request(width=90)).study(studio)

    run_here(studio, studio.plan.study(study))

    assert Image.open(studio.library.path(study.outputs[0].key)).mode == "RGBA"


@pytest.mark.parametrize(("given", "drawn"), [(None, 10), (5, 5), (7, 7)])
def test_a_methods_own_guidance_gives_way_to_one_that_is_given(studio, equipped, files, given, drawn):
    studio = with_model(studio, equipped)
    options = Options.of({"content": files[0], "style": files[1], "method": "style-aligned", "guidance": given})

    assert studio.resolve(Filler(studio, options).request()).recipe.sampling.guidance == drawn


def test_two_styles_share_their_strength_on_the_page_too(screen, files):
    screen.drop("style", files[1])
    screen.drop("blend", files[2])
    assert [style.weight for style in screen.recipe.styles] == [0.5, 0.5]

    screen.click("go", "reset", "blend")
    assert [style.weight for style in screen.recipe.styles] == [1]
