"""The Lab tab: the experiments behind the method, on one's own pictures."""

from itertools import combinations_with_replacement

import gradio as gr

from blora_core.errors import InputError
from blora_core.studies import lab
from blora_core.studies.grid import Grid
from blora_core.studio import Card, Study
from blora_core.values.blocks import Block
from blora_core.values.methods import METHODS

from ..parts.picker import Picker
from ..parts.study_pane import build_launcher, build_study_pane
from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring
from ..runtime.workspace import Role

_PAIRS = {a if a == b else f"{a}+{b}": (a, b) for a, b in combinations_with_replacement(Block, 2)}


class Lab:
    def __init__(self, wiring: Wiring) -> None:
        with wiring.page("Lab"), gr.Row():
            with gr.Column(scale=2, min_width=320, elem_classes="dense"):
                self.picker = Picker(wiring, "lab")
                with gr.Accordion("Which method suits these pictures?", open=False):
                    self._build_methods(wiring)
                with gr.Accordion("Which blocks learn a picture?", open=False):
                    self._build_pairs(wiring)
                with gr.Accordion("Which block reads what?", open=False):
                    self._build_probe(wiring)
                with gr.Accordion("Does naming the subject help?", open=False):
                    self._build_classes(wiring)
            with gr.Column(scale=3, min_width=320):
                build_study_pane(wiring, "lab")

    def _build_methods(self, wiring: Wiring) -> None:
        def study(event: PageEvent) -> Study:
            roles = {role: self._cards(event, role) for role in ("content", "style")}
            ticked = [name for name in METHODS if name in event.form["lab-methods"]]
            return lab.methods(event.studio, Grid().but(**roles, method=ticked))

        choices = [(method.label, method.name) for method in METHODS.values()]
        hint = "Each marked content is drawn in each marked style."
        ticks = gr.CheckboxGroup(choices, value=[*METHODS], label="Methods", info=hint, elem_classes="pills")
        wiring.control("lab-methods", ticks)
        build_launcher(wiring, "methods-start", "Start the comparison", study)

    def _build_pairs(self, wiring: Wiring) -> None:
        def study(event: PageEvent) -> Study:
            pairs = [_PAIRS[name] for name in event.form["lab-pairs"]]
            return lab.block_pairs(event.studio, self._card(event, "content"), pairs)

        hint = "The content is learned once for each pair, and redrawn. The paper found W4+W5 best."
        first = ["W2", "W4", "W5", "W2+W4", "W2+W5", "W4+W5"]
        wiring.control(
            "lab-pairs", gr.Dropdown([*_PAIRS], value=first, multiselect=True, label="Pairs of blocks", info=hint)
        )
        wiring.view(
            "every-pair",
            lambda event: event.render("button", verb="all", label=f"Choose all {len(_PAIRS)}"),
            {"all": lambda event: event.fill({"lab-pairs": [*_PAIRS]})},
        )
        build_launcher(wiring, "pairs-start", "Start the block study", study)

    def _build_probe(self, wiring: Wiring) -> None:
        def study(event: PageEvent) -> Study:
            return lab.prompt_probe(event.studio, event.form["lab-inside"], event.form["lab-outside"])

        profile = wiring.site.spec.profile
        inside, outside = (f"A {profile.subjects[n]} made of {profile.materials[n]}" for n in (0, -1))
        wiring.control("lab-inside", gr.Textbox(inside, label="Prompt for one block"))
        wiring.control("lab-outside", gr.Textbox(outside, label="Prompt for the rest"))
        build_launcher(wiring, "probe-start", "Start the probe", study)

    def _build_classes(self, wiring: Wiring) -> None:
        def study(event: PageEvent) -> Study:
            content, style = self._card(event, "content"), self._card(event, "style")
            words = event.form["lab-content-word"].strip(), event.form["lab-style-word"].strip()
            return lab.class_names(event.studio, content, words[0], style, words[1])

        hint = "Both pictures are learned with their word and without. The paper found that it hurts."
        wiring.control("lab-content-word", gr.Textbox("", label="The content is a", placeholder="dog", info=hint))
        wiring.control("lab-style-word", gr.Textbox("", label="The style is a", placeholder="painting"))
        build_launcher(wiring, "class-start", "Start the class study", study)

    def _card(self, event: PageEvent, role: Role) -> Card:
        card, *others = self._cards(event, role)
        if others:
            raise InputError(f"This study takes one {role}, and {len(others) + 1} are marked.")
        return card

    def _cards(self, event: PageEvent, role: Role) -> list[Card]:
        if cards := self.picker.chosen(event, role):
            return cards
        raise InputError(f"Mark a picture above as the {role}.")
