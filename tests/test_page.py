"""The Create and Library tabs, in Chromium."""

import io
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.processes import Server
from blora_core.store.output import Output
from blora_core.values.adapter import Origin, read_adapter
from blora_core.values.recipe import Recipe

from .browsing import add, click, create, download, drop, held, new_picture, open_tab, result_of, second_window
from .support import BOAT, CAT, COFFEE, EMBER, HOUSE, NIGHT, RINGS, ROOT, SCREAM, TABBY, TEAPOT, pixel_gap, recipe_of


@pytest.fixture(scope="module")
def server(quick):
    # Gradio treats the working and temporary folders specially, and a real library is in neither.
    with (
        tempfile.TemporaryDirectory(prefix=".blora-test-", dir=Path.home()) as home,
        Server(Path(home), quick) as server,
    ):
        yield server


def test_two_uploads_give_a_result_that_the_slider_redraws_without_learning(page, server):
    library = server.studio().library
    expect(page.locator("#go .main")).to_be_disabled()
    expect(page.locator("#header")).to_contain_text("mini model")
    add(page, content=CAT, style=NIGHT)

    first = create(page)
    learned = {key: library.path(key).stat().st_mtime for key in library.keys("adapters")}
    page.locator("#alpha input[type=range]").fill("0.4")
    expect(page.locator("#caption")).to_contain_text("strength 0.4")
    second = result_of(page)

    assert [part.name for part in Recipe.from_png(first).refs] == ["cat", "night-swirls"]
    assert Recipe.from_png(second) == Recipe.from_png(first).with_alpha(0.4)
    assert pixel_gap(first, second) > 0
    assert {key: library.path(key).stat().st_mtime for key in library.keys("adapters")} == learned
    click(page, "Side by side")
    expect(page.get_by_alt_text("Original")).to_have_js_property("naturalWidth", 1024)
    assert not re.search(r"(?<!B-)LoRA|W4|\brank", page.locator("body").inner_text())


def test_a_sketch_stands_in_until_create_and_the_brush_and_the_models_own_picture_are_at_hand(page, server):
    add(page, content=COFFEE, style=SCREAM)
    expect(page.locator("#sketch")).to_have_js_property("naturalWidth", 627)
    expect(page.locator("#content-slot .shown img")).to_have_js_property("naturalWidth", 384)

    first = Recipe.from_png(create(page))
    page.locator("#brush input[type=range]").fill("2")
    expect(page.locator("#caption")).to_contain_text("brush 2")
    assert Recipe.from_png(result_of(page)) == first.but(finish=first.finish.but(brush=2))
    click(page, "The model's own picture")
    expect(page.locator("#result")).to_have_js_property("naturalWidth", 128)
    assert Recipe.from_png(result_of(page)) == first.but(finish=None)
    click(page, "Add the finish")
    expect(page.locator("#result")).to_have_js_property("naturalWidth", 1254)

    add(page, content=TABBY)
    expect(page.locator("#sketch")).to_be_visible()
    page.locator("#history .tile").first.click()
    expect(page.locator("#result")).to_be_visible()


def test_an_example_takes_one_click_and_several_pictures_come_best_first(page, server):
    studio = server.studio()
    page.get_by_label("Try example 1").click()
    expect(page.locator("#caption")).to_contain_text("tabby + starry-night")

    click(page, "More like this")

    expect(page.locator("#order")).to_contain_text("Best first")
    keys = [tile.get_attribute("data-id") for tile in page.locator("#seeds .tile").all()]
    scores = [studio.scores(Output(recipe=studio.library.recipe(key), key=key)).overall for key in keys]
    assert scores == sorted(set(scores), reverse=True)


