"""What a control that redraws does: it changes only itself, in the request of the picture that is shown."""

from blora_core.requests.request import Request
from blora_core.values.source import KEEP_LAYOUT

from ..runtime.event import PageEvent
from .choices import Values
from .learning import learn_slots
from .result_pane import recalled, redraw, shown


def follow_control(event: PageEvent) -> None:
    control, values = event.click.id, event.form
    if control == "as_is":
        if values["as_is"] and not values["keep_layout"]:
            event.fill({"keep_layout": KEEP_LAYOUT})
        learn_slots(event, ["content"])
        return
    if control == "keep_layout":
        event.remember(extras=event.workspace.extras.but(edges=None, redraw=None))
    if not (picture := shown(event)):
        return
    changed = edited_by(control, values, recalled(event, picture))
    if not changed:
        event.notice = "The picture on show has nothing that this changes. It applies when you press Create."
    elif event.studio.resolve(changed).recipe.id != picture.recipe.id:
        redraw(event, changed)


def edited_by(control: str, values: Values, request: Request) -> Request | None:
    """The request with that control's value, unless it has nothing that this changes."""
    match control:
        case "alpha" if request.styles:
            return request.with_strength(values["alpha"])
        case "brush" if not request.no_finish:
            return request.edited(brush=values["brush"])
        case "keep_layout" if request.subject:
            return request.edited(keep_layout=values["keep_layout"])
        case "keep" if request.subject:
            return request.edited(keep_colours=values["keep_colours"] * values["keep"])
    return None
