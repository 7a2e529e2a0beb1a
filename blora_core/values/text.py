"""What people type and read: file names, search terms, numbers and times."""

import re
import unicodedata

NAME_LENGTH = 80
FILE_NAME_BYTES = 50  # Of one part. A whole name may have 255.


def file_name(text: str) -> str:
    """Only letters, digits and hyphens, and points within numbers."""
    kept = re.sub(r"(?:[^\w.]|(?<!\d)\.|\.(?!\d))+", "-", unicodedata.normalize("NFC", text)).strip("-")
    return kept.encode()[:FILE_NAME_BYTES].decode(errors="ignore").rstrip("-.")


def folded(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(str.maketrans("øłđı", "oldi"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def decimals(text: str) -> list[str]:
    """The numbers in a list. A lone comma between two runs of digits is a decimal one."""
    pieces = (piece.strip(",") for piece in re.split(r"[\s;]+", text))
    pointed = (piece.replace(",", ".") if re.fullmatch(r"\d+,\d+", piece) else piece for piece in pieces)
    return [number for piece in pointed for number in piece.split(",") if number]


def clean_name(name: str) -> str:
    """One line of valid Unicode: a file's name may hold neither."""
    return " ".join(name.encode(errors="replace").decode().split())[:NAME_LENGTH] or "Untitled"


def group_name(name: str, count: int) -> str:
    """That of the first picture, and how many more there are."""
    return re.sub(r" \+ \d+( \d+)?$", "", name) + (f" + {count - 1}" if count > 1 else "")


def counted(count: int, noun: str) -> str:
    """Such as "1 cell" or "2 cells"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """A time, in the unit that suits it."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
