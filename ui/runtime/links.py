"""The only way that files leave the server: signed links that expire, checked against who is asking.

Gradio's own file route serves its cache to anyone with a path, so these routes stand in its place.
"""

import hmac
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from blora_core.errors import InputError
from blora_core.installation import bundled
from blora_core.store.archive import pictures_zip
from blora_core.store.config import Config
from blora_core.store.gallery import Gallery
from blora_core.store.library import LARGE, Library
from blora_core.store.marks import marked
from blora_core.store.packing import packed
from blora_core.store.painting import sketch_jpeg
from blora_core.store.sharing import Sharing
from blora_core.store.study import open_study
from blora_core.studies.sheet import sheet_png
from blora_core.values.adapter import Adapter, read_adapter, with_name
from blora_core.values.mask import read_mask
from blora_core.values.picture import delivered, encoded

from .workspace import Window

VISITOR_COOKIE = "blora-visitor"
_HOUR, _PIECE = 3600, 2**20
_DOWNLOAD = {"Cache-Control": "no-store", "Content-Type": "application/octet-stream"}
# What a link can give of a key.
_SHAPES: dict[str, Callable[[Library, str], Response]] = {
    "whole": lambda library, key: _file(library.path(key)),
    "thumbnail": lambda library, key: _file(library.thumbnail(key)),
    "large": lambda library, key: _file(library.thumbnail(key, LARGE)),
    "sketch": lambda library, key: Response(sketch_jpeg(library, *key.split("/")), media_type="image/jpeg"),
    "example": lambda _, name: _file(bundled("assets") / "examples" / name),
    "diffusers": lambda library, key: _download(*with_name(library.path(key).read_bytes(), _name(library, key))),
    "kohya": lambda library, key: _download(_named(library, key).to_bytes("kohya")),
    "content": lambda library, key: _download(_named(library, key).only("content").to_bytes("kohya")),
    "style": lambda library, key: _download(_named(library, key).only("style").to_bytes("kohya")),
    "sheet": lambda library, key: _download(sheet_png(library, open_study(library, key))),
    "mask": lambda library, key: Response(encoded(read_mask(library.path(key), LARGE), "PNG"), media_type="image/png"),
    "pack": lambda library, window: _stream(packed(library, _on_the_shelf(library, window))),
}


# And those that come in any of the formats, as `picture.jpg`.
_PICTURES: dict[str, Callable[[Library, str, str], Response]] = {
    "picture": lambda library, key, suffix: _download(delivered(library.path(key).read_bytes(), suffix)),
    "zip": lambda library, key, suffix: _stream(pictures_zip(library, Gallery(library).pictures(key), suffix)),
    "selection": lambda library, window, suffix: _stream(pictures_zip(library, _selected(library, window), suffix)),
}


@dataclass(frozen=True)
class Links:
    config: Config
    sharing: Sharing
    secret: bytes = field(default_factory=secrets.token_bytes)

    def url(self, owner: str, key: str, shape: str = "whole", name: str = "", *, browser: bool = True) -> str:
        """Good for one to two hours. Where the caller is sure to send a cookie, it is good only with the owner's."""
        cookies = bool(self.sharing.users) or (browser and not self.sharing.on_space)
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
                    library = Library(self.config, owner)
                    return self._kept(await run_in_threadpool(_respond, shape, library, key.replace("+", "/")))
        except (InputError, OSError):
            pass
        return PlainTextResponse("This link has expired, is not yours, or leads to nothing.", 404)

    def _kept(self, response: Response) -> Response:
        """With accounts a browser keeps nothing, or its next user could still see it."""
        response.headers.setdefault("Cache-Control", "no-store" if self.sharing.users else "private, max-age=3600")
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    async def _asker(self, request: Request) -> str:
        return self.sharing.owner(await request.app.get_current_user(request), request.cookies.get(VISITOR_COOKIE))

    def _sign(self, claim: str) -> str:
        return hmac.new(self.secret, claim.encode(), "sha256").hexdigest()[:32]


def _respond(shape: str, library: Library, key: str) -> Response:
    kind, _, suffix = shape.partition(".")
    return _PICTURES[kind](library, key, suffix) if suffix else _SHAPES[shape](library, key)


def _name(library: Library, adapter_key: str) -> str:
    return library.card(library.path(adapter_key).stem).label


def _named(library: Library, key: str) -> Adapter:
    return replace(read_adapter(library.path(key)), name=_name(library, key))


def _selected(library: Library, window: str) -> list[str]:
    return Gallery(library).pictures(*Window(library, window).read().selected)


def _on_the_shelf(library: Library, window: str) -> list[str]:
    return marked(library, Window(library, window).read().project)


def _stream(pieces: Iterator[bytes]) -> Response:
    return StreamingResponse(pieces, headers=_DOWNLOAD)


def _file(path: Path) -> Response:
    response = FileResponse(path, stat_result=path.stat())
    response.chunk_size = _PIECE
    return response


def _download(*parts: bytes | memoryview) -> Response:
    """In pieces: whole, a large answer is copied again and again on its way out."""
    pieces = (memoryview(part)[start : start + _PIECE] for part in parts for start in range(0, len(part), _PIECE))
    return StreamingResponse(pieces, headers=_DOWNLOAD | {"Content-Length": str(sum(map(len, parts)))})
