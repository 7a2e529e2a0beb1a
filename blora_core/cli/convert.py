"""`blora convert`, which needs neither a model nor a library."""

from argparse import Namespace

from ..adapter import read_adapter
from ..files import write_atomically


def convert(options: Namespace) -> None:
    adapter = read_adapter(options.source)
    write_atomically(options.out, adapter.to_bytes(options.format))
    print(f"Wrote {options.out}. {adapter.left_out}".strip())
