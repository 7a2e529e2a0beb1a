"""`blora convert`, which needs neither a model nor a library."""

from argparse import Namespace

from ..scripting.destination import protect_inputs
from ..store.files import write_atomically
from ..values.adapter import read_adapter


def convert(options: Namespace) -> None:
    protect_inputs(options.out, [options.source])
    adapter = read_adapter(options.source, verify=True)
    write_atomically(options.out, (adapter.only(options.only) if options.only else adapter).to_bytes(options.format))
    print(f"Wrote {options.out}. {adapter.left_out}".strip())
