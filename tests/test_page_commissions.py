"""Client work on the page, in Chromium."""

import csv
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.processes import Server
from blora_core.values.recipe import Recipe

from .browsing import add, answer, click, create, download, held, open_tab, press_create, result_of, settle, slide
from .commissions import (
    ICONS,
    MOODBOARD,
    assert_is_the_logo_restyled,
    assert_only_the_mask_is_restyled,
    background_of,
    logo,
    shoot,
)
from .support import BOAT, CAT, COFFEE, NIGHT, STARRY, TABBY, pixel_gap

pytestmark = pytest.mark.long


def as_is(page):
    page.get_by_label("Do not learn the photo").check()
    expect(page.locator("#keep_layout input[type=number]")).to_have_value("0.7")


def test_a_folder_is_delivered_in_two_shapes_in_one_download(page, server, tmp_path):
    add(page, style=STARRY)
    page.locator("#content-slot [webkitdirectory]").set_input_files(shoot(tmp_path / "shoot"))
    expect(page.locator("#content-slot .name")).to_have_text("12 photos")
    page.get_by_label("Width").fill("400")
    for ratio in ("16:9", "4:5"):
        page.get_by_label(ratio).check()
        press_create(page)
        expect(page.locator("#create-board .count")).to_have_text("12 of 12 drawn")

    open_tab(page, "Gallery")
    for button in ("Batches", "Select all"):
        click(page, button)
    archive = zipfile.ZipFile(download(page, "JPEG"))

    names = archive.namelist()[:-1]
    assert sorted(Image.open(archive.open(name)).size for name in names) == [(400, 225)] * 12 + [(400, 500)] * 12
    assert (len(set(names)), {name[:4] for name in names}) == (24, {"IMG-"})
    assert len(server.studio().library.keys("adapters")) == 1


def test_a_few_photos_raise_a_question_and_their_batch_is_stopped_continued_and_partly_redone(page, server):
    add(page, style=NIGHT)
    page.get_by_label("Width").fill("200")
    page.locator("#content-slot .frame input").set_input_files([CAT, BOAT])
    click(page, "One subject")
    expect(page.locator("#content-slot .shown img")).to_have_count(2)
    expect(page.locator("#content-slot .status")).to_have_text("Ready")
    page.locator("#content-slot .frame input").set_input_files([CAT, BOAT])
    click(page, "Different photos")
    with held(server):
        press_create(page)
        click(page, "Stop")

    click(page, "Continue")
    expect(page.locator("#create-board .count")).to_have_text("2 of 2 drawn")
    before = [tile.get_attribute("data-id") for tile in page.locator(".batch .tile").all()]
    click(page, "Redo sailboat")

    expect(page.locator("#create-board .count")).to_have_text("2 of 2 drawn")
    assert [server.studio().library.has(key) for key in before] == [True, False]


def test_a_logo_a_portrait_and_icons_are_delivered_and_handed_over(page, visit, quick, tmp_path):
    as_is(page)
    add(page, content=(original := logo(tmp_path / "logo.png")), style=STARRY)
    page.get_by_label("Width").fill("900")
    assert_is_the_logo_restyled(create(page), original)

    Image.open(TABBY).save(photo := tmp_path / "portrait.png")
    add(page, content=photo)
    page.get_by_label("Width").fill(str(Image.open(photo).width))
    click(page, "Restyle a part")
    page.locator("#masking input[type=file]").set_input_files(mask := background_of(photo, tmp_path / "mask.png"))
    expect(page.locator(".chip")).to_have_text(["Only a part is restyled"])
    portrait = create(page)
    assert_only_the_mask_is_restyled(portrait, photo, mask)

    click(page.locator("#content-slot"), "Remove")
    page.locator("#style-slot .frame input").set_input_files(MOODBOARD)
    for word in ICONS:
        page.get_by_label("Describe a change").fill(word)
        assert create(page).name.startswith(f"{word}_")

    open_tab(page, "Gallery")
    for button in ("Results", "Select all"):
        click(page, button)
    answer(page, "Add to a project", "Client")
    click(page, "Client")
    pack = download(page, "Hand over")
    with Server(tmp_path / "second", quick) as second:
        theirs = visit(second)
        open_tab(theirs, "Gallery")
        theirs.locator("#shelves input[type=file]").set_input_files(pack)
        click(theirs, "Client")
        expect(theirs.locator("#found")).to_have_text("8 in all")
        theirs.locator(".gallery figure", has_text="portrait").locator(".tile").click()
        click(theirs, "Open in Create")
        assert pixel_gap(create(theirs), portrait) == 0
        assert len(second.studio().library.keys("adapters")) == 2


