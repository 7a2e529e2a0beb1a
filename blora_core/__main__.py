"""`blora`, and `python -m blora_core`."""

import atexit
import gc
import os
import urllib.request
from collections.abc import Sequence
from contextlib import suppress

from . import cli
from .cli.stopping import stop_as_on_ctrl_c, stop_when_the_console_closes
from .errors import InputError
from .store.config import Config
from .values.svg.reader import share_renderings


def main(arguments: Sequence[str] | None = None) -> None:
    # torch and Gradio make a million long-lived objects on import. Searching them for cycles, again and again
    # and once more at exit, is a quarter of a command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    _mind_proxies()
    with suppress(InputError):  # The command itself names a bad setting.
        share_renderings(Config.from_environment().state / "svg")
    stop_as_on_ctrl_c()
    stop_when_the_console_closes()
    cli.main(arguments)


def _mind_proxies() -> None:
    """Gradio calls its own address as it starts, which no proxy can reach. Downloads still go through one."""
    proxies = urllib.request.getproxies()  # On macOS and Windows, setting any variable would hide the system's.
    for scheme, address in proxies.items():
        os.environ[f"{scheme}_proxy"] = address.replace("socks://", "socks5://")  # As GNOME spells it.
    if proxies:
        os.environ["no_proxy"] = ",".join(filter(None, [proxies.get("no"), "localhost", "127.0.0.1", "0.0.0.0", "::1"]))


if __name__ == "__main__":
    main()
