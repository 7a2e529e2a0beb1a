"""Drops costly SVGs on a shared server: what each takes, and how long another visitor's photo waits meanwhile."""

import base64
import html
import itertools
import os
import random
import re
import statistics
import struct
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from PIL import Image

from .processes import EXAMPLES, Server, quick_mini
from .visitor import Visitor

FIGMA_SHADOW = (
    '<filter id="shadow" x="0" y="0" width="100" height="100" filterUnits="userSpaceOnUse"'
    ' color-interpolation-filters="sRGB"><feFlood flood-opacity="0" result="clear"/>'
    '<feColorMatrix in="SourceAlpha" values="0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 127 0" result="solid"/>'
    '<feOffset dy="4"/><feGaussianBlur stdDeviation="2"/><feComposite in2="solid" operator="out"/>'
    '<feColorMatrix values="0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0.25 0"/>'
    '<feBlend in2="clear" result="shadow"/><feBlend in="SourceGraphic" in2="shadow"/></filter>'
)
DISC = '<circle cx="50" cy="50" r="40" fill="#d42"/>'


def drawing(body: str, attributes: str = "") -> str:
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {spaces} viewBox="0 0 100 100" {attributes}>{body}</svg>'


def embedded(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def png_of_zeros(side: int, bits: int = 8) -> bytes:
    """A black square, written without holding its pixels."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    packer, row = zlib.compressobj(1), bytes(1 + side * bits // 8)
    rows = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = struct.pack(">IIB4x", side, side, bits)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


def filtered(primitives: str) -> str:
    return f'<filter id="f">{primitives}</filter><g filter="url(#f)">{DISC}</g>'


def black_square(side: int) -> str:
    return f'<image width="100" height="100" href="{embedded(png_of_zeros(side), "image/png")}"/>'


def strokes(count: int) -> str:
    place = random.Random(0).uniform
    line = '<path d="M{:.2f} {:.2f}l1 1" style="fill:none;stroke:#{:06x};stroke-width:.1"/>'
    return "".join(line.format(place(0, 99), place(0, 99), number * 97 % 2**24) for number in range(count))


def copies_of_copies(levels: int) -> str:
    groups = (f'<g id="g{level + 1}">' + f'<use href="#g{level}"/>' * 10 + "</g>" for level in range(levels))
    return f'<g id="g0">{DISC}</g>' + "".join(groups)


CASES: dict[str, Callable[[], str]] = {
    "A plain logo": lambda: DISC,
    "A disc in 300 groups": lambda: "<g>" * 300 + DISC.replace("40", "41") + "</g>" * 300,
    "A drop shadow as Figma writes it": lambda: f'{FIGMA_SHADOW}<g filter="url(#shadow)">{DISC}</g>',
    "A spread of 2% of the width": lambda: filtered('<feMorphology operator="dilate" radius="2"/>'),
    "20,000 styled paths": lambda: strokes(20_000),
    "200,000 styled paths": lambda: strokes(200_000),
    "40 nested translucent layers": lambda: '<g opacity=".99"><rect width="100" height="100"/>' * 40 + "</g>" * 40,
    "A filter that never ends": lambda: filtered('<feTurbulence baseFrequency=".1" numOctaves="99999999"/>'),
    "A billion copies": lambda: copies_of_copies(9),
    "An embedded PNG of 100 megapixels": lambda: black_square(10_000),
    "An embedded PNG of 900 megapixels": lambda: black_square(30_000),
}


def photos(folder: Path) -> Iterator[Path]:
    """Photos that the server has not seen."""
    photo = Image.open(EXAMPLES[0]).resize((1200, 900))
    for number in itertools.count():
        photo.paste((number % 256, number // 256, 0), (0, 0, 200, 200))
        photo.save(path := folder / f"photo-{number}.jpg")
        yield path


def dropped(visitor: Visitor, path: Path) -> tuple[float, str]:
    """The seconds that a drop takes, and the refusal if there is one."""
    started = time.perf_counter()
    page = html.unescape(visitor.place("content", path))
    refusal = re.search(r"drawing\.svg ([^.:<]+)", page)
    return time.perf_counter() - started, refusal[1] if refusal else "drawn"


def drawing_memory(server: Server) -> int:
    """What the server and the processes that draw SVGs hold now."""
    total = psutil.Process(server.process.pid).memory_info().rss
    for child in server.children():
        with suppress(psutil.Error):
            total += child.memory_info().rss if "svg.renderer" in " ".join(child.cmdline()) else 0
    return int(total)


def measure(server: Server, path: Path, others: Iterator[Path]) -> str:
    sender, other = Visitor(server.url), Visitor(server.url)
    with ThreadPoolExecutor(2) as threads:
        drop = threads.submit(dropped, sender, path)

        def waits() -> list[float]:
            seconds = [dropped(other, next(others))[0]]
            while not drop.done():
                seconds.append(dropped(other, next(others))[0])
                time.sleep(0.3)
            return seconds

        waiting, peak = threads.submit(waits), 0
        while not drop.done():
            peak = max(peak, drawing_memory(server))
            time.sleep(0.02)
    seconds, outcome = drop.result()
    return f"{seconds:5.1f} s  {peak / 1e9:.2f} GB  the other's slowest drop {max(waiting.result()):.2f} s  {outcome}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Server(folder / "home", quick_mini(folder / "mini"), BLORA_MODE="shared") as server:
            server.wait_for_workers()
            others, visitor = photos(folder), Visitor(server.url)
            alone = statistics.median(dropped(visitor, next(others))[0] for _ in range(5))
            print(f"Without an SVG: a photo's drop {alone:.2f} s, the server {drawing_memory(server) / 1e9:.2f} GB")
            for label, body in CASES.items():
                (path := folder / "drawing.svg").write_text(drawing(body()))
                print(f"{label:36}{measure(server, path, others)}", flush=True)
    print(f"{os.cpu_count()} cores, with a load of {psutil.getloadavg()[1]:.1f} over five minutes")


if __name__ == "__main__":
    main()
