"""The two endpoints for `gradio_client`."""

import asyncio
import html
import inspect
import mimetypes
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import gradio as gr
from starlette.concurrency import run_in_threadpool

from blora_core.errors import InputError
from blora_core.scripting.filling import Filler
from blora_core.scripting.options import ALL_OPTIONS, Options
from blora_core.scripting.session import equipped
from blora_core.studio import Output, Studio
from blora_core.values.delivery import FORMATS

from .runtime.site import Site

MOST_CALLERS = 208
_FILES = ("content", "style", "source", "mask", "recipe")
_FIRST = ("content", "style", "prompt", "alpha", "seed", "token")  # Callers may give these by position.
KEYWORDS = (*_FIRST, *(name for name in ALL_OPTIONS if name not in _FIRST), "format")


def build_api(site: Site) -> None:
    def studio_of(request: gr.Request, token: str) -> Studio:
        return site.host.visit(request.username, token or f"session of {request.session_hash or secrets.token_hex()}")

    async def stylize(request: gr.Request, *values: Any) -> dict[str, Any]:
        """Draw the content picture in the style picture's style. Each is learned once, and then cached."""
        given = dict(zip(KEYWORDS, values, strict=True))
        token, suffix = given.pop("token"), given.pop("format") or "png"
        with _explained(), ExitStack() as uploads:
            for name in filter(given.get, _FILES):
                paths = uploads.enter_context(site.taken(_uploaded(given[name])))
                if paths[1:] and name != "style":
                    raise InputError(f"Give one file as the {name}.")
                given[name] = paths if name == "style" else paths[0]
            if suffix not in list(FORMATS):
                raise InputError(f"The format must be one of {', '.join(FORMATS)}.")
            studio = await run_in_threadpool(studio_of, request, token)
            output, advice = await run_in_threadpool(_start, studio, Options.of(given))
        for sentence in advice:
            gr.Warning(html.escape(sentence, quote=False))
        with _explained():
            await _finished(site, studio, output)
        # Handed over as a signed link, so that it never enters Gradio's cache.
        name = f"stylized.{suffix}"
        link = f"{request.base_url}{site.links.url(studio.owner, output.key, f'picture.{suffix}', name, browser=False)}"
        return gr.FileData(path=link, url=link, orig_name=name, mime_type=mimetypes.guess_type(name)[0]).model_dump()

    # Clients take the keywords and their defaults from the signature.
    keywords = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in KEYWORDS]
    vars(stylize)["__signature__"] = inspect.Signature([inspect.signature(stylize).parameters["request"], *keywords])

    def library(request: gr.Request, token: str = "") -> list[dict[str, Any]]:
        """The caller's finished adapters, newest first."""
        with _explained():
            cards = studio_of(request, token).cards.learned()
        return [
            {
                "id": card.id,
                "name": card.name,
                "trigger": card.origin.trigger,
                "blocks": card.blocks,
                "model": card.origin.model and card.origin.model.name,
            }
            for card in cards
        ]

    with gr.Row(visible=False):
        # JSON, since many options take one value or several, and any may be left out.
        inputs, call = {name: gr.JSON(label=name) for name in KEYWORDS}, gr.Button()
        token = gr.Textbox("", label="token")
        call.click(
            stylize,
            list(inputs.values()),
            gr.File(label="result"),
            postprocess=False,
            api_name="stylize",
            concurrency_limit=MOST_CALLERS - 8,
        )
        call.click(library, token, gr.JSON(label="adapters"), api_name="library", concurrency_limit=8)


def _uploaded(given: Any) -> list[str]:
    files = given if isinstance(given, list) else [given]
    if not all(isinstance(file, dict) and file.get("meta") and isinstance(file.get("path"), str) for file in files):
        raise InputError("Give each file as gradio_client.handle_file(path).")
    return [file["path"] for file in files]


def _start(studio: Studio, options: Options) -> tuple[Output, list[str]]:
    """The result that is on its way, and what there is to say of it."""
    if options.controlnet and studio.limits:
        raise InputError("A shared server uses only its model's own ControlNet.")
    with equipped(studio, options).holding() as studio:
        filler = Filler(studio, options)
        outputs = studio.create(filler.request())
        return outputs[0], [*filler.notes, *studio.advice(outputs)]


async def _finished(site: Site, studio: Studio, output: Output) -> None:
    """A caller who has waited long is looked after less often."""
    started = time.monotonic()
    while await run_in_threadpool(studio.unfinished, [output.key]):
        site.host.hear_from(studio.owner)
        await asyncio.sleep(min(0.05 + (time.monotonic() - started) / 20, 1))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)
        raise gr.Error(html.escape(cause or "", quote=False), print_exception=False) from None
