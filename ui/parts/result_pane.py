"""The Create tab's right-hand side: the result, what else is on its way, and the latest results."""

from collections.abc import Mapping, Sequence

from blora_core.downloads import gigabytes_to_fetch
from blora_core.errors import InputError
from blora_core.jobs.progress import State
from blora_core.store.card import Card
from blora_core.store.output import Output
from blora_core.studies.grid import strength_sweep
from blora_core.values.framing import Shape
from blora_core.values.methods import why_not
from blora_core.values.recipe import Recipe, random_seed

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from .study_pane import start_study

RECENT, MORE = 8, 4


class ResultPane:
    def __init__(self, wiring: Wiring, examples: Sequence[tuple[str, str]], clicks: Mapping[str, Action]) -> None:
        self.examples = examples
        own: dict[str, Action] = {
            "view": lambda event: event.remember(viewing=event.click.id, sketching=False),
            "mode": lambda event: event.remember(mode=event.click.id),
            "gallery": lambda event: event.remember(tab="gallery"),
            "retry": lambda event: event.studio.resume(_request(event)),
            "stop": lambda event: event.studio.stop(_request(event)),
            "dismiss": _dismiss,
            "more": lambda event: draw(event, clicked_recipe(event), MORE, varied=True),
            "seeds": _new_seeds,
            "full": lambda event: draw(event, clicked_recipe(event).but(draft=False)),
            "finish": _toggle_finish,
            "strengths": _try_strengths,
            "delete": _delete,
        }
        wiring.view("stage", self._paint, own | dict(clicks))

    def _paint(self, event: PageEvent) -> str:
        if _shows_a_batch(event):
            return ""
        studio, picture, in_slots = event.studio, shown(event), _in_slots(event)
        requests = event.workspace.requests
        own = next((request for request in requests if picture in request), ())
        cards = studio.library.find_cards(part.adapter for part in picture.recipe.adapters) if picture else in_slots
        photos = studio.library.find_cards([picture.recipe.source.card] if picture and picture.recipe.source else [])
        sketchable = not picture or (picture.recipe.content and picture.recipe.finish)
        score_keys = [output.score_key(studio.config.scorer) for output in own] if len(own) > 1 else []
        keys = [output.key for request in requests for output in request] + ([picture.key] if picture else [])
        states = event.states([*keys, *(card.key for card in cards), *score_keys])
        waiting = [(request, [output for output in request if states[output.key].open]) for request in requests]
        return event.render(
            "result_pane",
            shown=picture,
            outputs=_best_first(event, own),
            waiting=[(request, left) for request, left in waiting if left and picture not in left],
            states=states,
            cards=cards,
            original=next((key for card in [*photos, *cards] for key in card.cover_keys), None),
            sketch=_sketch_key(event, cards[:2]) if sketchable else None,
            scores=picture and studio.scores(picture),
            scoring=states[score_keys[-1]] if score_keys else None,
            preview=_preview_offer(event, picture, cards, states),
            mode=event.workspace.mode,
            recent=studio.library.history()[:RECENT],
            examples=self.examples,
        )


def draw(event: PageEvent, recipe: Recipe, count: int = 1, *, varied: bool = False) -> Output:
    """Ask for new pictures, behind any that are still on their way."""
    outputs, earlier = event.studio.create(recipe, count, varied=varied), event.workspace.requests
    states = event.studio.states([output.key for request in earlier for output in request])
    unfinished = [request for request in earlier if any(states[output.key].open for output in request)]
    event.remember(requests=[*unfinished, outputs], viewing="", sketching=False)
    event.remember_in("studies", {"create": ""})
    looked_at = set(recipe.card_ids) - {part.adapter for part in recipe.adapters}  # It needs those, learned or not.
    event.remember(dropped=[card for card in event.workspace.dropped if card not in looked_at])
    return outputs[0]


def redraw(event: PageEvent, recipe: Recipe) -> None:
    """In place of the last redrawing, if that is unfinished: nobody wants the stops of a slider on its way."""
    last = event.workspace.redrawn
    event.studio.stop(output for request in event.workspace.requests for output in request if output.key == last)
    event.remember(redrawn=draw(event, recipe).key)


