"""What every tab is wired through. Each request brings every control, runs one action, and redraws the open tab."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import gradio as gr

from blora_core.errors import InputError
from blora_core.values.value import digest

from .event import Click, PageEvent
from .links import VISITOR_COOKIE
from .site import Site
from .workspace import Window

Action = Callable[[PageEvent], object]
Painter = Callable[[PageEvent], str]
Updates = dict[Any, Any]  # New values or properties, by component.
BUSY_SECONDS, IDLE_SECONDS, PRESENCE_SECONDS = 0.4, 3.0, 2.0
# Gradio's own checks would answer a number beyond its slider with an error. Ours name the cause.
_LISTENING = {"queue": False, "show_progress": "hidden", "api_visibility": "private", "preprocess": False}


class Wiring:
    def __init__(self, site: Site) -> None:
        self.site = site
        # The secret only has to stay the same across restarts; the token is what cannot be guessed.
        self._token = gr.BrowserState("", storage_key="blora-visitor", secret="blora-studio")
        self._window = gr.Textbox("", visible=False, elem_id="window")
        self._offset = gr.Number(0, visible=False)
        # Counts the answered clicks, the page's start being the first. Until then the controls hold defaults.
        self._turn = gr.Number(0, visible=False, elem_id="turn")
        # Gradio's own `selected` misses a return to the last it was set to.
        self._next_tab = gr.Textbox("", visible=False)
        self._timer = gr.Timer(BUSY_SECONDS, active=False)
        limit = site.host.upload_limit or "Infinity"
        self._header = gr.HTML(elem_id="header", padding=False, js_on_load=f"blora.connect(trigger, upload, {limit})")
        self._notice = gr.HTML(elem_id="notice", padding=False, js_on_load="blora.fade(element, watch)")
        self._tabs = gr.Tabs(elem_id="tabs")
        self._controls: dict[str, Any] = {}
        self._painters: dict[str, dict[gr.HTML, Painter]] = {}
        self._actions: dict[tuple[str, str], Action] = {("page", "open"): _open_tab}
        self._building = ""

    @contextmanager
    def page(self, name: str) -> Iterator[None]:
        """Build a tab."""
        self._building = name.lower()
        self._painters[self._building] = {}
        with self._tabs, gr.Tab(name, id=self._building) as tab:
            yield
        tab.select(None, js=f"() => blora.send({{view: 'page', do: 'open', id: '{self._building}'}})")

    def control(self, name: str, component: Any) -> None:
        """Have it in every event's `form`, and remembered."""
        component.elem_id = name
        self._controls[name] = component

    def on_select(self, name: str, view: str, verb: str) -> None:
        """Have a choice in a menu act as a click in a view."""
        self._controls[name].select(None, js=f"() => blora.send({{view: '{view}', do: '{verb}'}})")

    def defaults(self) -> dict[str, Any]:
        return {name: control.value for name, control in self._controls.items()}

    def view(self, name: str, paint: Painter, clicks: Mapping[str, Action] | None = None) -> None:
        """A stretch of our own HTML, in which a click on `data-do="x"` runs `clicks["x"]`."""
        view = gr.HTML(
            elem_id=name,
            elem_classes="view",
            padding=False,
            apply_default_css=False,
            html_template="",
            js_on_load="blora.show(element, props, watch)",
        )
        self._painters[self._building][view] = paint
        self._actions |= {
            (name, verb): action for verb, action in {"page": PageEvent.turn_page, **(clicks or {})}.items()
        }

    def connect(self, page: gr.Blocks) -> None:
        """Attach all listeners, now that every control and view exists."""
        identity = [self._token, self._window, self._offset]
        inputs = {*identity, self._turn, *self._controls.values()}
        views = [self._header, self._timer, *(view for own in self._painters.values() for view in own)]
        everything = [*views, self._notice, self._next_tab, self._turn, *self._controls.values()]

        def listen(attach: Any, name: str, action: Action, outputs: list[Any], mode: str) -> Any:
            def answer(values: Updates, request: gr.Request, data: gr.EventData) -> Updates:
                if not (values[self._turn] or name == "start"):
                    return {self._timer: gr.skip()}
                click = data._data if name in ("click", "aside") else {}
                turn = int(values[self._turn] or 0) + (self._turn in outputs)
                updates = self._answer(action, values, request, click, turn)
                return {component: update for component, update in updates.items() if component in outputs}

            return attach(fn=answer, inputs=inputs, outputs=outputs, api_name=name, trigger_mode=mode, **_LISTENING)

        identified = page.load(None, self._token, identity, js=f"(token) => blora.identify(token, '{VISITOR_COOKIE}')")
        listen(identified.then, "start", self._start, everything, "once").then(
            None, self._next_tab, js="blora.answered"
        )
        listen(self._header.click, "click", self._act, everything, "multiple").then(
            None, self._next_tab, js="blora.answered"
        )
        aside = [component for component in everything if component not in (self._next_tab, self._turn)]
        listen(self._header.submit, "aside", self._act, aside, "multiple")
        changes = [control.change for control in self._controls.values()]
        listen(lambda **options: gr.on(changes, **options), "change", _nothing, views, "always_last")
        listen(self._timer.tick, "tick", _nothing, views, "once")
        if self.site.host.metered:
            self._connect_presence()

    def _connect_presence(self) -> None:
        """Hugging Face's frame gives a visitor's token only to requests in Gradio's queue, so these go there."""

        def present(token: str, request: gr.Request) -> None:
            with suppress(InputError):
                self.site.host.hear_from(self.site.host.sharing.owner(request.username, token))

        options: dict[str, Any] = _LISTENING | {"queue": True, "concurrency_limit": None, "api_name": "present"}
        gr.Timer(PRESENCE_SECONDS).tick(present, self._token, **options)

    def _start(self, event: PageEvent) -> None:
        event.window.desk.open()
        event.workspace = event.window.read()
        event.fill(event.workspace.controls)

    def _act(self, event: PageEvent) -> None:
        self._actions.get((event.click.view, event.click.do), _nothing)(event)

    def _answer(self, action: Action, values: Updates, request: gr.Request, click: Any, turn: int) -> Updates:
        try:
            event = self._event(values, request, click)
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from None
        tab = event.workspace.tab
        with event.studio.holding() as event.studio, event.acting():
            action(event)
        updates = self._paint(event, tab, turn)
        updates |= {self._controls[name]: self._setting(name, event.form[name]) for name in event.changed}
        if event.notice:
            updates[self._notice] = event.render("notice", text=event.notice, failed=event.failed)
        moved = not values[self._turn] or (event.workspace.tab != tab and event.click.view != "page")
        return updates | {self._turn: turn, self._next_tab: event.workspace.tab if moved else ""}

    def _event(self, values: Updates, request: gr.Request, click: Any) -> PageEvent:
        studio = self.site.host.visit(request.username, values[self._token])
        window = Window(studio.desk(digest(str(values[self._window]))))
        sent = {name: values[control] for name, control in self._controls.items() if values[control] is not None}
        click, offset = Click.model_validate(click or {}), values[self._offset] or 0
        return PageEvent(self.site, studio, window, self.defaults() | sent, click, request.username, offset)

    def _setting(self, name: str, value: Any) -> Any:
        """A slider grows to show a value from beyond its end."""
        control = self._controls[name]
        if isinstance(control, gr.Slider) and value > control.maximum:
            return gr.update(value=value, maximum=value)
        return value

    def _paint(self, event: PageEvent, earlier_tab: str, turn: int) -> Updates:
        """A tab that an action has left is painted too, or its dialog would stay open over the next."""
        updates: Updates = {}
        workers, problem = [], ""
        try:
            workers = self.site.host.workers()
            for tab in {event.workspace.tab} | (set() if event.click.view == "page" else {earlier_tab}):
                updates |= {view: f"<!--{turn}-->{paint(event)}" for view, paint in self._painters.get(tab, {}).items()}
        except InputError as error:  # Such as a job database that is down.
            problem = str(error)
        context = {"sharing": self.site.host.sharing, "username": event.username}
        updates[self._header] = event.render("header", workers=workers, problem=problem, **context)
        pace = BUSY_SECONDS if event.busy or not any(worker.ready for worker in workers) else IDLE_SECONDS
        return updates | {self._timer: gr.update(value=pace, active=True)}


def _open_tab(event: PageEvent) -> None:
    event.remember(tab=event.click.id)


def _nothing(_: PageEvent) -> None:
    pass
