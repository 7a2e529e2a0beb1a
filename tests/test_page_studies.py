"""The Compare and Lab tabs, in Chromium."""

import re
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from blora_core.store.study import recent_studies
from blora_core.studies.blind import picks

from .browsing import click, create, download, open_tab
from .support import CAT, EMBER, NIGHT, pixel_gap


@pytest.fixture
def page(visit, server):
    """The Compare tab, with one content and two styles marked."""
    page = visit(server)
    open_tab(page, "Compare")
    click(page, "Find or add pictures")
    page.locator("#compare-upload input[type=file]").set_input_files([CAT, NIGHT, EMBER])
    # The cards shift as each arrives, and a click until then can land on another's button.
    expect(page.get_by_role("button", name="ember-mosaic as style")).to_be_visible()
    for label in ("cat as content", "night-swirls as style", "ember-mosaic as style"):
        if (mark := page.get_by_role("button", name=label)).get_attribute("aria-pressed") == "false":
            mark.click()
        expect(mark).to_have_attribute("aria-pressed", "true")
    return page


def run(page, launcher, cells):
    expect(page.locator(f"#{launcher}")).to_contain_text(f"{cells} cells")
    page.locator(f"#{launcher} button").click()
    expect(page.locator(".count").filter(visible=True)).to_have_text(f"{cells} of {cells} drawn")


def test_a_grid_fills_in_downloads_and_opens_a_cell_in_create(page):
    click(page, "Mix everything")
    run(page, "grid-start", 9)

    assert Image.open(download(page, "Download sheet")).width > 4 * 128
    cells = zipfile.ZipFile(download(page, "Download PNGs"))
    assert len(cells.namelist()) == 9
    page.locator(".study .tile").nth(4).click()
    expect(page.locator("#content-slot .name")).to_have_text("night-swirls")
    assert pixel_gap(create(page), cells.open("row002-column002.png")) <= 2


def test_every_starter_draws_its_grid_and_the_sweep_is_plotted(page):
    for starter, cells in [
        ("Content by style", 2),
        ("Keeping colours", 3),
        ("The five presets", 5),
        ("One subject, many scenes", 8),
        ("Materials", 9),
        ("A matching set", 12),
        ("Style strengths", 6),
    ]:
        click(page, starter)
        run(page, "grid-start", cells)

    expect(page.locator(".plot circle")).to_have_count(12)


def test_too_large_a_grid_is_refused_before_it_starts(page):
    click(page, "Style strengths")
    click(page, "Values")
    expect(page.locator("#grid-start")).to_contain_text("6 cells")

    page.get_by_label("Style strengths").fill("1 " * 401)

    expect(page.locator("#grid-start")).to_contain_text("401 cells, and the limit is 400")
    expect(page.locator("#grid-start button")).to_be_disabled()


def test_a_blind_pick_counts_what_was_really_picked(page, server):
    click(page, "Blind pick")
    run(page, "blind-start", 4)
    (study,) = recent_studies(server.studio().library, 1)

    for number, (_, stronger) in enumerate(study.table, 1):
        expect(page.locator("#compare-board")).to_contain_text(f"Pair {number} of 2")
        page.locator(f".blind .tile:has(img[src*='{stronger.recipe.id}'])").click()

    expect(page.locator("#tally")).to_contain_text(re.compile(r"0\.8: 0 · .*1\.1: 2.*0% to 66%", re.DOTALL))
    assert picks(server.studio().library, study).wins == (0, 2)


def test_the_labs_three_studies_leave_the_library_uncluttered(page):
    open_tab(page, "Lab")
    click(page, "Which blocks learn a picture?")
    run(page, "pairs-start", 6)
    click(page, "Which block reads what?")
    run(page, "probe-start", 18)
    click(page, "Does naming the subject help?")
    page.get_by_label("The content is a").fill("cat")
    page.get_by_label("The style is a").fill("mosaic")
    run(page, "class-start", 4)

    open_tab(page, "Library")

    expect(page.locator(".card")).to_have_count(3)
