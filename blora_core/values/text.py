"""What people type and read: file names, search terms, numbers and times."""

import re
import unicodedata

from .value import digest

NAME_LENGTH = 80
FILE_NAME_BYTES = 50  # Of one part. A whole name may have 255.
TAG_LENGTH = 6


def file_name(text: str, most_bytes: int = FILE_NAME_BYTES) -> str:
    """Only the letters, marks and digits of any script, hyphens, and points within numbers."""
    text = unicodedata.normalize("NFC", text)
    kept = "".join(sign if sign in "._" or unicodedata.category(sign)[0] in "LMN" else "-" for sign in text)
    return shortened(re.sub(r"(?:-|(?<!\d)\.|\.(?!\d))+", "-", kept).strip("-"), most_bytes)


def shortened(text: str, most_bytes: int) -> str:
    """A long text keeps both its ends, since shots differ there. A tag stands for what is left out between them."""
    data = text.encode(errors="replace")
    if len(data) <= most_bytes:
        return data.decode()
    side = (most_bytes - TAG_LENGTH - 2) // 2
    start, end = (part.decode(errors="ignore").strip("-. ") for part in (data[:side], data[-side:]))
    return f"{start}-{tag(text)}-{end}"


def tag(*texts: str) -> str:
    """A few characters that tell texts apart."""
    return digest(*(text.encode(errors="replace") for text in texts))[:TAG_LENGTH]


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
    """One line of valid Unicode: a file's name may hold neither. A long one keeps both its ends."""
    line = " ".join(name.encode(errors="replace").decode().split())
    if len(line) <= NAME_LENGTH:
        return line or "Untitled"
    side = (NAME_LENGTH - TAG_LENGTH - 2) // 2
    return f"{line[:side]}…{tag(line)}…{line[-side:]}"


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
