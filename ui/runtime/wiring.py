"""What every tab is wired through: an event runs an action for its visitor, and then redraws the open tab."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import gradio as gr

from blora_core.errors import InputError, one_line
from blora_core.jobs.database import DatabaseDownError

from .event import PageEvent, Site, Updates
from .links import VISITOR_COOKIE

Action = Callable[[PageEvent], None]
Controls = Sequence[Any] | Callable[[], Sequence[Any]]  # A function, for those that are laid out later.
BUSY_SECONDS, IDLE_SECONDS = 0.4, 3.0
_IDENTIFY = f"(token) => blora.identify(token, '{VISITOR_COOKIE}')"


class Wire(NamedTuple):
    triggers: Sequence[Any]
    action: Action
    inputs: Controls
    outputs: Controls
    mode: Any


class Wiring:
    def __init__(self, site: Site) -> None:
        self.site = site
        # The secret only has to stay the same across restarts; the token is what cannot be guessed.
        self.token = gr.BrowserState("", storage_key="blora-visitor", secret="blora-studio")
        self.tab = gr.Textbox("", visible=False, elem_id="tab")  # The open tab; empty until the page is restored.
        self.timer = gr.Timer(BUSY_SECONDS, active=False)
        self.header = gr.HTML(elem_id="header", padding=False)
        self.notice = gr.HTML(elem_id="notice", padding=False, js_on_load="blora.fade(element, watch)")
        self.tabs = gr.Tabs(elem_id="tabs")
        self._views: list[Any] = [self.header, self.timer]
        self._reads: list[Any] = [self.token, self.tab]
        self._painters: dict[str, list[Action]] = {}
        self._wires: list[Wire] = []
        self._building = ""

    @contextmanager
    def page(self, name: str) -> Iterator[None]:
        """Build a tab."""
        self._building = name.lower()
        with self.tabs, gr.Tab(name, id=self._building) as tab:
            yield
        self.on([tab.select], partial(_open, self._building))

    def paints(self, painter: Action, *views: Any, reads: Sequence[Any] = ()) -> None:
        """Have `painter` keep these components of the tab being built up to date, from the controls it reads."""
        self._painters.setdefault(self._building, []).append(painter)
        self._views += views
        self._reads += reads

    def repaint_on(self, controls: Sequence[Any]) -> None:
        self.on([control.change for control in controls], _nothing, mode="always_last")

    def view(self, name: str, clicks: Mapping[str, Action], inputs: Controls = (), outputs: Controls = ()) -> gr.HTML:
        """A stretch of our own HTML, in which a click on `data-do="x"` runs `clicks["x"]`."""
        view = gr.HTML(elem_id=name, padding=False, apply_default_css=False, js_on_load="blora.relay(element, trigger)")
        self.on([view.click], lambda event: clicks.get(event.verb, _nothing)(event), inputs, outputs, mode="multiple")
        return view

    def on(
        self,
        triggers: Sequence[Any],
        action: Action,
        inputs: Controls = (),
        outputs: Controls = (),
        mode: str = "once",
    ) -> None:
        self._wires.append(Wire(triggers, action, inputs, outputs, mode))

    def connect(self, page: gr.Blocks, restore: Action, controls: Controls) -> None:
        """Attach all listeners, now that every view exists."""

        def start(event: PageEvent) -> None:
            restore(event)
            event.tab = event.tab or "create"
            event.updates[self.timer] = {"active": True}

        identified = page.load(None, self.token, self.token, js=_IDENTIFY)
        self.on([identified.then], start, outputs=controls)
        for number, wire in enumerate(self._wires):
            outputs = [*_now(wire.outputs), self.notice, self.tab, self.tabs]
            self._listen(f"action_{number}", wire._replace(outputs=outputs))
        self._listen("tick", Wire([self.timer.tick], _nothing, (), (), "once"))

    def _listen(self, name: str, wire: Wire) -> None:
        outputs = list(dict.fromkeys([*self._views, *_now(wire.outputs)]))

        def answer(values: Updates, request: gr.Request, data: gr.EventData) -> Updates:
            updates = self._answer(wire.action, values, request, data._data)
            return {component: update for component, update in updates.items() if component in outputs}

        inputs = {*self._reads, *_now(wire.inputs)}
        options = {"queue": False, "show_progress": "hidden", "api_visibility": "private", "trigger_mode": wire.mode}
        if len(wire.triggers) == 1:  # `gr.on` does not take a `then`.
            wire.triggers[0](answer, inputs, outputs, api_name=name, **options)
        else:
            gr.on(wire.triggers, answer, inputs, outputs, api_name=name, **options)

    def _answer(self, action: Action, values: Updates, request: gr.Request, click: Any) -> Updates:
        try:
            studio = self.site.studio(request, values[self.token])
        except InputError as error:
            if not values[self.tab]:  # Controls report a change as they appear, before the visitor has a token.
                return {self.timer: gr.skip()}
            raise gr.Error(str(error), print_exception=False) from None
        click = click if isinstance(click, dict) else {}
        verb, clicked, answer = (str(click.get(part) or "") for part in ("do", "id", "answer"))
        event = PageEvent(self.site, studio, values, values[self.tab], verb, clicked, answer)
        failed = False
        try:
            with studio.all_or_nothing():
                action(event)
        except InputError as error:
            event.notice, failed = str(error), True
        except OSError as error:
            event.notice, failed = f"A file could not be saved: {error.strerror or one_line(error)}.", True
        self._paint(event)
        if event.notice:
            event.updates[self.notice] = event.render("notice", text=event.notice, failed=failed)
        if event.tab != values[self.tab]:
            event.updates |= {self.tab: event.tab, self.tabs: gr.Tabs(selected=event.tab)}
        return event.updates

    def _paint(self, event: PageEvent) -> None:
        workers, problem = [], ""
        try:
            workers = self.site.jobs.workers()
            for painter in self._painters.get(event.tab, ()):
                painter(event)
        except DatabaseDownError as error:
            problem = str(error)
        event.updates[self.header] = event.render("header", workers=workers, problem=problem, sharing=self.site.sharing)
        pace = BUSY_SECONDS if event.busy or not any(worker.ready for worker in workers) else IDLE_SECONDS
        event.updates[self.timer] = gr.update(value=pace, **event.updates.get(self.timer, {}))


def _now(controls: Controls) -> Sequence[Any]:
    return controls() if callable(controls) else controls


def _open(tab: str, event: PageEvent) -> None:
    event.tab = tab


def _nothing(_: PageEvent) -> None:
    pass
