"""B-LoRA Studio: one picture's content in another picture's style."""

from typing import Any

from PIL import Image

from .errors import InputError
from .values.picture import read_picture

__all__ = ["InputError", "read_picture", "stylize"]


def stylize(content: Any = None, style: Any = None, **options: Any) -> Image.Image:
    """What `blora stylize` draws. Pictures are paths or `PIL.Image`s, and options have underscores."""
    from .scripting import session  # noqa: PLC0415  Reading a picture must not wait for these imports.

    return session.stylize(content=content, style=style, **options)
