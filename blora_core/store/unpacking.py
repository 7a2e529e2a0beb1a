"""Adds a hand-over to a library: all of it, or nothing."""

import shutil
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, failing_as
from ..values.value import Stored
from .arrivals import FOLDERS, Arrivals
from .card import Card
from .files import draft_folder, is_system_file
from .library import Library, is_key
from .marks import Mark, mark_of
from .packing import MANIFEST, what_is_missing
from .sharing import Limits

MAX_FILES, MAX_FILE_BYTES, MAX_JSON_BYTES = 200_000, 2 * 2**30, 32 * 2**20
_MERGED = ("marks/", "cards/")  # Where both libraries have such a file, it gets something of each.
Entries = dict[str, zipfile.ZipInfo]


def unpack(library: Library, pack: Path, limits: Limits | None = None) -> list[str]:
    """Add what the library lacks, and give those keys. All is checked first, and a failure changes nothing."""
    if pack.is_dir():
        raise InputError(f"{pack.name} is a folder. If it is a hand-over that has been unpacked, zip it and open that.")
    library.tidy()
    with draft_folder(library.root) as folder:
        with failing_as(f"{pack.name} is damaged, or was not packed by B-LoRA Studio"):
            arrivals = Arrivals(library, folder, limits)
            keys = _extract(pack, arrivals)
            arrivals.check(keys)
        with failing_as(f"{pack.name} could not be added to the library"):
            return _move_in(library, folder, [key for key in keys if (folder / key).exists()])


def _extract(pack: Path, arrivals: Arrivals, *, nested: bool = False) -> list[str]:
    """Write out the files that the library lacks or would merge. Gives their keys, with what is needed first."""
    with zipfile.ZipFile(pack) as archive:
        entries = _without_their_folder(archive.infolist())
        if len(entries) == 1 and MANIFEST not in entries and not nested:  # A hand-over that was zipped again.
            _write_out(archive, {"inner": next(iter(entries.values()))}, arrivals)
            return _extract(arrivals.folder / "inner", arrivals, nested=True)
        _check_listing(entries)
        Stored.parse(archive.read(entries.pop(MANIFEST)))
        new = {key: entry for key, entry in entries.items() if key.startswith(_MERGED) or not arrivals.library.has(key)}
        _write_out(archive, new, arrivals)
        return sorted(new, key=lambda key: FOLDERS.index(key.partition("/")[0]))


def _without_their_folder(entries: Sequence[zipfile.ZipInfo]) -> Entries:
    """By key. One that was unpacked and zipped again has them all in a folder, beside the system's own files."""
    if len(entries) > MAX_FILES:
        raise ValueError(f"it holds more than {MAX_FILES} files")
    paths = {entry.filename.replace("\\", "/"): entry for entry in entries}
    files = {path: entry for path, entry in paths.items() if not (path.endswith("/") or _is_litter(path))}
    folders = [path.removesuffix(MANIFEST) for path in files if path.rpartition("/")[2] == MANIFEST]
    return {path.removeprefix(min(folders, key=len, default="")): entry for path, entry in files.items()}


def _is_litter(path: str) -> bool:
    return ".." not in (parts := path.split("/")) and is_system_file(parts)


def _check_listing(entries: Entries) -> None:
    if MANIFEST not in entries:
        raise ValueError(f"it has no {MANIFEST}")
    for name, entry in entries.items():
        if name != MANIFEST and not (is_key(name) and name.partition("/")[0] in FOLDERS):
            raise ValueError(f"it holds {name[:80]!r}")
        if entry.file_size > (MAX_JSON_BYTES if name.endswith(".json") else MAX_FILE_BYTES):
            raise ValueError(f"{name} is too large")


def _write_out(archive: zipfile.ZipFile, entries: Entries, arrivals: Arrivals) -> None:
    size = sum(entry.file_size for entry in entries.values())
    if arrivals.limits:
        arrivals.limits.check_room(arrivals.library, size)
    if size > shutil.disk_usage(arrivals.folder).free:
        raise InputError(f"The hand-over needs {size / 1e9:.1f} GB, and the disk has less than that free.")
    for key, entry in entries.items():
        (path := arrivals.folder / key).parent.mkdir(exist_ok=True)
        with archive.open(entry) as packed_file, path.open("wb") as file:
            shutil.copyfileobj(packed_file, file, 2**20)


def summary(library: Library, added: Sequence[str]) -> str:
    """What a hand-over has added, in a sentence or two."""
    counts = Counter(key.partition("/")[0] for key in added)
    if not counts:
        return "The library already has all of that."
    missing = what_is_missing(library, [key for key in added if key.startswith(("results/", "studies/"))])
    pictures = counts["results"] + counts["cells"]
    return f"Added pictures: {pictures}. Added adapters: {counts['adapters']}. {missing}".strip()


def _move_in(library: Library, folder: Path, keys: list[str]) -> list[str]:
    """What is needed comes before what needs it."""
    added: list[str] = []
    changed: dict[str, bytes] = {}
    try:
        for key in keys:
            if not library.has(key):
                library.path(key).parent.mkdir(exist_ok=True)
                (folder / key).rename(library.path(key))
                added.append(key)
            elif merged := _merged(library, key, (folder / key).read_bytes()):
                changed[key] = library.path(key).read_bytes()
                library.save(key, merged)
    except BaseException:
        library.remove(added)
        for key, data in changed.items():
            library.write(key, data)
        raise
    return added


def _merged(library: Library, key: str, theirs: bytes) -> Stored | None:
    """A mark gets the stars and projects of both, and a card is listed if either lists it."""
    if key.startswith("marks/"):
        mark = Mark.parse(theirs)
        ours = mark_of(library, mark.key)
        return ours.but(starred=ours.starred or mark.starred, projects=ours.projects | mark.projects)
    card = library.load(key, Card)
    return card.but(unlisted=False) if card and card.unlisted and Card.parse(theirs).listed else None
