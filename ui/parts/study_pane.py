"""A study as it fills in, in the Compare or the Lab tab."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from blora_core.errors import InputError
from blora_core.store.card import adapter_key
from blora_core.store.study import Study, open_study, recent_studies
from blora_core.studies import blind, report
from blora_core.values.recipe import Recipe

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Controls, Wiring

EARLIER = 6


def start_study(event: PageEvent, study: Study) -> None:
    event.studio.start(study)
    event.remember_in("studies", {event.tab: study.key})


class Launcher:
    """A button that says what a study would take, or what it still lacks, and starts it."""

    def __init__(
        self, wiring: Wiring, name: str, label: str, build: Callable[[PageEvent], Study], controls: Sequence[Any]
    ) -> None:
        self.label, self.build = label, build
        self.view = wiring.view(name, {"start": lambda event: start_study(event, build(event))})
        wiring.paints(self._paint, self.view, reads=controls)

    def _paint(self, event: PageEvent) -> None:
        try:
            ready, text = True, event.studio.plan.forecast(self.build(event))
        except InputError as error:
            ready, text = False, str(error)
        event.updates[self.view] = event.render("launcher", label=self.label, ready=ready, text=text)


class StudyPane:
    def __init__(
        self, wiring: Wiring, name: str, restore: Callable[[PageEvent, Recipe], None], controls: Controls
    ) -> None:
        self.restore = restore
        clicks: dict[str, Action] = {
            "cell": self._open_cell,
            "stop": lambda event: event.studio.withdraw(_study(event).key),
            "retry": lambda event: event.studio.start(_study(event)),
            "delete": lambda event: event.studio.delete_study(_study(event)),
            "earlier": lambda event: event.remember_in("studies", {event.tab: event.clicked}),
            "left": lambda event: blind.pick(event.studio.library, _study(event), event.number, 0),
            "right": lambda event: blind.pick(event.studio.library, _study(event), event.number, 1),
        }
        self.view = wiring.view(f"{name}-board", clicks, outputs=controls)
        wiring.paints(self._paint, self.view)

    def _paint(self, event: PageEvent) -> None:
        library, study, body = event.studio.library, None, ""
        with suppress(InputError):
            study = _study(event)
        if study:
            body = self._render(event, study)
        earlier = [other for other in recent_studies(library, EARLIER) if not study or other.key != study.key]
        event.updates[self.view] = event.render("study_pane", body=body, earlier=earlier)

    def _render(self, event: PageEvent, study: Study) -> str:
        studio, outputs = event.studio, study.outputs
        names = {adapter_key(part.adapter): part.name for output in outputs for part in output.recipe.ingredients}
        score_keys = [output.score_key(studio.config.scorer) for output in outputs] if study.scored else []
        states = event.states([*(output.key for output in outputs), *names, *score_keys])
        context = {
            "study": study,
            "states": states,
            "done": sum(states[output.key].kind == "ready" for output in outputs),
            "active": (studio.owner, study.key) in studio.jobs.requests(studio.owner),
            "learning": next(((names[key], states[key]) for key in names if states[key].kind == "running"), None),
            "problem": next((state.problem for key in (*names, *states) if (state := states[key]).problem), ""),
        }
        if not study.swapped:
            return event.render("study", sweep=report.sweep(studio, study) if study.scored else {}, **context)
        picks = blind.picks(studio.library, study)
        row = next((row for row in range(len(study.rows)) if row not in picks.columns), None)
        parts = study.outputs[2 * row].recipe.ingredients if row is not None else ()
        return event.render(
            "blind",
            row=row,
            references=studio.library.find_cards(part.adapter for part in parts),
            wins=picks.wins,
            interval=blind.wilson_interval(picks.wins[0], len(picks.columns)) if picks.columns else None,
            **context,
        )

    def _open_cell(self, event: PageEvent) -> None:
        self.restore(event, event.studio.library.recipe(event.clicked))
        event.remember(viewing=event.clicked, sketching=False)


def _study(event: PageEvent) -> Study:
    return open_study(event.studio.library, event.workspace.studies.get(event.tab, ""))
