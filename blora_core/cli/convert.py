"""`blora convert`, which needs neither a model nor a library."""

from argparse import Namespace

from ..store.files import write_atomically
from ..values.adapter import read_adapter


def convert(options: Namespace) -> None:
    adapter = read_adapter(options.source)
    write_atomically(options.out, adapter.to_bytes(options.format))
    print(f"Wrote {options.out}. {adapter.left_out}".strip())
