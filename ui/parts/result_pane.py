"""The Create tab's right-hand side: the result, and the history under it."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from blora_core.errors import InputError
from blora_core.jobs.tasks import Shot
from blora_core.store.card import Card
from blora_core.studies.grid import strength_sweep
from blora_core.values.recipe import Recipe

from ..runtime.event import Visit, paged
from ..runtime.wiring import Action, Frame
from .study_pane import start_study

HISTORY_PAGE, MORE = 16, 4


class Stage:
    def __init__(
        self, frame: Frame, examples: Sequence[tuple[str, str]], clicks: Mapping[str, Action], controls: Sequence[Any]
    ) -> None:
        self.examples = examples
        own: dict[str, Action] = {
            "view": lambda visit: visit.remember(viewing=visit.clicked, sketching=False),
            "mode": lambda visit: visit.remember(mode=visit.clicked),
            "page": lambda visit: visit.remember(history_page=visit.number),
            "retry": self._retry,
            "more": self._more,
            "finish": self._toggle_finish,
            "strengths": self._strengths,
            "delete": self._delete,
        }
        self.view = frame.view("stage", own | dict(clicks), outputs=controls)
        frame.paints(self._paint, self.view)

    def draw(self, visit: Visit, recipe: Recipe, count: int = 1) -> None:
        """Put new pictures on the stage, in place of any that are still being drawn."""
        visit.studio.stop([shot.key for shot in visit.desk.shots])
        visit.remember(shots=visit.studio.create(recipe, count), viewing="", sketching=False, history_page=0)

    def shown(self, visit: Visit) -> Shot | None:
        """The picture that was picked, or else the best finished one of the latest request, or else its first."""
        library, shots = visit.studio.library, self._best_first(visit)
        if picked := next((shot for shot in shots if shot.key == visit.desk.viewing), None):
            return picked
        try:
            return Shot(recipe=library.recipe(visit.desk.viewing), key=visit.desk.viewing)
        except InputError:
            return next((shot for shot in shots if library.has(shot.key)), next(iter(shots), None))

    def _best_first(self, visit: Visit) -> Sequence[Shot]:
        scores = {shot.key: found.overall for shot in visit.desk.shots if (found := visit.studio.scores(shot))}
        shots = visit.desk.shots
        return sorted(shots, key=lambda shot: -scores[shot.key]) if len(scores) == len(shots) else shots

    def _paint(self, visit: Visit) -> None:
        studio, shots, shown = visit.studio, self._best_first(visit), self.shown(visit)
        history, paging = paged(studio.library.history(), visit.desk.history_page, HISTORY_PAGE)
        in_slots = _cards(visit, [visit.desk.slots.get("content", ""), visit.desk.slots.get("style", "")])
        if visit.desk.sketching and _sketch_key(visit, in_slots):
            shown, shots = None, ()
        cards = _cards(visit, [part.adapter for part in shown.recipe.ingredients]) if shown else in_slots
        sketchable = not shown or (shown.recipe.content and shown.recipe.finish)
        score_keys = [shot.score_key(studio.config.scorer) for shot in shots] if len(shots) > 1 else []
        states = visit.states(
            [*(shot.key for shot in [*shots, shown] if shot), *(card.key for card in cards), *score_keys]
        )
        visit.updates[self.view] = visit.render(
            "stage",
            shown=shown,
            shots=shots,
            states=states,
            cards=cards,
            original=next((key for card in cards for key in card.cover_keys), None),
            sketch=_sketch_key(visit, cards[:2]) if sketchable else None,
            scores=shown and studio.scores(shown),
            scoring=states[score_keys[-1]] if score_keys else None,
            mode=visit.desk.mode,
            history=history,
            paging=paging,
            examples=self.examples,
        )

    def _retry(self, visit: Visit) -> None:
        visit.studio.submit(visit.studio.plan_results(visit.desk.shots))

    def _more(self, visit: Visit) -> None:
        if shown := self.shown(visit):
            self.draw(visit, shown.recipe.but(seed=secrets.randbelow(100_000)), MORE)

    def _toggle_finish(self, visit: Visit) -> None:
        recipe = visit.studio.library.recipe(visit.clicked)
        self.draw(visit, recipe.but(finish=None) if recipe.finish else visit.studio.finished(recipe))

    def _strengths(self, visit: Visit) -> None:
        if (shown := self.shown(visit)) and shown.recipe.styles:
            visit.tab = "compare"
            start_study(visit, strength_sweep(visit.studio, shown.recipe))

    def _delete(self, visit: Visit) -> None:
        if visit.clicked.startswith("results/"):
            visit.studio.library.remove([visit.clicked])
            visit.remember(shots=[shot for shot in visit.desk.shots if shot.key != visit.clicked], viewing="")


def _cards(visit: Visit, ids: Sequence[str]) -> list[Card]:
    return list(filter(None, map(visit.studio.library.find_card, ids)))


def _sketch_key(visit: Visit, cards: Sequence[Card]) -> str | None:
    """A sketch takes a finish, and the pictures of a content and a style."""
    if visit.site.base.profile.finish and len(cards) == 2 and all(card.views for card in cards):
        return "/".join(card.id for card in cards)
    return None
