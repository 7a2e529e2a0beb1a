"""Why an SVG is refused. Each message is the rest of a sentence that starts with the file's name."""

from pathlib import PureWindowsPath

from ...errors import InputError

DAMAGED = "is damaged or incomplete. Export it again."
LIVE_TEXT = "has live text, which needs its fonts. Convert the text to outlines, or save a PNG."
ANIMATED = "is animated. Export one frame of it, as an SVG or a PNG."


class UndrawableError(InputError):
    """A part that resvg would leave out, or draw otherwise than a browser does."""

    def __init__(self, part: str, cure: str = "Turn that part into pixels in your editor") -> None:
        super().__init__(f"has {part}, which cannot be drawn here. {cure}, or save a PNG.")


def unsupported(name: str, value: str) -> UndrawableError:
    return UndrawableError(f"the style {quoted(f'{name}: {value}')}", "Export it again from a drawing program")


def linked(kind: str, link: str) -> InputError:
    name = PureWindowsPath(link).name or link  # It knows both kinds of slash.
    return InputError(f"links to {kind} outside itself, {quoted(name)}. Embed it when you export, or save a PNG.")


def quoted(text: str) -> str:
    """A short quotation from the file, on one line."""
    text = " ".join(text.split())
    return f'"{text[:60]}\N{HORIZONTAL ELLIPSIS}"' if len(text) > 60 else f'"{text}"'
