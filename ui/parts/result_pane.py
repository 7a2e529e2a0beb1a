"""The Create tab's right-hand side: the result, what else is on its way, and the latest results."""

from collections.abc import Mapping, Sequence

from blora_core.downloads import gigabytes_to_fetch
from blora_core.errors import InputError
from blora_core.requests.request import Request
from blora_core.studies.grid import strength_sweep
from blora_core.studio import Card, Output, State
from blora_core.values import wording
from blora_core.values.methods import PREVIEW_METHOD
from blora_core.values.recipe import random_seed

from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role
from .screen import slot_adapter, slot_card
from .study_pane import start_study

RECENT, MORE = 8, 4
_SKETCHED: tuple[Role, Role] = ("content", "style")


class ResultPane:
    def __init__(self, wiring: Wiring, examples: Sequence[tuple[str, str]], clicks: Mapping[str, Action]) -> None:
        self.examples = examples
        own: dict[str, Action] = {
            "view": lambda event: event.remember(viewing=event.click.id, sketching=False),
            "mode": lambda event: event.remember(mode=event.click.id),
            "gallery": lambda event: event.remember(tab="gallery"),
            "retry": lambda event: event.studio.resume(_asked_with(event)),
            "stop": lambda event: event.studio.stop(_asked_with(event)),
            "dismiss": _dismiss,
            "more": lambda event: draw(event, clicked_request(event), MORE, varied=True),
            "seeds": _new_seeds,
            "full": lambda event: draw(event, clicked_request(event).edited(draft=False)),
            "finish": _toggle_finish,
            "strengths": _try_strengths,
            "delete": _delete,
        }
        wiring.view("stage", self._paint, own | dict(clicks))

    def _paint(self, event: PageEvent) -> str:
        if _shows_a_batch(event):
            return ""
        studio, picture = event.studio, shown(event)
        adapters = [slot_adapter(event, role) or slot_card(event, role) for role in _SKETCHED] if not picture else []
        asked = event.workspace.asked
        own = next((group for group in asked if picture in group), ())
        cards = (
            studio.cards.find_all(part.adapter for part in picture.recipe.adapters)
            if picture
            else list(filter(None, adapters))
        )
        photos = studio.cards.find_all([picture.recipe.source.card] if picture and picture.recipe.source else [])
        sketchable = not picture or (picture.recipe.content and picture.recipe.finish)
        score_keys = [output.score_key(studio.config.scorer) for output in own] if len(own) > 1 else []
        keys = [output.key for group in asked for output in group] + ([picture.key] if picture else [])
        states = event.states([*keys, *(card.key for card in cards), *score_keys])
        waiting = [(group, [output for output in group if states[output.key].open]) for group in asked]
        return event.render(
            "result_pane",
            shown=picture,
            outputs=_best_first(event, own),
            waiting=[(group, left) for group, left in waiting if left and picture not in left],
            states=states,
            cards=cards,
            original=next((key for card in [*photos, *cards] for key in card.cover_keys), None),
            sketch=_sketch_key(event, cards[:2] if picture else _in_slots(event)) if sketchable else None,
            scores=picture and studio.scores(picture),
            scoring=states[score_keys[-1]] if score_keys else None,
            preview=_preview_offer(event, picture, cards, states),
            mode=event.workspace.mode,
            recent=studio.shelves.latest(RECENT),
            question=studio.shelves.delete_question,
            asked_with=own,
            deleted=_deleted(event, picture),
            examples=self.examples,
        )


def draw(event: PageEvent, request: Request, count: int = 1, *, varied: bool = False) -> Output:
    """Ask for new pictures, behind any that are still on their way."""
    outputs, earlier = event.studio.create(request, count, varied=varied), event.workspace.asked
    states = event.studio.states([output.key for group in earlier for output in group])
    unfinished = [group for group in earlier if any(states[output.key].open for output in group)]
    event.remember(asked=[*unfinished, outputs], viewing="", sketching=False)
    event.remember_in("studies", {"create": ""})
    return outputs[0]


def redraw(event: PageEvent, request: Request) -> None:
    """In place of the last redrawing, if that is unfinished: nobody wants the stops of a slider on its way."""
    last = event.workspace.redrawn
    event.studio.stop(output for group in event.workspace.asked for output in group if output.key == last)
    event.remember(redrawn=draw(event, request).key)


