"""The child process that draws one SVG with resvg."""

import faulthandler
import io
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import resvg_py
from PIL import Image

from ...errors import InputError
from .document import parsed, unlinked
from .effects import affordable_side, coverage_probe
from .reader import DRAWING, LOG, MAX_SECONDS, PICTURE, REFUSAL
from .refusals import DAMAGED, UndrawableError, unsupported
from .rewrite import drawable

SMALL_SIDE = 1024
_PROBE_SIDE = 256


def main(folder: Path, *, strict: bool) -> None:
    try:
        _draw(folder, strict=strict)
    except InputError as error:
        (folder / REFUSAL).write_text(str(error), "utf-8")


def _draw(folder: Path, *, strict: bool) -> None:
    """Write a small picture and then the full one, so that a drawing too heavy for that still has the small one."""
    drawing = (folder / DRAWING).read_bytes()
    root = drawable(drawing) if strict else unlinked(parsed(drawing))
    side = affordable_side(root, lambda: _opened(_png(coverage_probe(root), _PROBE_SIDE)))
    small = _png(root, min(side, SMALL_SIDE))
    if strict:
        _check_log((folder / LOG).read_text("utf-8", "replace"))
        _check_not_blank(small)
    _hand_over(small, folder)
    if side > SMALL_SIDE:
        _hand_over(_png(root, side), folder)


def _png(root: Element, side: int) -> bytes:
    text = tostring(root, encoding="unicode")
    try:
        return resvg_py.svg_to_bytes(
            text, width=side, height=side, dpi=96, skip_system_fonts=True, log_information=True
        )
    except ValueError as error:
        if "size" in str(error):
            raise InputError("has no usable width and height. Give its artboard a size, and export it again.") from None
        if "limit" in str(error):
            raise InputError("has too many parts to draw. Simplify it, or save a PNG.") from None
        raise InputError(DAMAGED) from None


def _opened(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png))


def _check_log(log: str) -> None:
    """Refuse what resvg says that it left out. Browsers too pass over a bad transform, or a word such as `null`."""
    if found := re.search(r"Failed to parse (?!transform )(\S+) value: '(.*[\d(].*)'", log):
        raise unsupported(found[1], found[2])
    if re.search(r"filter input isn't supported|Failed to parse a filter|Filter .* invalid region", log):
        raise UndrawableError("a filter effect")
    if re.search(r"Failed to (decode|load|decompress)", log):
        raise UndrawableError("an embedded picture")
    if "Failed to allocate" in log:
        raise UndrawableError("a very large group")


def _check_not_blank(png: bytes) -> None:
    if not _opened(png).getbbox():
        raise InputError("is blank: nothing visible lies on its artboard. Check it in your editor, or save a PNG.")


def _hand_over(png: bytes, folder: Path) -> None:
    """Write the picture atomically, since the process may be ended at any moment."""
    (partial := folder / "partial").write_bytes(png)
    partial.replace(folder / PICTURE)


if __name__ == "__main__":
    # Ends this process if its parent has died. No Python thread could, since resvg holds the GIL.
    faulthandler.dump_traceback_later(MAX_SECONDS + 2, exit=True)
    # resvg recurses for each nested group, and 300 of them overflow a usual stack.
    threading.stack_size(128 * 2**20)
    sys.setrecursionlimit(10_000)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(main, Path(sys.argv[1]), strict=sys.argv[2] == "strict").result()
