"""The Create tab: two slots, a slider and a button."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import gradio as gr

from blora_core.errors import InputError
from blora_core.installation import bundled
from blora_core.jobs.progress import duration
from blora_core.store.card import Card
from blora_core.store.output import Output
from blora_core.values.recipe import Recipe

from ..parts.form import Form, Values, recipe_of, values_of
from ..parts.learning import fill_slots
from ..parts.result_pane import ResultPane
from ..parts.slot import Slot
from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring
from ..runtime.workspace import Role

EXAMPLES = [
    ("tabby.jpg", "starry-night.jpg"),
    ("coffee.jpg", "great-wave.jpg"),
    ("rocket.jpg", "the-scream.jpg"),
    ("tabby.jpg", "composition-vii.jpg"),
]


class Create:
    def __init__(self, wiring: Wiring) -> None:
        self.form = Form(wiring.site.spec.profile)
        self.slots: dict[Role, Slot] = {}
        with wiring.page("Create"), gr.Row(elem_id="create"):
            with gr.Column(scale=5, min_width=320):
                self._build_slots(wiring)
                self._build_basics(wiring)
                self._build_folded(wiring)
            with gr.Column(scale=6, min_width=320):
                clicks = {"example": self._example, "restore": self._restore_result}
                self.result_pane = ResultPane(wiring, EXAMPLES, clicks, self.controls)
                self.dropped = gr.File(
                    label="Drop a result's PNG here to restore its settings", elem_id="restore", height=40
                )
            wiring.paints(self._paint, self.sent, self.button)
        touched = [control.change for control in self.form.controls.values()]
        wiring.on(touched, self._note, list(self.form.controls.values()), mode="always_last")
        wiring.on([self.dropped.upload], self._restore_upload, [self.dropped], lambda: [self.dropped, *self.controls()])

    def controls(self) -> list[Any]:
        """All that restoring a recipe sets."""
        return [*self.form.controls.values(), *(crop for slot in self.slots.values() for crop in slot.controls)]

    def _build_slots(self, wiring: Wiring) -> None:
        with gr.Row(elem_id="slots"):
            self.slots["content"] = Slot(wiring, self.form, "content")
            swap = gr.Button("⇄ Swap", size="sm", scale=0, min_width=0, elem_id="swap")
            self.slots["style"] = Slot(wiring, self.form, "style")
        wiring.on([swap.click], self._swap, outputs=self.controls)

    def _build_basics(self, wiring: Wiring) -> None:
        self.form.build_words()
        self.sent = wiring.view("sent", {"edit": self._edit_prompt}, outputs=self.controls)
        with gr.Column(elem_classes="settles"):
            self.form.build_strength()
            settled = gr.Button(elem_classes="settled")
        self.button = wiring.view("go", {"create": self._create, "stop": self._stop}, self.controls)
        wiring.on([settled.click], self._redraw, self.controls, mode="always_last")

    def _build_folded(self, wiring: Wiring) -> None:
        with gr.Accordion("Blend in a second style", open=False), gr.Row():
            self.slots["blend"] = Slot(wiring, self.form, "blend")
            self.form.build_blend()
        with gr.Accordion("Prompts by block", open=False):
            self.form.build_block_prompts()
        with gr.Accordion("More settings", open=False):
            self.form.build_settings()
        with gr.Accordion("Training settings", open=False):
            self.form.build_training()
            relearn = gr.Button("Learn the pictures above with these settings", size="sm")
        wiring.on([relearn.click], self._relearn, self.controls, self.controls)
        sampler, steps = self.form.controls["sampler"], self.form.controls["steps"]
        wiring.on([sampler.select], self._suit_steps, [sampler], [steps])

    def show(self, event: PageEvent) -> None:
        """Set every control to what the workspace remembers."""
        event.updates |= self.form.updates(event.workspace.form)
        for slot in self.slots.values():
            slot.show_crop(event)

    def restore(self, event: PageEvent, recipe: Recipe) -> None:
        """Fill the slots and the controls so that Create draws this recipe."""
        recipe = event.studio.recipes.relinked(recipe)
        ids = [part.adapter if part else "" for part in (recipe.content, *recipe.styles[:2])]
        fill_slots(event, dict(zip_longest(self.slots, map(event.studio.library.find_card, ids))))
        event.remember_in("form", values_of(recipe, event.studio))
        self.show(event)
        event.tab, event.notice = "create", "The settings are restored."
        if missing := [part.name for part in recipe.ingredients if part.adapter not in event.workspace.slots.values()]:
            raise InputError(f"The settings are restored, but not {' or '.join(missing)}: add that picture again.")
        if self._recipe(event, self.form.defaults | event.workspace.form).id != recipe.id:
            event.notice = "The settings are restored as nearly as this page and model allow."

    def _paint(self, event: PageEvent) -> None:
        values, recipe, problem, label = self.form.read(event), None, "", "Create"
        try:
            recipe = self._recipe(event, values)
            tasks = event.studio.plan.results([Output.result(recipe)])
            seconds = (event.studio.plan.seconds(tasks) or 0) * values["count"]
            if any(task.preparatory for task in tasks):
                label = "Create once learned"
            elif seconds >= 2:
                label = f"Create (about {duration(seconds)})"
        except InputError as error:
            problem = str(error)
        drawing = any(
            state.active for state in event.states([output.key for output in event.workspace.outputs]).values()
        )
        event.updates[self.sent] = event.render("sent", recipe=recipe)
        event.updates[self.button] = event.render("button", label=label, problem=problem, drawing=drawing)

    def _cards(self, event: PageEvent) -> dict[Role, Card]:
        return {role: card for role, slot in self.slots.items() if (card := slot.card(event))}

    def _recipe(self, event: PageEvent, values: Values) -> Recipe:
        if not (cards := self._cards(event)) and not (values["words"] or "").strip():
            raise InputError("Add a content picture and a style picture, or try an example.")
        return recipe_of(values, cards, event.studio)

    def _note(self, event: PageEvent) -> None:
        if event.tab:  # Until then, the controls hold defaults that must not replace what the workspace remembers.
            event.remember(form=self.form.read(event))

    def _create(self, event: PageEvent) -> None:
        self._note(event)
        self.result_pane.draw(event, self._recipe(event, event.workspace.form), int(event.workspace.form["count"]))

    def _stop(self, event: PageEvent) -> None:
        event.studio.stop(event.workspace.outputs)

    def _redraw(self, event: PageEvent) -> None:
        """After the slider has moved: the picture in the result pane again, if it is of what the slots hold."""
        self._note(event)
        if (shown := self.result_pane.shown(event)) and self._cards(event):
            recipe = self._recipe(event, event.workspace.form).but(seed=shown.recipe.seed)
            if _adapters(recipe) == _adapters(shown.recipe) and recipe.id != shown.recipe.id:
                self.result_pane.draw(event, recipe)

    def _swap(self, event: PageEvent) -> None:
        slots = event.workspace.slots
        event.remember_in("slots", {"content": slots.get("style", ""), "style": slots.get("content", "")})
        for slot in self.slots.values():
            slot.show_crop(event)

    def _edit_prompt(self, event: PageEvent) -> None:
        recipe = self._recipe(event, self.form.read(event))
        self._set(event, {"words": recipe.main_prompt, "exact": True})
        event.notice = "Edit the prompt above. [c] stands for the content, and [s] for the style."

    def _suit_steps(self, event: PageEvent) -> None:
        self._set(event, {"steps": event.site.spec.profile.sampling.using(self.form.read(event)["sampler"]).steps})

    def _set(self, event: PageEvent, values: Values) -> None:
        event.remember_in("form", values)
        event.updates |= self.form.updates(values)

    def _relearn(self, event: PageEvent) -> None:
        self._note(event)
        for slot in self.slots.values():
            slot.relearn(event)

    def _example(self, event: PageEvent) -> None:
        for slot, name in zip(self.slots.values(), EXAMPLES[event.number % len(EXAMPLES)], strict=False):
            path = bundled("assets") / "examples" / name
            slot.place(event, event.studio.intake.pictures([path], slot.training(event)))
        self._create(event)

    def _restore_result(self, event: PageEvent) -> None:
        self.restore(event, event.studio.library.recipe(event.clicked))

    def _restore_upload(self, event: PageEvent) -> None:
        with event.uploads(self.dropped) as paths:
            for path in paths:
                self.restore(event, Recipe.from_png(path))


def _adapters(recipe: Recipe) -> Sequence[str]:
    return [part.adapter for part in recipe.ingredients]
