"""SVG files as pixels. Each is drawn once, by a child process with limits on its time and memory."""

import os
import re
import tempfile
import threading
import time
import zlib
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ..value import digest
from .confined import Ending, run_confined

MAX_BYTES = 20 * 2**20
MAX_SECONDS = 12
MAX_MEMORY = 1_500_000_000
CACHE_BYTES = 128 * 2**20
SHARED_SECONDS = 3600
RETRY_SECONDS = 60  # A busy machine can be why a drawing ran out of time.
# What the child and its parent hand each other, in a temporary folder.
DRAWING, PICTURE, REFUSAL, LOG = "drawing.svg", "picture.png", "refusal.txt", "log.txt"

_SIMPLIFY = "Simplify its effects and embedded pictures, or save a PNG."
_FAILURES: dict[Ending, str] = {
    "out of time": f"takes too long to draw: the limit for an SVG is {MAX_SECONDS} seconds. {_SIMPLIFY}",
    "out of memory": f"needs too much memory to draw: the limit for an SVG is {MAX_MEMORY / 1e9} GB. {_SIMPLIFY}",
}
# One request reads at most two files at a time, which leaves a turn for somebody else.
_renderers = threading.BoundedSemaphore(3)


@dataclass
class _Rendering:
    png: bytes = b""
    refusal: str = ""  # The rest of a sentence that starts with the file's name.
    expires: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_renderings: OrderedDict[tuple[str, bool], _Rendering] = OrderedDict()
_renderings_lock = threading.Lock()
_shared_folder: Path | None = None


def share_renderings(folder: Path | None) -> None:
    """Keep drawn SVGs in a folder for a while, so that no worker draws again what its server has drawn."""
    global _shared_folder
    _shared_folder = folder


def is_svg(path: Path) -> bool:
    with path.open("rb") as file:
        return starts_as_svg(file.read(2**16))


def starts_as_svg(data: bytes) -> bool:
    start = unzipped(data, 2**16).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    first = re.search(rb"(?i)<(?:\w+:|!doctype )?(svg|html)", start)
    return start.startswith(b"<") and first is not None and first[1] == b"svg"


def unzipped(data: bytes, most: int) -> bytes:
    """The first bytes of a file, or of what it holds if it is an SVGZ."""
    try:
        return zlib.decompressobj(wbits=31).decompress(data, most)
    except zlib.error:
        return data[:most]


def page_count(path: Path) -> int:
    """How many pages Inkscape keeps in an SVG. Only the first lies on the artboard."""
    return max(len(re.findall(rb"<inkscape:page\s", unzipped(path.read_bytes(), MAX_BYTES))), 1)


def rendered(path: Path) -> bytes:
    """An SVG file as a PNG.

    A library names its files by their hash. Results depend on those, so they are drawn even if a part is lost.
    """
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    drawing = unzipped(data, MAX_BYTES + 1)
    if max(len(data), len(drawing)) > MAX_BYTES:
        raise InputError(f"{path.name} is too large: the limit for an SVG is {MAX_BYTES // 2**20} MB.")
    rendering = _rendering(drawing, strict=True)
    if rendering.refusal and rendering.refusal not in _FAILURES.values() and path.name == digest(data):
        rendering = _rendering(drawing, strict=False)
    if rendering.refusal:
        raise InputError(f"{path.name} {rendering.refusal}")
    return rendering.png


def _rendering(drawing: bytes, *, strict: bool) -> _Rendering:
    """A drawing's picture or refusal. Threads that ask for the same one wait for the first."""
    rendering = _cached((digest(drawing), strict))
    with rendering.lock:
        if not rendering.png and time.monotonic() >= rendering.expires:
            rendering.png, rendering.refusal = _shared_or_rendered(drawing, strict=strict)
            rendering.expires = time.monotonic() + RETRY_SECONDS
    return rendering


def _cached(key: tuple[str, bool]) -> _Rendering:
    with _renderings_lock:
        rendering = _renderings.pop(key, None) or _Rendering()
        while len(_renderings) >= 1000 or sum(len(kept.png) for kept in _renderings.values()) > CACHE_BYTES:
            _renderings.popitem(last=False)
        _renderings[key] = rendering
    return rendering


def _shared_or_rendered(drawing: bytes, *, strict: bool) -> tuple[bytes, str]:
    if not _shared_folder:
        return _render(drawing, strict=strict)
    path = _shared_folder / f"{digest(drawing, str(strict))}.png"
    with suppress(OSError):
        return path.read_bytes(), ""
    png, refusal = _render(drawing, strict=strict)
    if png:
        with suppress(OSError):  # Without the copy, another process only draws it again.
            _share(png, path)
    return png, refusal


def _share(png: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_suffix(f".{os.getpid()}")).write_bytes(png)
    partial.replace(path)
    remove_old_renderings()


def remove_old_renderings() -> None:
    for path in _shared_folder.glob("*") if _shared_folder else ():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > SHARED_SECONDS:
                path.unlink()


def _render(drawing: bytes, *, strict: bool) -> tuple[bytes, str]:
    with _renderers, tempfile.TemporaryDirectory(prefix="blora-svg-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / DRAWING).write_bytes(drawing)
        arguments = ["-m", f"{__package__}.renderer", name, "strict" if strict else "lenient"]
        ending = run_confined(arguments, folder / LOG, seconds=MAX_SECONDS, memory=MAX_MEMORY)
        if (folder / REFUSAL).exists():
            return b"", (folder / REFUSAL).read_text("utf-8")
        if (folder / PICTURE).exists():  # The small one, if a limit ended the child during the large one.
            return (folder / PICTURE).read_bytes(), ""
        return b"", _FAILURES.get(ending, f"could not be drawn. {_SIMPLIFY}")
