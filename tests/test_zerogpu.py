"""A Space under the real `spaces` package. A visitor's token goes only where Hugging Face's frame puts it."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from benchmarks.processes import quick_mini, wait_for
from benchmarks.zerogpu_platform import Space
from blora_core.store.sharing import Sharing
from blora_core.values.recipe import Recipe

from .browsing import add, click, create, press_create, result_of
from .support import BOAT, CAT, NIGHT, draw, pixel_gap, recipe_of, run_here

pytestmark = pytest.mark.platform
CALL_SECONDS, LONG = 3, 500


@pytest.fixture(scope="module")
def space(quick, tmp_path_factory):
    with Space(tmp_path_factory.mktemp("home"), quick, CALL_SECONDS) as space:
        yield space.wait_for_workers()
    assert all(call.token for call in [*space.allocator.calls, *space.allocator.refused])


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A Space on which a learning takes several calls."""
    model = quick_mini(tmp_path_factory.mktemp("models") / "mini", LONG)
    with Space(tmp_path_factory.mktemp("home"), model, CALL_SECONDS) as space:
        yield space.wait_for_workers()


@pytest.fixture(scope="module")
def slow_cat(slow):
    return drawn_here(slow.studio("here"), CAT)


class Caller:
    def __init__(self, space, name):
        self.name, self.allocator, self._token = name, space.allocator, name.ljust(32, "-")
        self._client = Client(space.url, headers={"X-IP-Token": name}, verbose=False)
        self.studio = space.studio(Sharing(mode="shared").owner(None, self._token))

    @property
    def calls(self):
        return self.allocator.calls_of(self.name)

    def stylize(self, content=CAT, style=None, **options):
        files = {"content": handle_file(content), "style": style and handle_file(style)}
        return self._client.predict(**files, token=self._token, **options, api_name="/stylize")

    def share_learned(self):
        return max(map(self.studio.library.share_learned, self.studio.library.cards()), default=0)


def drawn_here(studio, *pictures, **options):
    cards = [studio.intake.pictures([one], studio.spec.profile.training) for one in pictures]
    for card in cards:
        run_here(studio, studio.plan.learning(card))
    return draw(studio, [recipe_of(studio, *cards, **options)])[0]


def open_as(name, visit, space):
    page = visit(space)
    page.route("**/queue/join*", lambda route: route.continue_(headers=route.request.headers | {"x-ip-token": name}))
    page.reload()
    page.locator("#header h1").wait_for()
    return page


def wait_on(page, condition):
    """Its requests get their token only while Playwright is being called."""
    wait_for(lambda: page.wait_for_timeout(20) or condition())


def test_the_page_spends_nothing_unasked_and_gives_the_same_pixels(space, visit, studio):
    page = open_as("ann", visit, space)
    expect(page.locator("#metered")).to_contain_text("pauses while this page is closed")

    add(page, content=CAT, style=NIGHT)
    expect(page.locator("#go")).to_contain_text(re.compile(r"\d+ GPU seconds"))
    expect(page.locator("#style-slot")).to_contain_text(re.compile(r"Learn · about \d+ GPU seconds"))
    page.wait_for_timeout(3000)
    assert not space.allocator.calls_of("ann")
    picture = create(page)

    assert pixel_gap(picture, drawn_here(studio, CAT, NIGHT, seed=Recipe.from_png(picture).seed)) == 0
    assert len(space.allocator.calls_of("ann")) == 3  # Two learnings and the picture, and no samples.


def test_two_callers_work_at_once_and_a_learning_goes_on_from_call_to_call(slow, slow_cat):
    bob, eve = Caller(slow, "bob"), Caller(slow, "eve")

    with ThreadPoolExecutor(2) as threads:
        pictures = list(threads.map(Caller.stylize, (bob, eve)))

    assert [pixel_gap(picture, slow_cat) for picture in pictures] == [0, 0]
    assert len(bob.calls) > 3
    assert any(one.began < other.ended and other.began < one.ended for one in bob.calls for other in eve.calls)
    assert max(call.asked for call in bob.calls[:-1]) <= 1.5 * CALL_SECONDS


def test_each_mix_reaches_the_weights_in_a_process_that_is_used_again_after_waiting_in_line(space, studio, monkeypatch):
    monkeypatch.setattr(space.allocator, "reusing", True)
    monkeypatch.setattr(space.allocator, "crowded", True)
    kim = Caller(space, "kim")

    strong, weak = (kim.stylize(style=NIGHT, alpha=alpha) for alpha in (1, 0.2))

    assert len({call.process for call in kim.calls}) < len(kim.calls)
    assert pixel_gap(strong, weak) > 20
    assert pixel_gap(weak, drawn_here(studio, CAT, NIGHT, alpha=0.2)) == 0


def test_a_spent_quota_and_a_killed_call_are_named_and_lose_nothing(slow, slow_cat):
    joe = Caller(slow, "joe")
    slow.allocator.quotas["joe"] = 1.5 * CALL_SECONDS + 1

    with pytest.raises(Exception, match=r"is used up\. cat is \d+% learned.* go on in 2.0 h.*Signing in"):
        joe.stylize()
    kept, made = joe.share_learned(), len(joe.calls)
    assert 0 < kept < 1

    slow.allocator.quotas["joe"] = 3600
    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(joe.stylize)
        wait_for(lambda: joe.calls[made:] and joe.calls[-1].process)
        time.sleep(0.5)
        joe.calls[-1].kill()
    assert re.search(r"ended the GPU's turn.* is kept\. Try again", str(killed.exception()))
    assert joe.share_learned() >= kept

    assert pixel_gap(joe.stylize(), slow_cat) == 0


def test_the_page_says_when_the_quota_is_spent_and_goes_on_when_there_is_more(space, visit):
    space.allocator.quotas["max"] = 0
    page = open_as("max", visit, space)
    add(page, content=BOAT)

    press_create(page)

    expect(page.locator("#stage")).to_contain_text("You can go on in 2.0 h")
    space.allocator.quotas["max"] = 3600
    click(page, re.compile(r"Try again · about \d+ GPU seconds"))
    assert result_of(page).exists()


def test_closing_the_page_pauses_and_opening_it_goes_on(slow, visit):
    page, calls = open_as("sue", visit, slow), partial(slow.allocator.calls_of, "sue")
    add(page, content=CAT, style=NIGHT)
    press_create(page)
    wait_on(page, calls)

    page.goto("about:blank")
    wait_for(lambda: calls()[-1].ended and time.monotonic() - calls()[-1].ended > 2)
    made = len(calls())
    page.goto(slow.url)

    wait_on(page, lambda: len(calls()) > made)
    click(page, "Stop")
