"""The only way that files leave the server: signed links that expire, checked against who is asking.

Gradio's own file route serves its cache to anyone with a path, so these routes stand in its place.
"""

import hmac
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from blora_core.errors import InputError
from blora_core.installation import bundled
from blora_core.studies.sheet import sheet_png
from blora_core.studio import Host, Studio

from .workspace import Window, Workspace

VISITOR_COOKIE = "blora-visitor"
_HOUR, _PIECE = 3600, 2**20
_DOWNLOAD = {"Cache-Control": "no-store", "Content-Type": "application/octet-stream"}
# What a link can give of a key.
_SHAPES: dict[str, Callable[[Studio, str], Response]] = {
    "whole": lambda studio, key: _file(studio.files.path(key)),
    "thumbnail": lambda studio, key: _file(studio.files.thumbnail(key)),
    "large": lambda studio, key: _file(studio.files.thumbnail(key, large=True)),
    "sketch": lambda studio, key: Response(studio.files.sketch(*key.split("/")), media_type="image/jpeg"),
    "example": lambda _, name: _file(bundled("assets") / "examples" / name),
    "diffusers": lambda studio, key: _download(*studio.files.adapter_file(key)),
    "kohya": lambda studio, key: _download(studio.files.adapter(key).to_bytes("kohya")),
    "content": lambda studio, key: _download(studio.files.adapter(key).only("content").to_bytes("kohya")),
    "style": lambda studio, key: _download(studio.files.adapter(key).only("style").to_bytes("kohya")),
    "sheet": lambda studio, key: _download(sheet_png(studio, studio.shelves.study(key))),
    "mask": lambda studio, key: Response(studio.files.mask(key), media_type="image/png"),
    "pack": lambda studio, desk: _stream(studio.files.handover(_workspace(studio, desk).project)),
}
# And those that come in any of the formats, as `picture.jpg`.
_PICTURES: dict[str, Callable[[Studio, str, str], Response]] = {
    "picture": lambda studio, key, suffix: _file(studio.files.converted(key, suffix), _DOWNLOAD),
    "zip": lambda studio, key, suffix: _stream(studio.files.zip([key], suffix)),
    "selection": lambda studio, desk, suffix: _stream(studio.files.zip(_workspace(studio, desk).selected, suffix)),
}


@dataclass(frozen=True)
class Links:
    host: Host
    secret: bytes = field(default_factory=secrets.token_bytes)

    def url(self, owner: str, key: str, shape: str = "whole", name: str = "", *, browser: bool = True) -> str:
        """Good for one to two hours. Where the caller is sure to send a cookie, it is good only with the owner's."""
        cookies = bool(self.host.sharing.users) or (browser and not self.host.sharing.on_space)
        claim = f"{owner}~{key.replace('/', '+')}~{shape}~{int(time.time()) // _HOUR + 2}~{int(cookies)}"
        return f"gradio_api/file=/{claim}~{self._sign(claim)}/{quote(name or key.rpartition('/')[2], safe='')}"

    @property
    def routes(self) -> list[Route]:
        return [Route(f"/gradio_api/file{mark}{{path:path}}", self._serve) for mark in "=/"]

    async def _serve(self, request: Request) -> Response:
        claim, _, signature = request.path_params["path"].rpartition("/")[0].rpartition("/")[2].rpartition("~")
        try:
            if hmac.compare_digest(signature.encode(), self._sign(claim).encode()):
                owner, key, shape, hour, cookies = claim.split("~")
                if time.time() < int(hour) * _HOUR and (cookies == "0" or owner == await self._asker(request)):
                    studio = self.host.studio(owner)
                    return self._kept(await run_in_threadpool(_respond, shape, studio, key.replace("+", "/")))
        except (InputError, OSError):
            pass
        return PlainTextResponse("This link has expired, is not yours, or leads to nothing.", 404)

    def _kept(self, response: Response) -> Response:
        """With accounts a browser keeps nothing, or its next user could still see it."""
        response.headers.setdefault("Cache-Control", "no-store" if self.host.sharing.users else "private, max-age=3600")
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    async def _asker(self, request: Request) -> str:
        return self.host.sharing.owner(await request.app.get_current_user(request), request.cookies.get(VISITOR_COOKIE))

    def _sign(self, claim: str) -> str:
        return hmac.new(self.secret, claim.encode(), "sha256").hexdigest()[:32]


def _respond(shape: str, studio: Studio, key: str) -> Response:
    kind, _, suffix = shape.partition(".")
    return _PICTURES[kind](studio, key, suffix) if suffix else _SHAPES[shape](studio, key)


def _workspace(studio: Studio, desk: str) -> Workspace:
    return Window(studio.desk(desk)).read()


def _stream(pieces: Iterator[bytes]) -> Response:
    return StreamingResponse(pieces, headers=_DOWNLOAD)


def _file(path: Path, headers: Mapping[str, str] | None = None) -> Response:
    response = FileResponse(path, headers=headers, stat_result=path.stat())
    response.chunk_size = _PIECE
    return response


def _download(*parts: bytes | memoryview) -> Response:
    """In pieces: whole, a large answer is copied again and again on its way out."""
    pieces = (memoryview(part)[start : start + _PIECE] for part in parts for start in range(0, len(part), _PIECE))
    return StreamingResponse(pieces, headers=_DOWNLOAD | {"Content-Length": str(sum(map(len, parts)))})
