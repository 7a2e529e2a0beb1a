"""The Compare and Lab tabs, in Chromium."""

import re
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from blora_core.studies.blind import picks

from .browsing import answer, click, create, download, open_tab, second_window, see_the_pair, settle
from .support import BOAT, CAT, EMBER, NIGHT, ROOT, pixel_gap, recent_studies

pytestmark = pytest.mark.long


@pytest.fixture
def page(page):
    """The Compare tab, with one content and two styles marked."""
    open_tab(page, "Compare")
    page.locator("#compare-picker input[type=file]").set_input_files([CAT, NIGHT, EMBER])
    settle(page)
    for label in ("cat as content", "night-swirls as style", "ember-mosaic as style"):
        click(page, label)
    return page


def run(page, launcher, cells):
    expect(page.locator(f"#{launcher}")).to_contain_text(f"{cells} cells")
    page.locator(f"#{launcher} button").click()
    settle(page)
    expect(page.locator(".count").filter(visible=True)).to_have_text(f"{cells} of {cells} drawn")


def test_a_grid_fills_in_downloads_and_opens_a_cell_in_create(page):
    click(page, "Mix everything")
    run(page, "grid-start", 9)

    assert Image.open(download(page, "Download sheet")).width > 4 * 128
    cells = zipfile.ZipFile(download(page, "Download PNGs"))
    assert len(cells.namelist()) == 10
    page.locator(".study .tile").nth(4).click()
    expect(page.locator("#content-slot .name")).to_have_text("night-swirls")
    assert pixel_gap(create(page), cells.open(cells.namelist()[4])) <= 2


def test_every_starter_draws_its_grid_and_the_sweep_is_plotted(page):
    for starter, cells in [
        ("Content by style", 2),
        ("Keeping colours", 3),
        ("The five presets", 5),
        ("Materials", 9),
        ("A matching set", 12),
        ("Style strengths", 6),
    ]:
        click(page, starter)
        run(page, "grid-start", cells)

    expect(page.locator(".plot circle")).to_have_count(12)


def test_too_large_a_grid_is_refused_before_it_starts(page):
    click(page, "Style strengths")
    expect(page.locator("#grid-start")).to_contain_text("6 cells")

    page.get_by_label("Style strengths").fill("1 " * 401)

    expect(page.locator("#grid-start")).to_contain_text("401 cells, and the limit is 400")
    expect(page.locator("#grid-start button")).to_be_disabled()


def test_a_blind_pick_counts_what_was_really_picked(page, server):
    click(page, "Blind pick")
    run(page, "blind-start", 4)
    (study,) = recent_studies(server.studio().library, 1)

    def pick(output, at):
        page.evaluate("milliseconds => void (performance.now = () => milliseconds)", at)
        see_the_pair(page)
        page.locator(f".blind .tile:has(img[src*='{output.recipe.id}'])").click()
        settle(page)

    (_, first), (weaker, second) = study.table
    pick(first, at=0)
    expect(page.locator("#compare-board")).to_contain_text("Pair 2 of 2")
    pick(weaker, at=400)  # A slow double click's second half.
    pick(second, at=1500)

    expect(page.locator("#tally")).to_contain_text(re.compile(r"prefer Style strength 1\.1.*34% to 100%", re.DOTALL))
    assert picks(server.studio(), study).wins == (0, 2)
    run(page, "blind-start", 4)
    expect(page.locator("#compare-board")).to_contain_text("Pair 1 of 2")


def test_the_labs_three_studies_leave_the_library_uncluttered(page):
    open_tab(page, "Lab")
    expect(page.locator("#lab-board")).to_contain_text("See why it works")
    for label in ("cat as content", "ember-mosaic as style"):
        click(page, label)
    click(page, "Which blocks learn a picture?")
    run(page, "pairs-start", 6)
    page.locator("#lab-board .tile").first.click()
    expect(page.locator("#content-slot .name")).to_have_text("cat (W2)")
    open_tab(page, "Compare")
    expect(page.locator("#compare-picker [aria-pressed=true]")).to_have_count(3)
    open_tab(page, "Lab")
    click(page, "Which block reads what?")
    run(page, "probe-start", 18)
    click(page, "Does naming the subject help?")
    page.get_by_label("The content is a").fill("cat")
    page.get_by_label("The style is a").fill("mosaic")
    run(page, "class-start", 4)

    open_tab(page, "Library")

    expect(page.locator(".card")).to_have_count(3)


def test_what_is_typed_and_left_out_is_said_before_a_grid_starts_and_survives_a_reload(page):
    click(page, "Style strengths")
    page.get_by_label("Style strengths").fill("0,8 1,2")
    expect(page.locator("#grid-start")).to_contain_text(re.compile("2 cells.*first is used of style: night-swirls"))

    page.reload()

    expect(page.get_by_label("Style strengths")).to_have_value("0,8 1,2")
    run(page, "grid-start", 2)
    expect(page.locator("#compare-board")).to_contain_text(re.compile(r"cat \+ night-swirls.*strength 1\.2", re.DOTALL))
    click(page, "Materials")
    page.get_by_label("Along the top").click()
    page.get_by_role("option", name="Style", exact=True).click()
    expect(page.locator("#grid-start")).to_contain_text("Pictures is set to contents only")
    expect(page.locator("#grid-use input")).to_have_value("Contents only")


def test_an_overlong_line_and_a_bad_file_cost_only_themselves(page):
    click(page, "Materials")
    page.get_by_label("Words, a line for each").fill(f"gold\n{'word ' * 100}\n{'word ' * 900}\nwood")
    expect(page.locator("#grid-start")).to_contain_text("4 cells")
    click(page, "Start the grid")
    expect(page.locator(".count")).to_have_text("2 of 4 drawn")
    expect(page.locator(".study .tile", has_text="too long")).to_have_count(2)

    page.locator("#compare-picker input[type=file]").set_input_files([ROOT / "LICENSE", BOAT])

    expect(page.locator("#notice")).to_contain_text("Added 1 of 2. LICENSE is not a picture")
    expect(page.get_by_role("button", name="sailboat as style")).to_be_visible()


def test_delete_removes_the_study_that_its_window_shows(page, server):
    run(page, "grid-start", 2)
    other = second_window(page)
    click(other, "Keeping colours")
    run(other, "grid-start", 3)
    theirs, ours = recent_studies(server.studio().library, 2)

    answer(page, "Delete")

    assert [server.studio().library.has(study.key) for study in (ours, theirs)] == [False, True]


def test_a_sweep_that_was_stopped_while_it_was_scored_has_no_plot(page, server):
    click(page, "Style strengths")
    run(page, "grid-start", 6)
    expect(page.locator(".plot")).to_be_visible()
    studio = server.studio()

    studio.library.remove([recent_studies(studio.library, 1)[0].outputs[0].score_key(studio.config.scorer)])

    expect(page.locator(".count")).to_contain_text("1 still to score")
    expect(page.locator(".plot")).to_have_count(0)
    click(page, "Continue")
    expect(page.locator("#compare-board")).to_contain_text("Higher is better")


def test_on_a_phone_a_started_study_comes_into_view(page):
    page.set_viewport_size({"width": 390, "height": 700})

    run(page, "grid-start", 2)

    expect(page.locator("#compare-board .title")).to_be_in_viewport()
