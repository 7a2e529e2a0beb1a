"""Times the mini model and its finish: in a browser, and through the command line at growing sizes."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from blora_core.installation import bundled

from .breadth import photo
from .processes import BLORA, Server, wait_for

STYLE = bundled("assets") / "examples" / "starry-night.jpg"


def seconds_to(page: Page, picture: str, started: float) -> float:
    page.wait_for_function("picture => document.querySelector(picture)?.naturalWidth", arg=picture, timeout=120_000)
    return time.perf_counter() - started


def in_a_browser(server: Server, content: Path) -> None:
    with sync_playwright() as playwright:
        options = ["--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page()
        page.goto(server.url)
        page.locator("#stage .canvas").wait_for()
        first_drop = time.perf_counter()
        page.locator("#content-slot .frame input").set_input_files(content)
        page.locator("#content-slot .name").wait_for()
        second_drop = time.perf_counter()
        page.locator("#style-slot .frame input").set_input_files(STYLE)
        print(f"{seconds_to(page, '#sketch', second_drop):7.2f} s  The second drop to the sketch")
        page.locator("#go [data-do=create]").click()
        print(f"{seconds_to(page, '#result', first_drop):7.2f} s  The first drop to the finished picture")
        seconds = []
        for strength in ("0.5", "0.7", "0.9", "1.1", "1.3"):
            moved = time.perf_counter()
            page.locator("#alpha input[type=range]").fill(strength)
            seconds.append(seconds_to(page, f"#result[alt*='strength {strength}']", moved))
        print(f"{statistics.median(seconds):7.2f} s  A new strength (worst of 5: {max(seconds):.2f})")


def by_size(server: Server, content: Path) -> None:
    for size in ("128x96", "1182x887", "2000x1500", "4000x3000", "8000x6000"):
        options = ["--content", content, "--style", STYLE, "--size", size, "--out", content.with_suffix(".png")]
        started = time.perf_counter()
        command = subprocess.Popen(
            [*BLORA, "stylize", *map(str, options)], env=server.environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(command.pid, 0)
        assert not status
        print(f"{time.perf_counter() - started:7.2f} s  blora stylize at {size}, {usage.ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        photo(4000, 3000).save(content := Path(name) / "photo.jpg", quality=92)
        with Server(Path(name) / "home", "mini", (*BLORA, "serve")) as server:
            in_a_browser(server.wait_for_workers(2), content)
        wait_for(lambda: not server.jobs.workers())
        by_size(server, content)


if __name__ == "__main__":
    main()
