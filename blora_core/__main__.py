"""`blora`, and `python -m blora_core`."""

import atexit
import gc
from collections.abc import Sequence

from . import cli


def main(arguments: Sequence[str] | None = None) -> None:
    # torch and Gradio make a million long-lived objects on import. Searching them for cycles, again and again
    # and once more at exit, is a quarter of a command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    cli.main(arguments)


if __name__ == "__main__":
    main()
