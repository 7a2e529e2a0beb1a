"""One request from a browser: whose it is, what it sent, and what goes back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jinja2
from pydantic import ConfigDict

from blora_core.errors import InputError, one_line
from blora_core.studio import Card, State, Studio
from blora_core.values import wording
from blora_core.values.text import duration, file_name
from blora_core.values.value import Value, digest

from .site import Site
from .workspace import Window, Workspace

_Item = TypeVar("_Item")
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent.with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"duration": duration, "file_name": file_name}
_templates.globals["wording"] = wording


class Click(Value):
    """What was done, from the `data-` attributes of the element that it was done to."""

    model_config = ConfigDict(extra="ignore")

    view: str = ""
    do: str = ""
    id: str = ""  # Of what it acts on.
    answer: str = ""  # What was typed, if it asked a question.
    files: tuple[str, ...] = ()  # Where those are that were uploaded with it.

    @property
    def number(self) -> int:
        return int(self.id) if self.id.isdecimal() else 0


class Paging(NamedTuple):
    name: str
    page: int
    pages: int


@dataclass
class PageEvent:
    site: Site
    studio: Studio
    window: Window
    form: dict[str, Any]  # Every control, as it is on screen.
    click: Click
    username: str | None
    utc_offset: int  # The browser's, in minutes.
    changed: set[str] = field(default_factory=set)  # The controls that are set in answer.
    notice: str = ""
    failed: bool = False  # Whether the notice is of a problem.
    busy: bool = False  # Whether anything shown is still under way.

    @cached_property
    def workspace(self) -> Workspace:
        return self.window.read()

    def remember(self, **changes: object) -> None:
        self.workspace = self.window.edit(lambda workspace: workspace.but(**changes))

    def remember_in(self, name: str, entries: Mapping[Any, object]) -> None:
        """Change some entries of one of the workspace's tables, leaving those that another request is changing."""
        self.workspace = self.window.edit(lambda now: now.but(**{name: {**getattr(now, name), **entries}}))

    def fill(self, values: Mapping[str, Any]) -> None:
        """Set controls. Those that this model's page lacks are passed over."""
        self.changed |= values.keys() & self.form.keys()
        self.form |= {name: value for name, value in values.items() if name in self.form}

    @contextmanager
    def acting(self) -> Iterator[None]:
        """An action. Its problem becomes the notice, and the cards that the window lets go of are released."""
        before = self.workspace.card_ids
        try:
            yield
        except InputError as error:
            self.notice, self.failed = str(error), True
        except OSError as error:
            self.notice, self.failed = f"A file could not be saved: {error.strerror or one_line(error)}.", True
        with suppress(OSError, InputError):
            self.remember(controls=self.form)
            self.window.stay_open()
            self.studio.release(self.studio.cards.find_all(before - self.workspace.card_ids))

    def uploads(self) -> AbstractContextManager[list[Path]]:
        return self.site.taken(self.click.files)

    def states(self, keys: Sequence[str]) -> dict[str, State]:
        states = self.studio.states(keys)
        self.busy |= any(state.active for state in states.values())
        return states

    def usable_cards(self) -> Iterator[Card]:
        """The chosen version of each picture that fits the model. It is lazy, since most views show the first few."""
        return (cards[0] for cards in self.studio.cards.families() if cards[0].fits(self.site.spec))

    def paged(self, name: str, items: Sequence[_Item], size: int, narrowed: str) -> tuple[Sequence[_Item], Paging]:
        """A list starts at its first page again whenever it is narrowed in another way."""
        how, page = self.workspace.pages.get(name, ("", 0))
        pages = max(1, math.ceil(len(items) / size))
        page = min(page, pages - 1) if how == digest(narrowed) else 0
        return items[page * size : (page + 1) * size], Paging(f"{name} {digest(narrowed)}", page, pages)

    def turn_page(self) -> None:
        name, _, how = self.click.id.partition(" ")
        page = int(self.click.answer) if self.click.answer.isdecimal() else 1
        self.remember_in("pages", {name: (how, max(page - 1, 0))})

    def render(self, template: str, **context: object) -> str:
        url = partial(self.site.links.url, self.studio.owner)
        return _templates.get_template(f"{template}.html").render(
            url=url,
            when=self._when,
            price=self.studio.price,
            metered=self.studio.metered,
            spec=self.site.spec,
            **context,
        )

    def _when(self, seconds: float) -> str:
        """In the browser's time zone."""
        moment = datetime.fromtimestamp(seconds, UTC) + timedelta(minutes=self.utc_offset)
        return f"{moment.day} {moment:%b %Y, %H:%M}"
