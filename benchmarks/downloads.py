"""The server's memory while ten people download 25-megapixel results as WebP: `python -m benchmarks.downloads`."""

import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from PIL import Image

from blora_core.installation import bundled
from blora_core.requests.request import Request

from .processes import Server
from .visitor import Visitor, links_in

SIZE, DOWNLOADS = (6120, 4080), 10


def measure(label: str, server: Server, links: Sequence[str]) -> None:
    process, peak, started = psutil.Process(server.process.pid), 0, time.monotonic()
    visitor = Visitor(server.url)
    with ThreadPoolExecutor(len(links)) as threads:
        downloads = [threads.submit(visitor.download, link) for link in links]
        while not all(download.done() for download in downloads):
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        for download in downloads:
            download.result()
    print(f"{time.monotonic() - started:6.1f} s  {peak / 1e9:.2f} GB  {label}")


def main() -> None:
    picture = Image.open(bundled("assets") / "examples" / "starry-night.jpg").resize(SIZE)
    picture = Image.blend(picture, Image.effect_noise(SIZE, 40).convert("RGB"), 0.1)
    with tempfile.TemporaryDirectory() as home, Server(Path(home), "mini") as server:
        studio, visitor, links = server.studio(), Visitor(server.url), []
        for seed in range(DOWNLOADS + 1):
            result = studio.resolve(Request(words="star", seed=seed)).result()
            studio.library.write(result.key, result.to_png(picture))
            links += [link for link in links_in(visitor.click("stage", "view", result.key)) if link.endswith(".webp")]
        measure("Ten downloads of one result", server, links[:1] * DOWNLOADS)
        measure("Ten downloads of ten results", server, links[1:])


if __name__ == "__main__":
    main()
