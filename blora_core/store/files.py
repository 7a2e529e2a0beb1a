"""How any file is written, and which files of a folder count."""

import os
import re
import secrets
import shutil
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..values.value import digest

ABANDONED_SECONDS = 24 * 3600  # After which another machine's draft is taken to be left behind.
_MACHINE = digest(socket.gethostname())[:8]
_DRAFT = re.compile(r"\.blora-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]+\.part")
_SYSTEM_FILE = re.compile(r"(?is)\..*|thumbs\.db|desktop\.ini|icon\r|.*\.(xmp|aae)")
_SYSTEM_FOLDER = re.compile(r"(?is)\..*|__macosx|@eadir|[$#]recycle(\.bin)?|system volume information")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that then takes this one's place. After a crash or on a full disk, it is as it was."""
    draft = _new_draft(path.parent)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A folder to work in, which goes with the block."""
    (folder := _new_draft(parent)).mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_drafts(*folders: Path) -> None:
    """Remove what processes left in these folders when they were killed."""
    for draft in (draft for folder in folders for draft in folder.glob(".blora-*.part")):
        with suppress(OSError):
            if _is_abandoned(draft):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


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
    """With each folder's files in its place, in order of name. Hidden folders within one are passed over."""
    files: list[Path] = []
    for path in paths:
        within = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        files += [file for file in within if not is_system_file(file.relative_to(path).parts or [file.name])]
    return files


def is_system_file(parts: Sequence[str]) -> bool:
    """Whether the file at this relative path is one that people do not see."""
    return bool(_SYSTEM_FILE.fullmatch(parts[-1]) or any(map(_SYSTEM_FOLDER.fullmatch, parts[:-1])))


def _new_draft(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f".blora-{_MACHINE}-{os.getpid()}-{secrets.token_hex(6)}.part"


def _is_abandoned(draft: Path) -> bool:
    if not (writer := _DRAFT.fullmatch(draft.name)):
        return False
    is_dead = writer["machine"] == _MACHINE and not psutil.pid_exists(int(writer["process"]))
    return is_dead or time.time() - draft.stat().st_mtime > ABANDONED_SECONDS
