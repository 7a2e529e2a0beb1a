"""What Create draws is what is on screen, in Chromium."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.processes import wait_for
from blora_core.values import wording
from blora_core.values.recipe import Recipe

from .browsing import (
    TRANSFER,
    add,
    answer,
    click,
    create,
    drop,
    held,
    new_picture,
    open_tab,
    press_create,
    result_of,
    second_window,
    settle,
    slide,
)
from .support import BOAT, CAT, EMBER, FOREST, NIGHT, TEAPOT


def drawn(page):
    return Recipe.from_png(create(page))


def test_create_waits_for_a_picture_that_is_still_uploading(page):
    add(page, content=CAT, style=NIGHT)
    uploads = []
    page.route("**/gradio_api/upload*", lambda route: uploads.append(route))

    page.locator("#style-slot .frame input").set_input_files(EMBER)
    page.locator("#go [data-do=create]").click()
    expect(page.locator("#style-slot.uploading")).to_be_visible()
    wait_for(lambda: page.wait_for_timeout(300) or uploads)
    uploads[0].continue_()

    assert wording.heading(Recipe.from_png(result_of(page))) == "cat + ember-mosaic"


def test_restored_settings_show_as_chips_and_new_words_keep_both_pictures(page):
    add(page, content=CAT, style=NIGHT)
    page.get_by_label("Describe a change").fill("made of gold")
    first = drawn(page)

    click(page, "Use these settings")

    expect(page.locator(".chip")).to_have_text([f"Seed {first.seed}"])
    expect(page.get_by_label("Describe a change")).to_have_value("made of gold")
    page.get_by_label("Describe a change").fill("made of wood")
    assert drawn(page) == first.but(prompt="A [c] made of wood in [s] style")
    click(page, "Seed")
    expect(page.locator(".chip")).to_have_count(0)
    assert len({first.seed, drawn(page).seed, drawn(page).seed}) > 1


def test_the_slider_changes_only_the_strength_of_whichever_picture_is_shown(page, tmp_path):
    add(page, content=CAT, style=NIGHT)
    png = create(page)
    first = Recipe.from_png(png)
    add(page, content=BOAT, style=new_picture(tmp_path, "grain"))
    page.get_by_label("Describe a change").fill("made of wood")
    click(page, "Prompts by block")
    page.get_by_label("4: Focus on content").check()
    second = drawn(page)

    page.locator("#history .tile").nth(1).click()
    expect(page.locator("#caption")).to_contain_text("cat + night-swirls")
    assert slide(page, "alpha", 0.5, "strength 0.5") == first.with_alpha(0.5)

    (tmp_path / "sent.png").write_bytes(second.but(seed=77).to_png(Image.open(png)))
    drop(page, "h1", tmp_path / "sent.png")
    assert slide(page, "alpha", 0.7, "strength 0.7") == second.but(seed=77).with_alpha(0.7)

    for button in ("Crop", "Crop to the centre", "Apply"):
        click(page.locator("#style-slot"), button)
    page.locator("#alpha input[type=number]").fill("2")
    expect(page.locator("#caption")).to_contain_text("strength 2")
    assert Recipe.from_png(result_of(page)) == second.but(seed=77).with_alpha(2)
    page.locator("#alpha input[type=number]").fill("7")
    expect(page.locator("#notice")).to_contain_text("less than or equal to 3")


def test_create_queues_and_the_slider_cancels_nothing_but_its_own_last_stop(page, server):
    studio = server.studio()
    add(page, content=CAT, style=NIGHT)
    create(page)
    before = len(studio.library.history())
    with held(server):
        page.locator("#count input").click()
        page.get_by_role("option", name="6").click()
        page.locator("#go [data-do=create]").dblclick()
        expect(page.locator("#seeds .tile")).to_have_count(6)
        for strength in (0.5, 0.6):
            page.locator("#alpha input[type=range]").fill(str(strength))
            page.wait_for_timeout(500)
            settle(page)
        expect(page.locator(".waiting-too")).to_contain_text("6 to come")
        expect(page.locator("#go .main")).to_contain_text("Create")

    wait_for(lambda: not studio.jobs.making(studio.owner))
    new = studio.library.history()[:-before]
    assert sorted(studio.library.recipe(key).styles[0].weight for key in new) == [0.6, *[1] * 6]


def test_the_second_style_moves_up_when_the_first_is_removed(page):
    add(page, content=CAT, style=NIGHT)
    click(page, "Blend in a second style")
    add(page, blend=EMBER)
    expect(page.locator(".chip")).to_have_text(["Blended with ember-mosaic at 0.5"])

    click(page.locator("#style-slot"), "Remove")

    expect(page.locator("#style-slot .name")).to_have_text("ember-mosaic")
    assert wording.caption(drawn(page)).startswith("cat + ember-mosaic · strength 0.5")
    assert [style.weight for style in slide(page, "alpha", 0.9, "strength 0.9").styles] == [0.9]


def test_a_second_window_shows_and_sends_its_own_words_and_pictures(page):
    add(page, content=CAT, style=NIGHT)
    other = second_window(page)

    other.get_by_label("Describe a change").fill("made of wood")
    add(other, style=EMBER)
    theirs = drawn(other)

    settle(page)
    expect(page.locator("#prompt")).to_contain_text("A [cat] in [night-swirls] style")
    assert (wording.plain_prompt(drawn(page)), wording.plain_prompt(theirs)) == (
        "A [cat] in [night-swirls] style",
        "A [cat] made of wood in [ember-mosaic] style",
    )
    page.reload()
    expect(page.locator("#style-slot .name")).to_have_text("night-swirls")


def test_a_crop_is_dragged_learned_only_on_apply_and_kept_as_a_version_of_its_card(page, server, tmp_path):
    photo, slot, library = (
        new_picture(tmp_path, "oil", (600, 400)),
        page.locator("#style-slot"),
        server.studio().library,
    )
    add(page, style=photo)
    expect(slot.locator(".status")).to_have_text("Ready")
    click(slot, "Crop")
    expect(page.locator(".boxed img")).to_have_js_property("naturalWidth", 600)
    area, before = page.locator(".boxed").bounding_box(), library.cards()

    page.mouse.move(area["x"] + 60, area["y"] + 100)
    page.mouse.down()
    page.mouse.move(area["x"] + 360, area["y"] + 200)
    page.mouse.up()
    settle(page)
    assert library.cards() == before
    click(page, "Apply")

    label = "oil (crop 50\N{MULTIPLICATION SIGN}25% at 10, 25)"
    expect(slot.locator(".name")).to_have_text(label)
    learned = Image.open(
        io.BytesIO(page.request.get(f"{server.url}/{slot.locator('.shown img').get_attribute('src')}").body())
    )
    assert learned.size == pytest.approx((300, 100), abs=2)
    assert wording.heading(drawn(page)) == label
    click(slot, "Remove")
    add(page, style=photo)
    expect(slot.locator(".name")).to_have_text(label)

    open_tab(page, "Library")
    card = page.locator(".card", has_text="oil")
    expect(card.locator(".versions button")).to_have_text(["whole", label[5:-1]])
    click(card, "Train again")
    expect(card.locator("h3")).to_have_text(f"{label[:-1]}; attempt 2)")
    assert answer(card, "Delete this version").startswith(f"Delete {label[:-1]}; attempt 2)?")
    click(card, "whole")
    open_tab(page, "Create")
    add(page, style=photo)
    expect(slot.locator(".name")).to_have_text("oil")


def test_the_crop_box_is_moved_by_the_keyboard_reset_and_closed(page):
    add(page, content=TEAPOT)
    click(page, "Crop")
    for key in ["Shift+ArrowLeft"] * 5 + ["ArrowRight"] * 2 + ["Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#content-slot .name")).to_contain_text("100% at 4, 0")

    click(page, "Crop")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    for button in ("Crop", "Reset", "Apply"):
        click(page, button)
    expect(page.locator("#content-slot .name")).to_have_text("teapot")


def test_pictures_are_pasted_and_a_moodboard_gains_and_loses_single_ones(page):
    paste = (
        "transfer => document.body.dispatchEvent(new ClipboardEvent('paste', {clipboardData: transfer, bubbles: true}))"
    )
    for picture in (BOAT, FOREST):
        page.evaluate(paste, page.evaluate_handle(TRANSFER, [[*picture.read_bytes(), 0], "image.png"]))
        settle(page)
    expect(page.locator(".slot .name")).to_have_count(2)
    assert len(set(page.locator(".slot .name").all_inner_texts())) == 2

    page.locator("#style-slot [data-upload=add]").set_input_files([NIGHT, EMBER])
    expect(page.locator("#style-slot .shown img")).to_have_count(3)
    click(page, "Take out picture 1")

    expect(page.locator("#style-slot .shown img")).to_have_count(2)
    recipe = drawn(page)
    assert len(recipe.finish.pictures[recipe.styles[0].adapter]) == 2


def test_a_result_has_its_shape_is_named_after_its_settings_and_becomes_the_content(page):
    add(page, content=CAT, style=NIGHT)
    page.get_by_label("9:16").check()
    png = create(page)
    assert (png.name, Image.open(png).size) == (
        f"cat_night-swirls_strength-1-seed-{Recipe.from_png(png).seed}.png",
        (768, 1365),
    )

    click(page, "Use as content")

    expect(page.locator("#content-slot .name")).to_have_text("cat + night-swirls")


def test_at_1280_by_720_all_that_matters_is_in_view_and_nothing_overlaps(page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    add(page, content=new_picture(tmp_path, "a" * 80), style=NIGHT)
    create(page)
    parts = [
        "#content-slot",
        "#style-slot",
        "#words",
        "#alpha",
        "#brush",
        "#keep_layout",
        "#ratio",
        "#count",
        "#go .main",
        "#result",
        "#caption span >> nth=1",
    ]

    boxes = [page.locator(part).bounding_box() for part in parts]

    for number, box in enumerate(boxes):
        assert (box["y"] >= 0, box["y"] + box["height"] <= 720, box["x"] + box["width"] <= 1280) == (True, True, True)
        for other in boxes[:number]:
            assert any(
                a[at] + a[size] <= b[at]
                for a, b in [(box, other), (other, box)]
                for at, size in [("x", "width"), ("y", "height")]
            )


def test_the_pane_stops_a_request_that_waits_behind_another(page, server):
    add(page, content=CAT, style=NIGHT)
    with held(server):
        press_create(page)
        press_create(page)
        click(page.locator(".waiting-too"), "Stop")
        results = [key for key in server.jobs.making("local") if key.startswith("results/")]

    assert len(results) == 1
    assert Recipe.from_png(result_of(page)).id in results[0]


def test_a_file_that_is_chosen_while_the_pane_changes_arrives(page, server):
    add(page, content=CAT, style=NIGHT)
    png = create(page)
    with held(server):
        press_create(page)
        with page.expect_file_chooser() as opened:
            page.get_by_text("Restore the settings").click()
    expect(page.locator("#result")).to_be_visible()

    opened.value.set_files(png)

    expect(page.locator(".chip")).to_have_text([f"Seed {Recipe.from_png(png).seed}"])


def test_a_late_answer_does_not_bring_back_what_a_click_has_closed(page):
    add(page, content=TEAPOT)
    expect(page.locator("#content-slot .status")).to_have_text("Ready")
    click(page, "Crop")
    late = []
    page.route("**/gradio_api/run/*", lambda route: late.append((route, route.fetch())), times=1)
    wait_for(lambda: page.wait_for_timeout(100) or late)
    click(page.locator("dialog"), "Cancel")

    route, tick = late[0]
    with page.expect_response(lambda response: response.request == route.request):
        route.fulfill(response=tick)
    page.wait_for_timeout(300)

    assert page.locator("dialog").count() == 0
