"""B-LoRA Studio: one picture's content in another picture's style."""

from .errors import InputError
from .values.picture import read_picture

__all__ = ["InputError", "read_picture"]
