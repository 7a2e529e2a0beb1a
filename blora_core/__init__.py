"""B-LoRA Studio: one picture's content in another picture's style."""

from .picture import read_picture
from .value import InputError

__all__ = ["InputError", "read_picture"]
