"""The two endpoints for `gradio_client`."""

import asyncio
import html
import inspect
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.concurrency import run_in_threadpool

from blora_core.errors import InputError
from blora_core.store.output import Output
from blora_core.studio import Studio
from blora_core.values.recipe import SETTINGS

from .parts.form import control_for
from .runtime.site import Site

MOST_CALLERS = 208
_MORE = {name: setting for name, setting in SETTINGS.items() if name != "seed"}


def build_api(site: Site) -> None:
    def studio_of(request: gr.Request, token: str) -> Studio:
        return site.studio(request, token or f"session of {request.session_hash or secrets.token_hex()}")

    async def stylize(
        request: gr.Request,
        content: str | None = None,
        style: str | None = None,
        prompt: str = "",
        alpha: float = 1.0,
        seed: int = 0,
        token: str = "",
        *more: Any,
    ) -> dict[str, Any]:
        """Draw the content picture in the style picture's style. Each is learned once, and then cached."""
        with _explained(), site.taken([path for path in (content, style) if path]):
            studio = await run_in_threadpool(studio_of, request, token)
            choices = {"prompt": prompt, "seed": seed} | dict(zip(_MORE, more, strict=True))
            output = await run_in_threadpool(_start, studio, content, style, alpha, choices)
        with _explained():
            await _finished(studio, output)
        # Handed over as a signed link, so that it never enters Gradio's cache.
        link = f"{request.base_url}{site.links.url(studio.owner, output.key, name='stylized.png', browser=False)}"
        return gr.FileData(path=link, url=link, orig_name="stylized.png", mime_type="image/png").model_dump()

    # Clients take the keywords and their defaults from the signature.
    *named, _ = inspect.signature(stylize).parameters.values()
    named += [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in _MORE]
    vars(stylize)["__signature__"] = inspect.Signature(named)

    def library(request: gr.Request, token: str = "") -> list[dict[str, Any]]:
        """The caller's finished adapters, newest first."""
        with _explained():
            own = studio_of(request, token).library
        cards = [card for card in own.listed_cards() if own.has(card.key)]
        return [
            {
                "id": c.id,
                "name": c.name,
                "trigger": c.origin.trigger,
                "blocks": c.blocks,
                "model": c.origin.model and c.origin.model.name,
            }
            for c in cards
        ]

    with gr.Row(visible=False):
        token, call = gr.Textbox("", label="token"), gr.Button()
        inputs = [gr.File(label="content"), gr.File(label="style"), gr.Textbox("", label="prompt")]
        inputs += [gr.Number(1.0, label="alpha"), gr.Number(0, label="seed", precision=0), token]
        inputs += [control_for(setting, None, name) for name, setting in _MORE.items()]
        call.click(
            stylize,
            inputs,
            gr.File(label="result"),
            postprocess=False,
            api_name="stylize",
            concurrency_limit=MOST_CALLERS - 8,
        )
        call.click(library, token, gr.JSON(label="adapters"), api_name="library", concurrency_limit=8)


def _start(studio: Studio, content: str | None, style: str | None, alpha: float, choices: dict[str, Any]) -> Output:
    with studio.all_or_nothing():
        subject, look = (studio.intake.files([Path(path)]) if path else None for path in (content, style))
        styles = [look.as_style(1.0 if alpha is None else alpha)] if look else []
        return studio.create(studio.recipes.new(subject.as_content() if subject else None, styles, **choices))[0]


async def _finished(studio: Studio, output: Output) -> None:
    """A caller who has waited long is looked after less often."""
    started = time.monotonic()
    while await run_in_threadpool(studio.unfinished, [output.key]):
        await asyncio.sleep(min(0.05 + (time.monotonic() - started) / 20, 1))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)
        raise gr.Error(html.escape(cause or "", quote=False), print_exception=False) from None