def shown(event: PageEvent) -> Output | None:
    """The picture that was picked, or else the best finished one of the latest request, or else its first."""
    workspace = event.workspace
    if _shows_a_batch(event) or (workspace.sketching and _sketch_key(event, _in_slots(event))):
        return None
    if picked := _output(event, workspace.viewing):
        return picked
    outputs = _best_first(event, workspace.asked[-1] if workspace.asked else ())
    previews = [group[0] for group in workspace.asked[-2:-1] if group[0].recipe.by == PREVIEW_METHOD]
    ready = (output for output in (*outputs, *previews) if event.studio.has(output.key))
    return next(ready, next(iter(outputs), None))


def clicked_request(event: PageEvent) -> Request:
    if output := _output(event, event.click.id):
        return recalled(event, output)
    raise InputError("That picture is no longer in your library.")


def recalled(event: PageEvent, output: Output) -> Request:
    """A picture's request, for a control that shows no price, and so must start no learning that has one."""
    request = event.studio.recall(output)
    unlearned = (card for card in event.studio.resolve(request).cards if not event.studio.has(card.key))
    if event.studio.metered and not all(map(event.studio.cards.is_being_learned, unlearned)):
        raise InputError("That needs a picture to be learned first. Press Use these settings, and then Create.")
    return request


def _deleted(event: PageEvent, output: Output | None) -> list[str]:
    """The names of the pictures that a result needs, and that the library no longer has."""
    names = wording.names_by_card(output.recipe) if output else {}
    return [name for card_id, name in names.items() if not event.studio.cards.find(card_id)]


def _output(event: PageEvent, key: str) -> Output | None:
    asked = (output for group in event.workspace.asked for output in group if output.key == key)
    try:
        return next(asked, None) or event.studio.shelves.output(key)
    except InputError:
        return None


def _asked_with(event: PageEvent) -> Sequence[Output]:
    asked = event.workspace.asked
    return next((group for group in asked if any(output.key == event.click.id for output in group)), ())


def _dismiss(event: PageEvent) -> None:
    event.remember(asked=[group for group in event.workspace.asked if group != _asked_with(event)])


def _best_first(event: PageEvent, outputs: Sequence[Output]) -> Sequence[Output]:
    scores = {output.key: found.overall for output in outputs if (found := event.studio.scores(output))}
    return sorted(outputs, key=lambda output: -scores[output.key]) if len(scores) == len(outputs) else outputs


def _new_seeds(event: PageEvent) -> None:
    draw(event, clicked_request(event).edited(seed=random_seed(), variation=()), MORE)


def _toggle_finish(event: PageEvent) -> None:
    request = clicked_request(event)
    draw(event, request.edited(no_finish=not request.no_finish))


def _try_strengths(event: PageEvent) -> None:
    if (request := clicked_request(event)).styles:
        start_study(event, "compare", strength_sweep(event.studio, request))


def _delete(event: PageEvent) -> None:
    forget_results(event, event.studio.shelves.delete(event.click.id))


def forget_results(event: PageEvent, keys: Sequence[str]) -> None:
    asked = ([output for output in group if output.key not in keys] for group in event.workspace.asked)
    event.remember(asked=list(filter(None, asked)))


def _preview_offer(event: PageEvent, picture: Output | None, cards: Sequence[Card], states: Mapping[str, State]) -> str:
    """While pictures are being learned, where the model can do Instant."""
    profile = event.site.spec.profile
    styled = picture.recipe.styles if picture else event.workspace.pictures.get("style")
    if PREVIEW_METHOD.why_not(profile) or not (styled and any(states[card.key].active for card in cards)):
        return ""
    gigabytes = gigabytes_to_fetch(filter(None, (profile.ip_adapter, profile.image_encoder, profile.controlnet)))
    return f"Preview now (first downloads {gigabytes:.1f} GB)" if gigabytes else "Preview now"


def _shows_a_batch(event: PageEvent) -> bool:
    key = event.workspace.studies.get("create")
    return bool(key and event.studio.has(key))


def _in_slots(event: PageEvent) -> list[Card]:
    return [card for role in _SKETCHED if (card := slot_card(event, role))]


def _sketch_key(event: PageEvent, cards: Sequence[Card]) -> str | None:
    """A sketch takes a finish, and the pictures of a content and a style."""
    if event.site.spec.finisher.paints and len(cards) == 2 and all(card.views for card in cards):
        return "/".join(card.id for card in cards)
    return None