def shown(event: PageEvent) -> Output | None:
    """The picture that was picked, or else the best finished one of the latest request, or else its first."""
    library, workspace = event.studio.library, event.workspace
    if _shows_a_batch(event) or (workspace.sketching and _sketch_key(event, _in_slots(event))):
        return None
    if picked := _output(event, workspace.viewing):
        return picked
    outputs = _best_first(event, workspace.requests[-1] if workspace.requests else ())
    previews = [request[0] for request in workspace.requests[-2:-1] if request[0].recipe.method == "instant"]
    ready = (output for output in (*outputs, *previews) if library.has(output.key))
    return next(ready, next(iter(outputs), None))


def clicked_recipe(event: PageEvent) -> Recipe:
    if output := _output(event, event.click.id):
        return event.studio.recipes.relinked(output.recipe)
    raise InputError("That picture is no longer in your library.")


def _output(event: PageEvent, key: str) -> Output | None:
    asked = (output for request in event.workspace.requests for output in request if output.key == key)
    try:
        return next(asked, None) or Output(recipe=event.studio.library.recipe(key), key=key)
    except InputError:
        return None


def _request(event: PageEvent) -> Sequence[Output]:
    requests = event.workspace.requests
    return next((request for request in requests if any(output.key == event.click.id for output in request)), ())


def _dismiss(event: PageEvent) -> None:
    event.remember(requests=[request for request in event.workspace.requests if request != _request(event)])


def _best_first(event: PageEvent, outputs: Sequence[Output]) -> Sequence[Output]:
    scores = {output.key: found.overall for output in outputs if (found := event.studio.scores(output))}
    return sorted(outputs, key=lambda output: -scores[output.key]) if len(scores) == len(outputs) else outputs


def _new_seeds(event: PageEvent) -> None:
    draw(event, clicked_recipe(event).but(seed=random_seed(), variations=()), MORE)


def _toggle_finish(event: PageEvent) -> None:
    recipe = clicked_recipe(event)
    draw(event, event.studio.recipes.shaped(recipe, Shape(), finish=not recipe.finish))


def _try_strengths(event: PageEvent) -> None:
    if (recipe := clicked_recipe(event)).styles:
        start_study(event, "compare", strength_sweep(event.studio, recipe))


def _delete(event: PageEvent) -> None:
    if event.click.id.startswith("results/"):
        event.studio.delete_results([event.click.id])
        forget_results(event, [event.click.id])


def forget_results(event: PageEvent, keys: Sequence[str]) -> None:
    requests = ([output for output in request if output.key not in keys] for request in event.workspace.requests)
    event.remember(requests=list(filter(None, requests)))


def _preview_offer(event: PageEvent, picture: Output | None, cards: Sequence[Card], states: Mapping[str, State]) -> str:
    """While pictures are being learned, where the model can do Instant."""
    profile = event.site.spec.profile
    styled = picture.recipe.styles if picture else event.workspace.slots.get("style")
    if why_not("instant", profile) or not (styled and any(states[card.key].active for card in cards)):
        return ""
    gigabytes = gigabytes_to_fetch(filter(None, (profile.ip_adapter, profile.image_encoder, profile.controlnet)))
    return f"Preview now (first downloads {gigabytes:.1f} GB)" if gigabytes else "Preview now"


def _shows_a_batch(event: PageEvent) -> bool:
    key = event.workspace.studies.get("create")
    return bool(key and event.studio.library.has(key))


def _in_slots(event: PageEvent) -> list[Card]:
    return event.studio.library.find_cards(event.workspace.slots.get(role, "") for role in ("content", "style"))


def _sketch_key(event: PageEvent, cards: Sequence[Card]) -> str | None:
    """A sketch takes a finish, and the pictures of a content and a style."""
    if event.site.spec.profile.finish and len(cards) == 2 and all(card.views for card in cards):
        return "/".join(card.id for card in cards)
    return None