@pytest.mark.parametrize("tool", ["Paint", "Click to select"])
def test_a_part_is_painted_or_clicked_and_inverted(page, server, tool):
    as_is(page)
    add(page, content=COFFEE, style=NIGHT)
    page.get_by_label("Width").fill(str(Image.open(COFFEE).width))
    click(page, "Restyle a part")
    expect(page.locator("#masking img")).to_have_js_property("naturalWidth", Image.open(COFFEE).width)
    page.get_by_label(tool).check()

    page.locator("#masking canvas").click()
    page.wait_for_function(
        "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[3]",
        arg=page.locator("#masking canvas").element_handle(),
        timeout=120_000,
    )
    for button in ("Invert", "Apply"):
        click(page, button)

    kept = np.all(np.asarray(Image.open(create(page))) == np.asarray(Image.open(COFFEE)), 2)
    assert kept[len(kept) // 2, kept.shape[1] // 2]
    assert 0.002 < kept.mean() < 0.02 if tool == "Paint" else 0.05 < kept.mean() < 0.7


def test_the_frame_is_shown_and_moved_and_the_composition_slider_redraws(page):
    add(page, content=COFFEE, style=NIGHT)
    page.get_by_label("9:16").check()
    expect(page.locator("#content-slot .framing")).to_be_visible()
    click(page, "Move the frame")
    for key in ["ArrowLeft"] * 20 + ["Tab", "Enter"]:
        page.keyboard.press(key)
    settle(page)

    first = Recipe.from_png(create(page))
    page.locator("#keep_layout input[type=range]").fill("1")
    expect(page.locator("#caption")).to_contain_text("composition 1")

    kept = Recipe.from_png(result_of(page))
    assert (first.across, kept.source.img2img_strength, kept.but(source=None)) == (0, 0.4, first)
    click(page, "More like this")
    expect(page.locator("#caption")).to_contain_text(f"seed {first.seed} · variation")


def test_a_draft_is_a_switch_and_is_drawn_in_full_with_one_click(visit, equipped, tmp_path):
    with Server(tmp_path, equipped) as server:
        page = visit(server)
        add(page, style=NIGHT)
        page.get_by_label("Draft").check()
        draft = Recipe.from_png(create(page))
        assert slide(page, "alpha", 0.5, "strength 0.5") == draft.with_alpha(0.5)

        click(page, "Draw in full")

        expect(page.locator("#caption")).not_to_contain_text("draft")
        assert (draft.draft, Recipe.from_png(result_of(page))) == (True, draft.with_alpha(0.5).but(draft=False))


def test_a_folders_subfolders_name_its_photos_and_each_has_its_own_frame(page, tmp_path):
    for place, picture in (("monday/1", CAT), ("tuesday/1", BOAT), (".trash/1", COFFEE)):
        (path := tmp_path / "shoot" / f"{place}.jpg").parent.mkdir(parents=True)
        Image.open(picture).resize((200, 200)).save(path)
    add(page, style=NIGHT)
    page.get_by_label("Width").fill("160")
    page.get_by_label("16:9").check()
    page.locator("#content-slot [webkitdirectory]").set_input_files(tmp_path / "shoot")
    click(page, "Different photos")

    click(page, "Move the frame")
    for key, button in (("ArrowUp", "on to the next photo"), ("ArrowDown", "Apply")):
        for _ in range(12):
            page.locator("dialog .box").press(key)
        click(page, button)
    expect(page.locator(".chip")).to_have_text(["2 frames moved"])
    press_create(page)

    expect(page.locator("#create-board .count")).to_have_text("2 of 2 drawn")
    archive = zipfile.ZipFile(download(page, "Download PNGs"))
    rows = list(csv.DictReader(archive.read("settings.csv").decode("utf-8-sig").splitlines()))
    assert sorted(row["file"].partition("_")[0] for row in rows) == ["monday-1", "tuesday-1"]
    assert [row["down"] for row in rows] == ["0.0", "1.0"]
