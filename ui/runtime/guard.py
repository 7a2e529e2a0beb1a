"""Without a login, only the name that the page is called by tells it from a site that points its own name here."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = "This studio has no login, so it answers only to its own names. To add one, set BLORA_HOSTS."


class HostGuard:
    """Lets through any address, since no site can be one, this machine's own names, and those that are given."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        own = socket.gethostname()
        self.app, self.names = app, {name.strip().lower() for name in (*names, "localhost", own, f"{own}.local")} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] == "lifespan" or self._is_ours(HTTPConnection(scope).headers.get("host", ""))
        await (self.app if allowed else PlainTextResponse(_REFUSAL, 400))(scope, receive, send)

    def _is_ours(self, header: str) -> bool:
        name = re.sub(r":\d+$", "", header.lower())
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name.removeprefix("[").removesuffix("]")))
        return name in self.names
