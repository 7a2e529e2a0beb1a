"""The Create tab: two slots, a slider and a button."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import get_args

import gradio as gr

from blora_core.errors import InputError
from blora_core.requests.request import Picture, Request
from blora_core.studies.batch import batch_study, problem_with
from blora_core.studio import Estimate
from blora_core.values import vocabulary, wording
from blora_core.values.methods import PREVIEW_METHOD
from blora_core.values.text import counted, duration

from ..parts import form
from ..parts.choices import chips
from ..parts.layout import build_layout
from ..parts.learning import learn_slots
from ..parts.placing import as_prepared, edit_content, fill_slots, place, remove_second_style
from ..parts.redrawing import follow_control
from ..parts.restoring import open_in_create, restore
from ..parts.result_pane import ResultPane, clicked_request, draw
from ..parts.screen import batch_photos, on_screen, slot_card, slot_pictures
from ..parts.slot import Slot, relearn, training_for
from ..parts.study_pane import build_study_pane, start_study
from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role

EXAMPLES = [
    ("tabby.jpg", "starry-night.jpg"),
    ("coffee.jpg", "great-wave.jpg"),
    ("rocket.jpg", "the-scream.jpg"),
    ("tabby.jpg", "composition-vii.jpg"),
]


class Create:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        with wiring.page("Create"), gr.Row(elem_id="create"):
            with gr.Column(scale=5, min_width=320, elem_classes="dense"):
                self._build_basics(wiring)
                self._build_folded(wiring)
            with gr.Column(scale=6, min_width=320):
                clicks = {
                    "example": _example,
                    "preview": _preview,
                    "restore": open_in_create,
                    "drop": _restore_upload,
                    "use": _use_as_content,
                }
                build_study_pane(wiring, "create")
                ResultPane(wiring, EXAMPLES, clicks)

    def _build_basics(self, wiring: Wiring) -> None:
        with gr.Row(elem_id="slots"):
            Slot(wiring, "content")
            wiring.view("swap", lambda event: event.render("button", verb="swap", label="⇄ Swap"), {"swap": _swap})
            Slot(wiring, "style")
        form.build_words(wiring)
        form.build_basics(wiring)
        build_layout(wiring)
        clicks: dict[str, Action] = {
            "create": _create,
            "redraw": follow_control,
            "reset": self._reset,
            "edit": _edit_prompt,
            "word": _use_word,
            "method": learn_slots,
        }
        wiring.view("go", self._paint, clicks)

    def _build_folded(self, wiring: Wiring) -> None:
        with gr.Accordion("Blend in a second style", open=False), gr.Row():
            Slot(wiring, "blend")
            form.build_blend(wiring)
        with gr.Accordion("Prompts by block", open=False):
            form.build_presets(wiring)
            wiring.view("sent", _paint_blocks)
            form.build_block_prompts(wiring)
        with gr.Accordion("More settings", open=False):
            form.build_settings(wiring)
            wiring.on_select("method", "go", "method")
        with gr.Accordion("Training settings", open=False):
            form.build_training(wiring)
            label = "Learn the pictures above with these settings"
            wiring.view(
                "relearn", lambda event: event.render("button", verb="relearn", label=label), {"relearn": relearn}
            )

    def _paint(self, event: PageEvent) -> str:
        recipe, problem, wait, advice = None, "", "", list[str]()
        try:
            resolved = event.studio.resolve(on_screen(event, _first_to_draw(event)))
            recipe, advice = resolved.recipe, event.studio.advice([resolved.result()])
            wait = _wait(event.studio.estimate(resolved, len(event.workspace.photos) or event.form["count"]))
        except InputError as error:
            problem = str(error)
        return event.render(
            "go",
            recipe=recipe,
            problem=problem,
            wait=wait,
            advice=advice,
            known=_words_to_offer(event),
            chips=chips(event.form, self.wiring.defaults()) | _picture_chips(event),
            photos=len(event.workspace.photos),
        )

    def _reset(self, event: PageEvent) -> None:
        match event.click.id:
            case "blend":
                remove_second_style(event)
            case "restored":
                event.remember(extras=Request())
                slots = slot_pictures(event).items()
                fill_slots(event, {role: one.but(pinned=False, flattened=False) for role, one in slots})
            case "mask":
                edit_content(event, mask=None)
            case "frame":
                event.remember(photos=[photo.but(across=0.5, down=0.5) for photo in event.workspace.photos])
                edit_content(event, across=0.5, down=0.5)
            case name:
                event.fill({name: self.wiring.defaults().get(name)})
                learn_slots(event, get_args(Role) if name == "method" else ())


def _first_to_draw(event: PageEvent) -> Picture | None:
    """The first photo of a batch that nothing is wrong with."""
    photos = event.workspace.photos
    return next((photo for photo in photos if not problem_with(event.studio, on_screen(event, photo), photo)), None)


def _picture_chips(event: PageEvent) -> dict[str, str]:
    """For what goes with the pictures, or came with a restored one."""
    slots, extras, found = slot_pictures(event), event.workspace.extras, {}
    content = slots.get("content")
    if second := slots.get("blend"):
        found["blend"] = f"Blended with {second.name} at {event.form['blend']}"
    if content and content.mask:
        found["mask"] = "Only a part is restyled"
    if moved := sum(photo.reframed for photo in (*event.workspace.photos, content) if photo):
        found["frame"] = f"{counted(moved, 'frame')} moved"
    if extras != Request() or any(picture.pinned or picture.flattened for picture in slots.values()):
        more = "".join(f", with {picture.name}" for picture in (extras.source, *extras.styles) if picture)
        found["restored"] = f"Further settings of the restored picture{more}"
    return found


def _wait(estimate: Estimate) -> str:
    """What stands between the button and the picture."""
    if estimate.price:
        return estimate.price
    if estimate.gigabytes:
        return f"first downloads {estimate.gigabytes:.1f} GB"
    if estimate.learnings:
        return f"once learned, in about {duration(estimate.seconds)}" if estimate.seconds else "once learned"
    return f"about {duration(estimate.seconds)}" if estimate.seconds and estimate.seconds >= 2 else ""


def _words_to_offer(event: PageEvent) -> Sequence[str]:
    """The words that the model knows, once it has been given others. A picture is its own subject."""
    profile, workspace = event.site.spec.profile, event.workspace
    if not vocabulary.ignored_in(event.form["words"], profile):
        return ()
    return (
        profile.materials if workspace.photos or slot_card(event, "content") else profile.subjects + profile.materials
    )


def _use_word(event: PageEvent) -> None:
    words = vocabulary.with_known(event.form["words"], event.click.id, event.site.spec.profile)
    event.fill({"words": words, "exact": False})


def _paint_blocks(event: PageEvent) -> str:
    with suppress(InputError):
        return event.render("blocks", recipe=event.studio.resolve(on_screen(event)).recipe)
    return ""


def _create(event: PageEvent) -> None:
    if photos := batch_photos(event):
        start_study(event, "create", batch_study(event.studio, on_screen(event), photos, event.workspace.left_out))
    else:
        draw(event, on_screen(event), event.form["count"])


def _swap(event: PageEvent) -> None:
    if event.workspace.photos:
        raise InputError("A batch of photos cannot be the style. Remove it first.")
    content, style, second = (slot_card(event, role) for role in get_args(Role))
    styles = [Picture.of(card) for card in (content, second) if card]
    swapped = [as_prepared(event, style) if style else None, *styles]
    fill_slots(event, dict(zip_longest(get_args(Role), swapped)))
    learn_slots(event)


def _edit_prompt(event: PageEvent) -> None:
    event.fill({"words": event.studio.resolve(on_screen(event)).recipe.main_prompt})
    event.notice = "Edit the prompt above. [c] stands for the content, and [s] for the style."


def _preview(event: PageEvent) -> None:
    """It stands in for the picture that waits for its learning, and gives way to that."""
    waiting = event.workspace.asked[-1:] if event.click.id else ()
    request = clicked_request(event) if event.click.id else on_screen(event)
    draw(event, request.edited(method=PREVIEW_METHOD.name))
    event.remember(asked=[*(group for group in event.workspace.asked if group not in waiting), *waiting])


def _example(event: PageEvent) -> None:
    for role, name in zip(get_args(Role), EXAMPLES[event.click.number % len(EXAMPLES)], strict=False):
        place(event, role, event.studio.cards.example(name, training_for(event)))
    if event.studio.metered:
        event.notice = "The example is ready. Create says what it costs."
    else:
        _create(event)


def _use_as_content(event: PageEvent) -> None:
    name = wording.heading(event.studio.shelves.output(event.click.id).recipe)
    place(event, "content", event.studio.cards.of_stored([event.click.id], training_for(event), name))


def _restore_upload(event: PageEvent) -> None:
    with event.uploads() as paths:
        for path in paths[:1]:
            result = event.studio.shelves.adopt(path)
            event.remember(viewing=result.key, sketching=False)
            restore(event, result)
