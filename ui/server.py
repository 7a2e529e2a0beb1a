"""Puts the tabs together and serves them."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from gradio import route_utils
from starlette.middleware import Middleware

from blora_core.errors import InputError
from blora_core.studio import Config, Host, Pool, Sharing
from blora_core.values.model_spec import ModelSpec

from .api import MOST_CALLERS, build_api
from .runtime.guard import HostGuard
from .runtime.links import Links
from .runtime.site import Site
from .runtime.theme import THEME
from .runtime.wiring import Wiring
from .tabs.compare import Compare
from .tabs.create import Create
from .tabs.gallery import build_gallery
from .tabs.lab import Lab
from .tabs.library import build_library

UNCLAIMED_SECONDS = 900
_STATIC = Path(__file__).with_name("static")


def build_page(site: Site) -> gr.Blocks:
    page = gr.Blocks(title="B-LoRA Studio", analytics_enabled=False, fill_width=True)
    with page:
        wiring = Wiring(site)
        Create(wiring)
        build_gallery(wiring)
        Compare(wiring)
        build_library(wiring)
        Lab(wiring)
        wiring.connect(page)
        build_api(site)
    return page


@contextmanager
def running(
    config: Config, spec: ModelSpec, sharing: Sharing, pool: Pool, host: str, port: int, *, browser: bool
) -> Iterator[Callable[[], None]]:
    """Serve the page for the length of the block. Yields the tidying to do now and then."""
    studios = Host.start(config, spec, sharing, pool)
    site = Site(studios, Links(studios))
    setattr(route_utils, "GradioUploadFile", PrivateUpload)  # noqa: B010
    guards = [Middleware(HostGuard, names=[host, *sharing.hosts])] if sharing.mode == "local" else []
    page = build_page(site)
    # Only the API uses Gradio's queue, whose loops would otherwise wake a thousand times a second.
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.05, 1
    try:
        page.launch(
            server_name=host,
            server_port=port,
            auth=list(sharing.users.items()) or None,
            max_file_size=studios.upload_limit,
            app_kwargs={"routes": site.links.routes, "middleware": guards},
            theme=THEME,
            css_paths=sorted(_STATIC.glob("*.css")),
            head="".join(f"<script>{path.read_text(encoding='utf-8')}</script>" for path in _STATIC.glob("*.js")),
            footer_links=["api"],
            inbrowser=browser,
            max_threads=MOST_CALLERS,  # It also caps the queue's open calls, however idle they are.
            state_session_capacity=8,  # Each is a copy of the page's layout, and holds nothing of ours.
            prevent_thread_lock=True,
            quiet=True,
            share=False,
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
        )
    except OSError:
        raise InputError(
            f"The page cannot listen on {host}:{port}. If that port is in use, give another with --port."
        ) from None
    print(f"B-LoRA Studio is at {page.local_url} ({sharing.mode} mode, library in {config.home})", flush=True)

    def tidy() -> None:
        studios.tidy()
        _remove_unclaimed(config.uploads)

    try:
        yield tidy
    finally:
        page.close(verbose=False)


class PrivateUpload(route_utils.GradioUploadFile):
    """Gradio files an upload under its hash, so two people with one picture would share, and delete, one path."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.sha.update(secrets.token_bytes())


def _remove_unclaimed(uploads: Path) -> None:
    for entry in uploads.glob("*"):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > UNCLAIMED_SECONDS:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
