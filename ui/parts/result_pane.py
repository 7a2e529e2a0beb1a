"""The Create tab's right-hand side: the result, and the history under it."""

import secrets
from collections.abc import Mapping, Sequence

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.store.output import Output
from blora_core.studies.grid import strength_sweep
from blora_core.values.recipe import Recipe

from ..runtime.event import PageEvent, paged
from ..runtime.wiring import Action, Controls, Wiring
from .study_pane import start_study

HISTORY_PAGE, MORE = 16, 4


class ResultPane:
    def __init__(
        self, wiring: Wiring, examples: Sequence[tuple[str, str]], clicks: Mapping[str, Action], controls: Controls
    ) -> None:
        self.examples = examples
        own: dict[str, Action] = {
            "view": lambda event: event.remember(viewing=event.clicked, sketching=False),
            "mode": lambda event: event.remember(mode=event.clicked),
            "page": lambda event: event.remember(history_page=event.number),
            "retry": self._retry,
            "more": self._more,
            "finish": self._toggle_finish,
            "strengths": self._strengths,
            "delete": self._delete,
        }
        self.view = wiring.view("stage", own | dict(clicks), outputs=controls)
        wiring.paints(self._paint, self.view)

    def draw(self, event: PageEvent, recipe: Recipe, count: int = 1) -> None:
        """Put new pictures in the result pane, in place of any that are still being drawn."""
        earlier, outputs = event.workspace.outputs, event.studio.create(recipe, count)
        event.remember(outputs=outputs, viewing="", sketching=False, history_page=0)
        event.studio.stop(earlier)

    def shown(self, event: PageEvent) -> Output | None:
        """The picture that was picked, or else the best finished one of the latest request, or else its first."""
        library, outputs = event.studio.library, self._best_first(event)
        if picked := next((output for output in outputs if output.key == event.workspace.viewing), None):
            return picked
        try:
            return Output(recipe=library.recipe(event.workspace.viewing), key=event.workspace.viewing)
        except InputError:
            return next((output for output in outputs if library.has(output.key)), next(iter(outputs), None))

    def _best_first(self, event: PageEvent) -> Sequence[Output]:
        scores = {
            output.key: found.overall for output in event.workspace.outputs if (found := event.studio.scores(output))
        }
        outputs = event.workspace.outputs
        return sorted(outputs, key=lambda output: -scores[output.key]) if len(scores) == len(outputs) else outputs

    def _paint(self, event: PageEvent) -> None:
        studio, outputs, shown = event.studio, self._best_first(event), self.shown(event)
        history, paging = paged(studio.library.history(), event.workspace.history_page, HISTORY_PAGE)
        in_slots = studio.library.find_cards(event.workspace.slots.get(role, "") for role in ("content", "style"))
        if event.workspace.sketching and _sketch_key(event, in_slots):
            shown, outputs = None, ()
        cards = studio.library.find_cards(part.adapter for part in shown.recipe.ingredients) if shown else in_slots
        sketchable = not shown or (shown.recipe.content and shown.recipe.finish)
        score_keys = [output.score_key(studio.config.scorer) for output in outputs] if len(outputs) > 1 else []
        states = event.states(
            [*(output.key for output in [*outputs, shown] if output), *(card.key for card in cards), *score_keys]
        )
        event.updates[self.view] = event.render(
            "result_pane",
            shown=shown,
            outputs=outputs,
            states=states,
            cards=cards,
            original=next((key for card in cards for key in card.cover_keys), None),
            sketch=_sketch_key(event, cards[:2]) if sketchable else None,
            scores=shown and studio.scores(shown),
            scoring=states[score_keys[-1]] if score_keys else None,
            mode=event.workspace.mode,
            history=history,
            paging=paging,
            examples=self.examples,
        )

    def _retry(self, event: PageEvent) -> None:
        event.studio.resume(event.workspace.outputs)

    def _more(self, event: PageEvent) -> None:
        if shown := self.shown(event):
            self.draw(event, shown.recipe.but(seed=secrets.randbelow(100_000)), MORE)

    def _toggle_finish(self, event: PageEvent) -> None:
        recipe = event.studio.library.recipe(event.clicked)
        self.draw(
            event,
            recipe.but(finish=None)
            if recipe.finish
            else event.studio.recipes.finished(event.studio.recipes.relinked(recipe)),
        )

    def _strengths(self, event: PageEvent) -> None:
        if (shown := self.shown(event)) and shown.recipe.styles:
            event.tab = "compare"
            start_study(event, strength_sweep(event.studio, event.studio.recipes.relinked(shown.recipe)))

    def _delete(self, event: PageEvent) -> None:
        if event.clicked.startswith("results/"):
            event.studio.delete_result(event.clicked)
            event.remember(
                outputs=[output for output in event.workspace.outputs if output.key != event.clicked], viewing=""
            )


def _sketch_key(event: PageEvent, cards: Sequence[Card]) -> str | None:
    """A sketch takes a finish, and the pictures of a content and a style."""
    if event.site.spec.profile.finish and len(cards) == 2 and all(card.views for card in cards):
        return "/".join(card.id for card in cards)
    return None
