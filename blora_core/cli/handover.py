"""`blora pack` and `blora unpack`, which need a library and no model."""

from argparse import Namespace

from ..errors import InputError
from ..scripting.destination import check_destination
from ..store.config import Config
from ..store.files import drafting
from ..store.library import Library
from ..store.marks import lone_cells, marked
from ..store.packing import SUFFIX, packed, what_is_missing
from ..store.unpacking import summary
from ..store.unpacking import unpack as unpack_into


def pack(options: Namespace) -> None:
    check_destination(options.out, ".zip" if options.out.suffix.lower() == ".zip" else SUFFIX, ())
    library = Library(Config.from_environment())
    library.tidy()
    chosen = options.starred or options.project is not None
    keys = (
        marked(library, options.project)
        if chosen
        else [*library.history(), *library.keys("studies"), *lone_cells(library)]
    )
    projects = list(filter(None, [options.project])) if chosen else None
    if not keys:
        raise InputError(
            "There is nothing to pack: " + ("no picture has that mark." if chosen else "the library is empty.")
        )
    with drafting(options.out) as draft, draft.open("wb") as file:
        file.writelines(packed(library, keys, projects))
    print(f"Wrote {options.out}, with {len(keys)} results and studies: {options.out.stat().st_size / 1e6:.0f} MB.")
    if missing := what_is_missing(library, keys):
        print(missing)


def unpack(options: Namespace) -> None:
    if not options.pack.exists():
        raise InputError(f"{options.pack} cannot be opened: there is no such file.")
    library = Library(Config.from_environment())
    print(summary(library, unpack_into(library, options.pack)))
