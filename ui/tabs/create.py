"""The Create tab: two slots, a slider and a button."""

from contextlib import suppress
from typing import get_args

import gradio as gr

from blora_core.errors import InputError
from blora_core.installation import bundled
from blora_core.jobs.progress import duration
from blora_core.store.output import Output
from blora_core.studies.batch import batch_study
from blora_core.values import wording
from blora_core.values.recipe import Recipe

from ..parts import form
from ..parts.choices import chips
from ..parts.layout import build_layout
from ..parts.learning import fill_slots, place
from ..parts.redrawing import follow_control
from ..parts.restoring import batch_photos, on_screen, open_in_create, restore, slot_cards
from ..parts.result_pane import ResultPane, clicked_recipe, draw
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
        }
        wiring.view("go", self._paint, clicks | {"suit-steps": _suit_steps})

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
            wiring.on_select("sampler", "go", "suit-steps")
        with gr.Accordion("Training settings", open=False):
            form.build_training(wiring)
            label = "Learn the pictures above with these settings"
            wiring.view(
                "relearn", lambda event: event.render("button", verb="relearn", label=label), {"relearn": relearn}
            )

    def _paint(self, event: PageEvent) -> str:
        recipe, problem, wait = None, "", ""
        try:
            recipe = on_screen(event)
            wait = _wait(event, recipe)
        except InputError as error:
            problem = str(error)
        folded = chips(event.form, self.wiring.defaults())
        if second := slot_cards(event).get("blend"):
            folded["blend"] = f"Blended with {second.label} at {event.form['blend']}"
        if recipe and recipe.source and recipe.source.mask:
            folded["mask"] = "Only a part is restyled"
        if recipe and event.workspace.restored:
            more = "".join(f", with {style.name}" for style in recipe.styles[2:])
            folded["restored"] = f"Further settings of the restored picture{more}"
        return event.render(
            "go", recipe=recipe, problem=problem, wait=wait, chips=folded, photos=len(event.workspace.batch)
        )

    def _reset(self, event: PageEvent) -> None:
        match event.click.id:
            case "blend":
                fill_slots(event, {"blend": None})
            case "restored":
                event.remember(restored=None)
            case "mask":
                event.fill({"mask": "", "invert": False})
            case name:
                event.fill({name: self.wiring.defaults().get(name)})


def _wait(event: PageEvent, recipe: Recipe) -> str:
    """What stands between the button and the picture."""
    plan = event.studio.plan
    tasks = plan.results([Output.result(recipe)])
    seconds = (plan.seconds(tasks) or 0) * (len(event.workspace.batch) or event.form["count"])
    if gigabytes := plan.downloads([recipe]):
        return f"first downloads {gigabytes:.1f} GB"
    if any(task.preparatory for task in tasks):
        return f"once learned, in about {duration(once)}" if (once := plan.seconds(tasks)) else "once learned"
    return f"about {duration(seconds)}" if seconds >= 2 else ""


def _paint_blocks(event: PageEvent) -> str:
    with suppress(InputError):
        return event.render("blocks", recipe=on_screen(event))
    return ""


def _create(event: PageEvent) -> None:
    if photos := batch_photos(event):
        seed = on_screen(event).seed  # One for all, so that they look like a set.
        start_study(event, "create", batch_study([(photo, on_screen(event, photo).but(seed=seed)) for photo in photos]))
    else:
        draw(event, on_screen(event), event.form["count"])


def _swap(event: PageEvent) -> None:
    cards = slot_cards(event)
    if event.workspace.batch:
        raise InputError("A batch of photos cannot be the style. Remove it first.")
    fill_slots(event, {"content": cards.get("style"), "style": cards.get("content")})
    if "blend" in cards and "content" not in cards:
        fill_slots(event, {"style": cards["blend"], "blend": None})


def _edit_prompt(event: PageEvent) -> None:
    event.fill({"words": on_screen(event).main_prompt})
    event.notice = "Edit the prompt above. [c] stands for the content, and [s] for the style."


def _preview(event: PageEvent) -> None:
    """It stands in for the picture that waits for its learning, and gives way to that."""
    waiting = event.workspace.requests[-1:] if event.click.id else ()
    recipe = clicked_recipe(event) if event.click.id else on_screen(event)
    draw(event, event.studio.recipes.by_method(recipe, "instant"))
    event.remember(requests=[*(request for request in event.workspace.requests if request not in waiting), *waiting])


def _suit_steps(event: PageEvent) -> None:
    event.fill({"steps": event.site.spec.profile.sampling.using(event.form["sampler"]).steps})


def _example(event: PageEvent) -> None:
    for role, name in zip(get_args(Role), EXAMPLES[event.click.number % len(EXAMPLES)], strict=False):
        place(
            event,
            role,
            event.studio.intake.pictures([bundled("assets") / "examples" / name], training_for(event, role)),
        )
    _create(event)


def _use_as_content(event: PageEvent) -> None:
    library = event.studio.library
    name = wording.heading(library.recipe(event.click.id))
    place(
        event,
        "content",
        event.studio.intake.pictures([library.path(event.click.id)], training_for(event, "content"), name=name),
    )


def _restore_upload(event: PageEvent) -> None:
    with event.uploads() as paths:
        for path in paths[:1]:
            result = event.studio.adopt(path)
            event.remember(viewing=result.key, sketching=False)
            restore(event, result.recipe)