def test_words_and_block_prompts_reach_the_picture_and_come_back_from_its_png(page, server):
    add(page, content=CAT, style=NIGHT)
    page.get_by_label("Describe a change").fill("made of gold")
    expect(page.locator("#prompt")).to_contain_text("A [cat] made of gold in [night-swirls] style")
    click(page, "More settings")
    page.get_by_label("Seed", exact=True).fill("7")
    golden = create(page)
    click(page, "Prompts by block")
    page.get_by_label("W5 (style)").fill("blue")
    expect(page.locator("#sent")).to_contain_text(re.compile(r"W7\s*A \[v\d+\] made of gold.*W5\s*blue", re.DOTALL))
    blue = create(page)
    assert Recipe.from_png(blue) == Recipe.from_png(golden).but(block_prompts={"W5": "blue"})
    assert pixel_gap(golden, blue) > 50

    click(page, "⇄ Swap")
    expect(page.locator("#content-slot .name")).to_have_text("night-swirls")
    drop(page, "h1", golden)

    expect(page.get_by_text("The settings are restored.")).to_be_visible()
    expect(page.get_by_label("W5 (style)")).to_have_value("")
    expect(page.locator("#content-slot .name")).to_have_text("cat")
    assert pixel_gap(create(page), golden) == 0
    page.locator("#history .tile").nth(1).click()
    expect(page.locator("#history .tile").nth(1)).to_have_class("tile on")
    click(page, "Use these settings")
    expect(page.get_by_label("W5 (style)")).to_have_value("blue")


def test_a_png_from_beyond_the_sliders_range_restores_exactly(page, server, tmp_path):
    studio = server.studio()
    recipe = recipe_of(studio, None, studio.intake.files([NIGHT]), alpha=2.33)
    (tmp_path / "strong.png").write_bytes(recipe.to_png(Image.new("RGB", (8, 8))))

    page.locator("#stage input[type=file]").set_input_files(tmp_path / "strong.png")

    expect(page.locator("#alpha input[type=number]")).to_have_value("2.33")
    assert Recipe.from_png(create(page)).id == recipe.id


def test_a_slow_picture_shows_previews_and_can_be_stopped(page, server):
    page.get_by_label("Describe a change").fill("star made of gold")
    click(page, "More settings")
    page.get_by_label("Steps", exact=True).fill("500")
    page.locator("#go [data-do=create]").click()

    expect(page.locator("#stage img.preview")).to_have_js_property("naturalWidth", 32)
    click(page, "Stop")

    expect(page.locator("#stage .status")).to_have_text("Stopped")
    expect(page.get_by_label("Steps", exact=True)).to_have_value("500")


def test_learning_outlives_a_reload_shows_in_a_second_tab_and_can_be_cancelled_and_retried(page, server):
    learning = re.compile(r"Learning \d+% · \d+ min left")
    click(page, "Training settings")
    page.get_by_label("Training steps").fill("6000")  # Minutes of work, and not hours, on a busy machine too.
    page.get_by_label("Describe a change").fill("made of wood")
    expect(page.locator("#prompt")).to_contain_text("wood")
    add(page, content=TEAPOT)
    expect(page.locator("#content-slot .status")).to_contain_text(learning)

    page.reload()
    second = second_window(page)

    for tab in (page, second):
        expect(tab.locator("#content-slot .status")).to_contain_text(learning)
        expect(tab.get_by_label("Describe a change")).to_have_value("made of wood")
    click(second, "Cancel")
    expect(page.locator("#content-slot .status")).to_have_text("Not learned")
    click(page.locator("#content-slot"), "Learn")
    expect(page.locator("#content-slot .status")).to_contain_text(learning)


def test_cancel_stops_the_waiting_result_too_and_retry_brings_both_back(page, server, tmp_path):
    with held(server):
        add(page, content=new_picture(tmp_path, "fresh"))
        page.locator("#go [data-do=create]").click()
        expect(page.locator("#stage").get_by_role("button", name="Stop")).to_be_visible()
        click(page, "Cancel")
        expect(page.locator("#content-slot .status")).to_have_text("Not learned")
        expect(page.locator("#stage").get_by_role("button", name="Try again")).to_be_visible()
        click(page.locator("#content-slot"), "Learn")
        expect(page.locator("#stage").get_by_role("button", name="Stop")).to_be_visible()

    assert Recipe.from_png(result_of(page)).content.name == "fresh"


