"""The Gallery tab, in Chromium."""

import csv
import shutil
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from blora_core.store.marks import marks
from blora_core.store.output import Output
from blora_core.studies.grid import Grid

from .browsing import answer, click, download, open_tab, second_window, settle
from .support import CAT, NIGHT, recipe_of

pytestmark = pytest.mark.long


@pytest.fixture
def studio(server):
    """Forty results, a batch of three, and a study of two cells."""
    studio = server.studio()
    for folder in ("results", "studies", "cells", "marks"):
        shutil.rmtree(studio.library.root / folder, ignore_errors=True)
    cat, night = (studio.intake.files([path]) for path in (CAT, NIGHT))
    usual = recipe_of(studio, cat, night, alpha=0.8).but(content=cat.as_content().but(name="=Café crème"))
    study = Grid(
        content=[cat], style=[night], rows=["content"], columns=["prompt"], prompt=["in Zürich", "at sea"]
    ).study(studio)
    outputs = [Output.result(usual.but(seed=seed, prompt="A [c] at dusk" if seed == 3 else "")) for seed in range(40)]
    outputs += [Output.result(usual.but(seed=100), "0123456789abcdef") for _ in range(3)]
    for output in (*outputs, *study.outputs):
        studio.library.write(output.key, output.recipe.to_png(Image.new("RGB", (64, 48), "teal")))
    studio.keep(study)
    return studio


@pytest.fixture
def gallery(studio, page):
    open_tab(page, "Gallery")
    return page


def tiles(page):
    return page.locator(".gallery figure")


def test_everything_is_reached_and_found_whatever_its_accents(gallery, studio):
    expect(tiles(gallery).first).to_contain_text("Study · 2 pictures")
    expect(tiles(gallery).nth(1)).to_contain_text("Batch · 3 pictures")
    click(gallery, "Older")
    expect(tiles(gallery).last).to_contain_text("strength 0.8 · seed 0")

    studio.library.save_card(studio.intake.files([CAT]).but(name="Mimi"))
    for search, found in [
        ("CAFE creme", 41),
        ("café dusk", 1),
        ("zurich", 1),
        ("mimi", 42),
        ("seed 39", 1),
        ("dog", 0),
    ]:
        gallery.get_by_label("Search names and words").fill(search)
        expect(gallery.locator("#found")).to_have_text(f"{found} found")


def test_the_large_view_zooms_and_follows_the_arrow_keys_across_pages(gallery):
    tiles(gallery).last.locator(".tile").click()
    expect(gallery.locator("dialog .caption")).to_contain_text("seed 6")

    for key, seed in [("ArrowRight", 5), ("ArrowRight", 4), ("ArrowLeft", 5)]:
        gallery.keyboard.press(key)
        expect(gallery.locator("dialog .caption")).to_contain_text(f"seed {seed}")

    picture = gallery.locator("dialog img")
    fitted = picture.bounding_box()["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 1.4 * fitted
    gallery.keyboard.press("Escape")
    expect(gallery.locator("dialog")).to_have_count(0)


def test_a_selection_is_downloaded_with_its_settings_and_deleted_in_this_window_alone(gallery, studio):
    other = second_window(gallery)
    click(tiles(other).nth(5), "Select")
    for number in range(3):
        click(tiles(gallery).nth(number), "Select")

    archive = zipfile.ZipFile(download(gallery, "Download 3"))
    rows = list(csv.DictReader(archive.read("settings.csv").decode("utf-8-sig").splitlines()))
    assert [row["file"] for row in rows] == archive.namelist()[:-1]
    assert len(set(archive.namelist())) == 7
    assert [rows[-1][name] for name in ("file", "content", "strength", "seed")] == [
        "Café-crème_night-swirls_strength-0.8-seed-39.png",
        "'=Café crème",
        "0.8",
        "39",
    ]

    answer(gallery, "Delete 3")
    assert [studio.library.recipe(key).seed for key in studio.library.history()] == list(range(38, -1, -1))
    assert not studio.library.keys("cells")


def test_stars_and_projects_outlive_a_reload_and_a_starred_cell_its_study(gallery, studio):
    click(tiles(gallery).nth(2), "Select")
    answer(gallery, "Add to a project", "<b>Müller</b> 2027")
    tiles(gallery).first.locator(".tile").click()
    expect(tiles(gallery)).to_have_count(2)
    click(tiles(gallery).first, "Star")
    click(gallery, "Open as a table")
    answer(gallery, "Delete")
    open_tab(gallery, "Gallery")
    click(gallery, "Starred")

    gallery.reload()

    expect(tiles(gallery)).to_contain_text(["in Zürich"])
    click(gallery, "<b>Müller</b> 2027")
    expect(tiles(gallery)).to_contain_text(["seed 39"])
    answer(gallery, "Rename the project", "Done")
    assert {(mark.starred, *mark.projects) for mark in marks(studio.library).values()} == {(True,), (False, "Done")}


def test_the_keyboard_alone_reaches_every_tab_and_a_picture(studio, page):
    def reach(name):
        for _ in range(120):
            page.keyboard.press("Tab")
            if page.evaluate("(e => e.ariaLabel || e.innerText || '')(document.activeElement)").startswith(name):
                return page.keyboard.press("Enter")
        raise AssertionError(f"{name} cannot be reached")

    reach("Try example 1")
    expect(page.locator("#result")).to_be_visible()
    for tab, name, shown in [
        ("Compare", "Start the grid", "#compare-board .study"),
        ("Library", "Import an adapter", "#import"),
        ("Lab", "Which block reads what?", "#probe-start"),
        ("Gallery", "tabby + starry-night · strength", "dialog"),
    ]:
        reach(tab)
        settle(page)
        reach(name)
        expect(page.locator(shown)).to_be_visible()


def test_a_picture_that_arrives_takes_neither_the_focus_nor_a_press_from_another(gallery, studio):
    usual = studio.library.recipe(studio.library.history()[-1])

    def arrive(seed):
        output = Output.result(usual.but(seed=seed))
        studio.library.write(output.key, output.recipe.to_png(Image.new("RGB", (64, 48))))
        expect(tiles(gallery).first).to_contain_text(f"seed {seed}")

    figure = tiles(gallery).filter(has_text="seed 39")
    figure.get_by_role("button", name="Star").focus()
    arrive(777)
    gallery.keyboard.press("Enter")
    expect(tiles(gallery).filter(has=gallery.locator("[aria-pressed=true]"))).to_contain_text("seed 39")

    figure.get_by_role("button", name="Select").hover()
    gallery.mouse.down()
    arrive(888)
    gallery.mouse.up()
    settle(gallery)
    expect(gallery.locator("[data-do=select][aria-pressed=true]")).to_have_count(0)
