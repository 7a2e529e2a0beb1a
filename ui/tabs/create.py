"""The Create tab: two slots, a slider and a button."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from blora_core.errors import InputError
from blora_core.installation import bundled
from blora_core.jobs.tasks import Learn, Shot, duration
from blora_core.store.card import Card
from blora_core.values.recipe import Recipe

from ..parts.form import Form, Values, recipe_of, values_of
from ..parts.result_pane import Stage
from ..parts.slot import Slot
from ..runtime.event import Visit
from ..runtime.wiring import Frame
from ..runtime.workspace import Role

EXAMPLES = [
    ("tabby.jpg", "starry-night.jpg"),
    ("coffee.jpg", "great-wave.jpg"),
    ("rocket.jpg", "the-scream.jpg"),
    ("tabby.jpg", "composition-vii.jpg"),
]


class Create:
    def __init__(self, frame: Frame) -> None:
        self.form = Form(frame.site.base.profile)
        self.slots: dict[Role, Slot] = {}
        # Filled once the tab is laid out. Listeners are attached later still, and see it whole.
        self.controls: list[Any] = []
        with frame.page("Create"), gr.Row(elem_id="create"):
            with gr.Column(scale=5, min_width=320):
                self._build_slots(frame)
                self._build_basics(frame)
                self._build_folded(frame)
            with gr.Column(scale=6, min_width=320):
                clicks = {"example": self._example, "restore": self._restore_result}
                self.stage = Stage(frame, EXAMPLES, clicks, self.controls)
                self.dropped = gr.File(
                    label="Drop a result's PNG here to restore its settings", elem_id="restore", height=40
                )
            frame.paints(self._paint, self.sent, self.button)
        self.controls += [*self.form.controls.values(), *(c for slot in self.slots.values() for c in slot.controls)]
        touched = [control.change for control in self.form.controls.values()]
        frame.on(touched, self._note, list(self.form.controls.values()), mode="always_last")
        frame.on([self.dropped.upload], self._restore_upload, [self.dropped], [self.dropped, *self.controls])

    def _build_slots(self, frame: Frame) -> None:
        with gr.Row(elem_id="slots"):
            self.slots["content"] = Slot(frame, self.form, "content")
            swap = gr.Button("⇄ Swap", size="sm", scale=0, min_width=0, elem_id="swap")
            self.slots["style"] = Slot(frame, self.form, "style")
        frame.on([swap.click], self._swap, outputs=self.controls)

    def _build_basics(self, frame: Frame) -> None:
        self.form.build_words()
        self.sent = frame.view("sent", {"edit": self._edit_prompt}, outputs=self.controls)
        with gr.Column(elem_classes="settles"):
            self.form.build_strength()
            settled = gr.Button(elem_classes="settled")
        self.button = frame.view("go", {"create": self._create, "stop": self._stop}, self.controls)
        frame.on([settled.click], self._redraw, self.controls, mode="always_last")

    def _build_folded(self, frame: Frame) -> None:
        with gr.Accordion("Blend in a second style", open=False), gr.Row():
            self.slots["blend"] = Slot(frame, self.form, "blend")
            self.form.build_blend()
        with gr.Accordion("Prompts by block", open=False):
            self.form.build_block_prompts()
        with gr.Accordion("More settings", open=False):
            self.form.build_settings()
        with gr.Accordion("Training settings", open=False):
            self.form.build_training()
            relearn = gr.Button("Learn the pictures above with these settings", size="sm")
        frame.on([relearn.click], self._relearn, self.controls, self.controls)
        sampler, steps = self.form.controls["sampler"], self.form.controls["steps"]
        frame.on([sampler.select], self._suit_steps, [sampler], [steps])

    def show(self, visit: Visit) -> None:
        """Set every control to what the desk remembers."""
        visit.updates |= self.form.updates(visit.desk.form)
        for slot in self.slots.values():
            slot.show_crop(visit)

    def restore(self, visit: Visit, recipe: Recipe) -> None:
        """Fill the slots and the controls so that Create draws this recipe."""
        parts = dict(zip(self.slots, (recipe.content, *recipe.styles), strict=False))
        cards = {role: visit.studio.library.find_card(part.adapter) for role, part in parts.items() if part}
        visit.remember(slots={role: card.id for role, card in cards.items() if card})
        visit.remember_in("form", values_of(recipe, visit.studio))
        self.show(visit)
        visit.tab, visit.notice = "create", "The settings are restored."
        if missing := [part.name for part in recipe.ingredients if part.adapter not in visit.desk.slots.values()]:
            raise InputError(f"The settings are restored, but not {' or '.join(missing)}: add that picture again.")
        if self._recipe(visit, self.form.defaults | visit.desk.form).id != recipe.id:
            visit.notice = "The settings are restored as nearly as this page and model allow."

    def _paint(self, visit: Visit) -> None:
        values, recipe, problem, label = self.form.read(visit), None, "", "Create"
        try:
            recipe = self._recipe(visit, values)
            tasks = visit.studio.plan_results([Shot.result(recipe)])
            if any(isinstance(task, Learn) for task in tasks):
                label = "Create once learned"
            elif (seconds := (visit.studio.estimate(tasks) or 0) * values["count"]) >= 2:
                label = f"Create (about {duration(seconds)})"
        except InputError as error:
            problem = str(error)
        drawing = any(state.active for state in visit.states([shot.key for shot in visit.desk.shots]).values())
        visit.updates[self.sent] = visit.render("sent", recipe=recipe)
        visit.updates[self.button] = visit.render("button", label=label, problem=problem, drawing=drawing)

    def _cards(self, visit: Visit) -> dict[Role, Card]:
        return {role: card for role, slot in self.slots.items() if (card := slot.card(visit))}

    def _recipe(self, visit: Visit, values: Values) -> Recipe:
        if not (cards := self._cards(visit)) and not (values["words"] or "").strip():
            raise InputError("Add a content picture and a style picture, or try an example.")
        return recipe_of(values, cards, visit.studio)

    def _note(self, visit: Visit) -> None:
        if visit.tab:  # Until then, the controls hold defaults that must not replace what the desk remembers.
            visit.remember(form=self.form.read(visit))

    def _create(self, visit: Visit) -> None:
        self._note(visit)
        self.stage.draw(visit, self._recipe(visit, visit.desk.form), int(visit.desk.form["count"]))

    def _stop(self, visit: Visit) -> None:
        visit.studio.stop([shot.key for shot in visit.desk.shots])

    def _redraw(self, visit: Visit) -> None:
        """After the slider has moved: the picture on the stage again, if it is of what the slots hold."""
        self._note(visit)
        if (shown := self.stage.shown(visit)) and self._cards(visit):
            recipe = self._recipe(visit, visit.desk.form).but(seed=shown.recipe.seed)
            if _adapters(recipe) == _adapters(shown.recipe) and recipe.id != shown.recipe.id:
                self.stage.draw(visit, recipe)

    def _swap(self, visit: Visit) -> None:
        slots = visit.desk.slots
        visit.remember_in("slots", {"content": slots.get("style", ""), "style": slots.get("content", "")})
        for slot in self.slots.values():
            slot.show_crop(visit)

    def _edit_prompt(self, visit: Visit) -> None:
        recipe = self._recipe(visit, self.form.read(visit))
        self._set(visit, {"words": recipe.main_prompt, "exact": True})
        visit.notice = "Edit the prompt above. [c] stands for the content, and [s] for the style."

    def _suit_steps(self, visit: Visit) -> None:
        self._set(visit, {"steps": visit.site.base.profile.sampling.using(self.form.read(visit)["sampler"]).steps})

    def _set(self, visit: Visit, values: Values) -> None:
        visit.remember_in("form", values)
        visit.updates |= self.form.updates(values)

    def _relearn(self, visit: Visit) -> None:
        self._note(visit)
        for slot in self.slots.values():
            slot.relearn(visit)

    def _example(self, visit: Visit) -> None:
        for slot, name in zip(self.slots.values(), EXAMPLES[visit.number % len(EXAMPLES)], strict=False):
            path = bundled("assets") / "examples" / name
            slot.place(visit, visit.studio.intake.pictures([path], slot.training(visit)))
        self._create(visit)

    def _restore_result(self, visit: Visit) -> None:
        self.restore(visit, visit.studio.library.recipe(visit.clicked))

    def _restore_upload(self, visit: Visit) -> None:
        with visit.uploads(self.dropped) as paths:
            for path in paths:
                self.restore(visit, Recipe.from_png(path))


def _adapters(recipe: Recipe) -> Sequence[str]:
    return [part.adapter for part in recipe.ingredients]
