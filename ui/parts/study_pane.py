"""A study as it fills in, in the Compare or the Lab tab."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from blora_core.errors import InputError
from blora_core.studies import batch, blind, report
from blora_core.studio import Study, adapter_key

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from .restoring import open_in_create


def show_study(event: PageEvent, tab: str, study: Study) -> None:
    event.remember_in("studies", {tab: study.key})
    event.remember(tab=tab)


def start_study(event: PageEvent, tab: str, study: Study) -> None:
    event.studio.start(study)
    show_study(event, tab, study)


def build_launcher(wiring: Wiring, name: str, label: str, build: Callable[[PageEvent], Study]) -> None:
    """A button that says what a study would take, or what it still lacks, and starts it."""

    def paint(event: PageEvent) -> str:
        try:
            study = build(event)
            text, advice = f"{event.studio.forecast(study)} {study.note}", event.studio.advice(study.outputs)
            return event.render("launcher", label=label, ready=True, text=text, advice=advice)
        except InputError as error:
            return event.render("launcher", label=label, ready=False, text=str(error), advice=[])

    wiring.view(name, paint, {"start": lambda event: start_study(event, event.workspace.tab, build(event))})


def build_study_pane(wiring: Wiring, tab: str) -> None:
    clicks: dict[str, Action] = {
        "cell": open_in_create,
        "stop": lambda event: event.studio.withdraw(_clicked(event).key),
        "retry": lambda event: event.studio.start(_clicked(event)),
        "delete": lambda event: event.studio.forget(_clicked(event)),
        "earlier": lambda event: event.remember(tab="gallery", shelf="studies", inside=""),
        "redo": lambda event: show_study(event, tab, batch.redo(event.studio, _clicked(event), event.click.answer)),
        "close": lambda event: event.remember_in("studies", {tab: ""}),
        "left": partial(_pick, 0),
        "right": partial(_pick, 1),
    }
    wiring.view(f"{tab}-board", partial(_paint, tab), clicks)


def _paint(tab: str, event: PageEvent) -> str:
    study = None
    with suppress(InputError):
        study = event.studio.shelves.study(event.workspace.studies.get(tab, ""))
    if tab == "create":  # There it stands in for the result pane, while a batch is shown.
        return _render(event, study) if study else ""
    body = _render(event, study) if study else event.render(f"{tab}_welcome")
    return event.render("study_pane", body=body, earlier=event.studio.shelves.has_studies())


def _render(event: PageEvent, study: Study) -> str:
    studio, outputs = event.studio, study.outputs
    names = {adapter_key(part.adapter): part.name for output in outputs for part in output.recipe.adapters}
    score_keys = [output.score_key(studio.config.scorer) for output in outputs] if study.scored else []
    states = event.states([*(output.key for output in outputs), *names, *score_keys])
    unscored = sum(states[key].kind != "ready" for key in score_keys)
    context = {
        "study": study,
        "states": states,
        "done": sum(states[output.key].kind == "ready" for output in outputs),
        "unscored": unscored,
        "active": study.key in studio.under_way(),
        "question": studio.shelves.delete_question([study.key], f"“{study.title}” and its pictures"),
        "learning": next(((names[key], states[key]) for key in names if states[key].kind == "running"), None),
        "problem": next((states[key].problem for key in (*names, *states) if states[key].problem), ""),
    }
    if study.kind == "batch":
        return event.render("batch", **context)
    if not study.swapped:
        methods = report.by_method(studio, study) if score_keys and not unscored else []
        sweep = report.sweep(studio, study) if score_keys and not (unscored or methods) else {}
        return event.render("study", sweep=sweep, methods=methods, has_picture=studio.shelves.has_picture, **context)
    picks = blind.picks(studio, study)
    row = next((row for row in range(len(study.rows)) if row not in picks.columns), None)
    ids = study.outputs[2 * row].recipe.card_ids if row is not None else ()
    return event.render(
        "blind",
        row=row,
        references=[card for card in studio.cards.find_all(ids) if card.uploads or not card.origin.parents],
        wins=picks.wins,
        interval=blind.wilson_interval(max(picks.wins), len(picks.columns)) if picks.columns else None,
        **context,
    )


def _pick(side: int, event: PageEvent) -> None:
    row = event.click.answer
    blind.pick(event.studio, _clicked(event), int(row) if row.isdecimal() else -1, side)


def _clicked(event: PageEvent) -> Study:
    return event.studio.shelves.study(event.click.id)
