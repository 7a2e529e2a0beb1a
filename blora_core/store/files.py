"""How any file is written."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SYSTEM_FILE = re.compile(
    r"(?i)(^|/)(\.[^/]*|thumbs\.db|desktop\.ini|icon\r|[^/]*\.(xmp|aae))$|(^|/)(__macosx|@eadir)/"
)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that then takes this one's place. After a crash or on a full disk, it is as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(data)


def folder_size(root: Path) -> int:
    total = 0
    for folder, _, names in os.walk(root):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.stat(f"{folder}/{name}").st_size
    return total


def without_system_files(paths: Iterable[Path]) -> list[Path]:
    """With each folder's files in its place, in order of name."""
    files = (
        file for path in paths for file in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path])
    )
    return [file for file in files if not _SYSTEM_FILE.search(file.as_posix())]
