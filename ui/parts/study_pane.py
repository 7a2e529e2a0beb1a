"""A study as it fills in, in the Compare or the Lab tab."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from blora_core.errors import InputError
from blora_core.store.card import adapter_key
from blora_core.studies import blind, report
from blora_core.studies.study import Study, open_study, recent_studies
from blora_core.values.recipe import Recipe

from ..runtime.event import Visit
from ..runtime.wiring import Action, Frame

EARLIER = 6


def start_study(visit: Visit, study: Study) -> None:
    study.start(visit.studio)
    visit.remember_in("studies", {visit.tab: study.key})


class Launcher:
    """A button that says what a study would take, or what it still lacks, and starts it."""

    def __init__(
        self, frame: Frame, name: str, label: str, build: Callable[[Visit], Study], controls: Sequence[Any]
    ) -> None:
        self.label, self.build = label, build
        self.view = frame.view(name, {"start": lambda visit: start_study(visit, build(visit))})
        frame.paints(self._paint, self.view, reads=controls)

    def _paint(self, visit: Visit) -> None:
        try:
            ready, text = True, self.build(visit).forecast(visit.studio)
        except InputError as error:
            ready, text = False, str(error)
        visit.updates[self.view] = visit.render("launcher", label=self.label, ready=ready, text=text)


class Board:
    def __init__(
        self, frame: Frame, name: str, restore: Callable[[Visit, Recipe], None], controls: Sequence[Any]
    ) -> None:
        self.restore = restore
        clicks: dict[str, Action] = {
            "cell": self._open_cell,
            "stop": lambda visit: _study(visit).stop(visit.studio),
            "retry": lambda visit: _study(visit).start(visit.studio),
            "delete": lambda visit: _study(visit).delete(visit.studio),
            "earlier": lambda visit: visit.remember_in("studies", {visit.tab: visit.clicked}),
            "left": lambda visit: blind.pick(visit.studio.library, _study(visit), visit.number, 0),
            "right": lambda visit: blind.pick(visit.studio.library, _study(visit), visit.number, 1),
        }
        self.view = frame.view(f"{name}-board", clicks, outputs=controls)
        frame.paints(self._paint, self.view)

    def _paint(self, visit: Visit) -> None:
        library, study, body = visit.studio.library, None, ""
        with suppress(InputError):
            study = _study(visit)
        if study:
            body = self._render(visit, study)
        earlier = [other for other in recent_studies(library, EARLIER) if not study or other.key != study.key]
        visit.updates[self.view] = visit.render("board", body=body, earlier=earlier)

    def _render(self, visit: Visit, study: Study) -> str:
        studio, shots = visit.studio, study.shots
        names = {adapter_key(part.adapter): part.name for shot in shots for part in shot.recipe.ingredients}
        score_keys = [shot.score_key(studio.config.scorer) for shot in shots] if study.scored else []
        states = visit.states([*(shot.key for shot in shots), *names, *score_keys])
        context = {
            "study": study,
            "states": states,
            "done": sum(states[shot.key].kind == "ready" for shot in shots),
            "active": any(states[key].active for key in (*(shot.key for shot in shots), *score_keys)),
            "learning": next(((names[key], states[key]) for key in names if states[key].kind == "running"), None),
            "problem": next((state.problem for key in (*names, *states) if (state := states[key]).problem), ""),
        }
        if not study.swapped:
            return visit.render("study", sweep=report.sweep(studio, study) if study.scored else {}, **context)
        picks = blind.picks(studio.library, study)
        row = next((row for row in range(len(study.rows)) if row not in picks.columns), None)
        parts = study.shots[2 * row].recipe.ingredients if row is not None else ()
        return visit.render(
            "blind",
            row=row,
            references=list(filter(None, (studio.library.find_card(part.adapter) for part in parts))),
            wins=picks.wins,
            interval=blind.wilson_interval(picks.wins[0], len(picks.columns)) if picks.columns else None,
            **context,
        )

    def _open_cell(self, visit: Visit) -> None:
        self.restore(visit, visit.studio.library.recipe(visit.clicked))
        visit.remember(viewing=visit.clicked, sketching=False)


def _study(visit: Visit) -> Study:
    return open_study(visit.studio.library, visit.desk.studies.get(visit.tab, ""))
