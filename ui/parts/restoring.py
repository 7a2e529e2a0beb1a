"""Fills the Create tab so that its button draws a stored picture again."""

from blora_core.errors import InputError
from blora_core.requests.request import Request
from blora_core.studio import Output

from ..runtime.event import PageEvent
from .choices import extras_of, slots_of, values_of
from .placing import fill_slots


def restore(event: PageEvent, output: Output) -> None:
    request = event.studio.recall(output, any_model=True)
    show_request(event, request)
    pictures = filter(None, [request.content, request.source, *request.styles])
    if missing := [picture.name for picture in pictures if not event.studio.cards.find(picture.card)]:
        names = " or ".join(dict.fromkeys(missing))
        raise InputError(f"The settings are restored, but {names} is not in your library. Put a picture in its slot.")
    if (model := output.recipe.model).id != event.site.spec.model.id:
        event.notice = f"That was drawn with {model.name}. Its settings are restored as far as they suit this model."
    else:
        event.notice = "The settings are restored. For other pictures like it, remove the seed above Create."


def show_request(event: PageEvent, request: Request) -> None:
    event.fill(values_of(request))
    fill_slots(event, slots_of(request))
    event.remember(tab="create", extras=extras_of(request))


def open_in_create(event: PageEvent) -> None:
    """The picture that was clicked, with its settings."""
    output = event.studio.shelves.output(event.click.id)
    event.remember(viewing=event.click.id, sketching=False, enlarged="")
    event.remember_in("studies", {"create": ""})
    restore(event, output)
