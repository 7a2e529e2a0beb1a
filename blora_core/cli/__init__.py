"""The `blora` command. Each subcommand imports only what it needs, so that `--help` and mistakes are quick."""

import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import InputError, one_line
from .arguments import build_parser


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        options = build_parser().parse_args(arguments)
        getattr(import_module(options.module, __name__), options.command)(options)
    except (InputError, OSError) as error:
        print(f"blora: {one_line(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