def test_a_replaced_picture_is_no_longer_learned_and_deleting_says_what_waits(page, server, tmp_path):
    studio, questions = server.studio(), []
    with held(server):
        add(page, content=new_picture(tmp_path, "wrong"))
        add(page, content=new_picture(tmp_path, "right"))
        cards = {card.name: card for card in studio.library.cards()}
        learning = [key for key in studio.jobs.making("local") if key.startswith("adapters/")]
        assert ("wrong" in cards, learning) == (False, [cards["right"].key])

        page.locator("#go [data-do=create]").click()
        expect(page.locator("#stage").get_by_role("button", name="Stop")).to_be_visible()
        open_tab(page, "Library")
        page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
        page.locator(".card", has_text="right").get_by_role("button", name="Delete").click()
        expect(page.locator(".card", has_text="right")).to_have_count(0)
        open_tab(page, "Create")
        expect(page.locator("#stage .status")).to_have_text("Stopped")

    assert questions == ["Delete right? A result that is waiting for it will stop. Finished pictures stay."]


def test_a_damaged_upload_names_its_cause_and_a_heic_is_shown_as_it_will_be_learned(page, server):
    damaged = {"name": "half.jpg", "mimeType": "image/jpeg", "buffer": BOAT.read_bytes()[:9000]}

    page.locator("#style-slot .frame input").set_input_files(damaged)
    expect(page.locator("#notice")).to_contain_text("half.jpg is damaged")
    add(page, style=ROOT / "tests/data/cat.heic")

    expect(page.locator("#style-slot .status")).to_have_text("Ready")
    whole = page.locator("#style-slot .shown img").get_attribute("src")
    assert (
        Image.open(io.BytesIO(page.request.get(f"{server.url}/{whole}").body())).size
        == Image.open(ROOT / "tests/data/cat.heic").size
    )
    for button in ("Crop", "Crop to the centre", "Apply"):
        click(page.locator("#style-slot"), button)
    expect(page.locator("#style-slot .shown img")).not_to_have_attribute("src", whole)
    assert not [path for path in (server.config.state / "uploads").rglob("*") if path.is_file() and path.stat().st_size]


def test_a_card_is_renamed_found_exported_deleted_and_imported(page, server):
    name = "<b>x</b> ${6*7} {{7}}"
    add(page, style=EMBER)
    open_tab(page, "Library")
    page.get_by_placeholder("Search by name").fill("EMBER")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".card img")).to_have_count(4)

    page.once("dialog", lambda dialog: dialog.accept(name))
    click(page, "Rename")
    expect(page.locator(".card")).to_have_count(0)
    page.get_by_placeholder("Search by name").fill("<b>")
    expect(page.locator(".card h3")).to_have_text(name)
    files = [download(page, label) for label in ("Export for diffusers", "Export for ComfyUI / A1111")]
    assert read_adapter(files[0]).fingerprint == read_adapter(files[1]).fingerprint
    assert files[1].name == "b-x-b-6-7-7-kohya.safetensors"
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete")
    expect(page.locator(".card")).to_have_count(0)

    page.get_by_placeholder("Search by name").fill("<b>")
    click(page, "Import an adapter")
    page.locator("#import input[type=file]").set_input_files(files[1])
    expect(page.locator(".card img")).to_have_count(3)
    click(page, "Use as content")
    click(page, "Prompts by block")
    expect(page.locator("#sent")).to_contain_text(read_adapter(files[0]).origin.trigger)
    assert Recipe.from_png(create(page)).content.name == name


def test_an_adapter_for_another_model_is_labelled_and_keeps_its_trigger(page, server):
    open_tab(page, "Library")
    click(page, "Import an adapter")
    page.get_by_label("Trigger").fill("<i>sks</i>")

    page.locator("#import input[type=file]").set_input_files(HOUSE)

    expect(page.locator("#notice")).to_contain_text("<i>sks</i>")
    expect(page.locator(".card").first).to_contain_text("Made for another model")
    expect(page.get_by_label("Trigger")).to_have_value("")
    page.get_by_label("Trigger").fill("left over")
    own = replace(read_adapter(RINGS), origin=Origin(trigger="[v7]")).to_bytes()
    page.locator("#import input[type=file]").set_input_files(
        {"name": "a.safetensors", "mimeType": "x/y", "buffer": own}
    )
    expect(page.locator("#notice")).to_contain_text("with the trigger [v7]")
