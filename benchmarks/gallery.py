"""Times the Gallery in a browser, with 20,000 results."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from blora_core.requests.request import Picture, Request
from blora_core.store.output import Output
from blora_core.studio import Studio

from .processes import EXAMPLES, Server, timed

RESULTS = 20_000


def fill(studio: Studio) -> None:
    """Small pictures, each with a recipe of its own."""
    cards, picture = [studio.intake.files([path]) for path in EXAMPLES[:2]], Image.new("RGB", (64, 48), "teal")
    usual = studio.resolve(Request(content=Picture.of(cards[0]), styles=(Picture.of(cards[1]),))).recipe
    (studio.library.root / "results").mkdir()
    for seed in range(RESULTS):
        result = Output.result(usual.but(seed=seed, prompt=f"A [c] in café n{seed % 1000:03} in [s] style"))
        studio.library.path(result.key).write_bytes(result.recipe.to_png(picture))


def until_found(page: Page, text: str) -> None:
    page.wait_for_function("text => document.querySelector('#found')?.innerText == text", arg=text)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Server(Path(home), "mini") as server, sync_playwright() as playwright:
        fill(server.wait_for_workers().studio())
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def open_gallery() -> None:
            page.get_by_role("tab", name="Gallery").click()
            until_found(page, f"{RESULTS} in all")

        def search(words: str, count: int) -> None:
            page.get_by_label("Search names and words").fill(words)
            until_found(page, f"{count} found")

        for visit in ("for the first time", "after a restart"):
            page.goto(server.url)
            page.locator("#stage .canvas").wait_for()
            time.sleep(1)
            timed(f"Opening the Gallery {visit}", open_gallery)
            timed("  A first search, until it has all", partial(search, "cafe n007", 20))
            for words, count in (("café", RESULTS), ("n01", 200), ("seed 19999", 1), ("nothing", 0)):
                timed(f"  Searching for {words!r}", partial(search, words, count))
            page.get_by_label("Search names and words").fill("")
            page.get_by_role("tab", name="Create").click()
            page.evaluate("blora.send({})")
            page.goto("about:blank")
            server.signal_all()
            server.start()
            server.wait_for_workers()
            time.sleep(8)


if __name__ == "__main__":
    main()
