"""One request from a browser: whose it is, what it sent, and what goes back."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import gradio as gr
import jinja2

from blora_core.errors import InputError
from blora_core.jobs.progress import State, duration
from blora_core.jobs.queue import Jobs
from blora_core.store.card import Card
from blora_core.store.config import Config
from blora_core.store.sharing import Sharing
from blora_core.studio import Studio
from blora_core.values.model_spec import ModelSpec

from .links import Links
from .workspace import Workspace, edit_workspace, read_workspace

Updates = dict[Any, Any]  # New values or properties, by component.
_Item = TypeVar("_Item")
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent.with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "duration": duration,
    "file_name": lambda name: re.sub(r"[^\w-]+", "-", name).strip("-") or "blora",
}


@dataclass(frozen=True)
class Site:
    """What all visits share."""

    config: Config
    spec: ModelSpec
    sharing: Sharing
    jobs: Jobs
    links: Links

    def studio(self, request: gr.Request, token: object) -> Studio:
        owner = self.sharing.owner(request.username, token)
        studio = Studio(self.config, self.spec, self.jobs, owner, self.sharing.limits)
        self.sharing.note_visit(studio.library)
        return studio

    @contextmanager
    def taken(self, uploaded: str | list[str] | None) -> Iterator[list[Path]]:
        """Uploaded files, which leave Gradio's cache once they have been copied or refused."""
        paths = [Path(name).resolve() for name in ([uploaded] if isinstance(uploaded, str) else uploaded or ())]
        if not all(path.is_relative_to(self.config.uploads.resolve()) for path in paths):
            raise InputError("That file was not uploaded.")
        try:
            yield paths
        finally:
            for path in paths:
                path.unlink(missing_ok=True)


class Paging(NamedTuple):
    page: int
    pages: int


@dataclass
class PageEvent:
    site: Site
    studio: Studio
    values: Updates
    tab: str
    verb: str = ""  # The `data-do` of the element that was clicked,
    clicked: str = ""  # its `data-id`,
    answer: str = ""  # and what was typed, if it asked a question.
    notice: str = ""
    busy: bool = False  # Whether anything shown is still under way.
    updates: Updates = field(default_factory=dict)

    @cached_property
    def workspace(self) -> Workspace:
        return read_workspace(self.studio)

    @cached_property
    def cards(self) -> Sequence[Card]:
        """The library's listed cards, newest first. For painting only: an action may change them."""
        return self.studio.library.listed_cards()

    def usable_cards(self) -> Iterator[Card]:
        """Those that fit the model. It is lazy, since most views show only the first few."""
        return (card for card in self.cards if card.fits(self.site.spec))

    def remember(self, **changes: object) -> None:
        self.workspace = edit_workspace(self.studio, lambda workspace: workspace.but(**changes))

    def remember_in(self, name: str, entries: dict[Any, object]) -> None:
        """Change some entries of one of the workspace's tables, leaving those that another request is changing."""
        self.workspace = edit_workspace(
            self.studio, lambda workspace: workspace.but(**{name: getattr(workspace, name) | entries})
        )

    def states(self, keys: Sequence[str]) -> dict[str, State]:
        states = self.studio.states(keys)
        self.busy |= any(state.active for state in states.values())
        return states

    def render(self, template: str, **context: object) -> str:
        url = partial(self.site.links.url, self.studio.owner)
        return _templates.get_template(f"{template}.html").render(url=url, spec=self.site.spec, **context)

    @property
    def number(self) -> int:
        """The clicked element's id, for those that are numbered."""
        return int(self.clicked) if self.clicked.isdecimal() else 0

    @contextmanager
    def uploads(self, field: gr.File) -> Iterator[list[Path]]:
        """The files in an upload field, which is emptied."""
        self.updates[field] = None
        with self.site.taken(self.values[field]) as paths:
            yield paths


def paged(items: Sequence[_Item], page: int, size: int) -> tuple[Sequence[_Item], Paging]:
    pages = max(1, math.ceil(len(items) / size))
    page = min(page, pages - 1)
    return items[page * size : (page + 1) * size], Paging(page, pages)


def matching(cards: Iterable[Card], search: str) -> Iterable[Card]:
    for word in search.casefold().split():
        cards = filter(partial(_mentions, word), cards)
    return cards


def _mentions(word: str, card: Card) -> bool:
    return word in f"{card.name} {card.origin.trigger}".casefold()
