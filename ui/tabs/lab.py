"""The Lab tab: the experiments behind the method, on one's own pictures."""

from itertools import combinations_with_replacement

import gradio as gr

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.store.study import Study
from blora_core.studies import lab
from blora_core.values.blocks import Block

from ..parts.picker import Picker
from ..parts.study_pane import Launcher, StudyPane
from ..runtime.event import PageEvent
from ..runtime.wiring import Wiring
from ..runtime.workspace import Role
from .create import Create

_PAIRS = {a if a == b else f"{a}+{b}": (a, b) for a, b in combinations_with_replacement(Block, 2)}


class Lab:
    def __init__(self, wiring: Wiring, create: Create) -> None:
        profile = wiring.site.spec.profile
        with wiring.page("Lab"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.picker = Picker(wiring, "lab", several=False)
                with gr.Accordion("Which blocks learn a picture?", open=False):
                    hint = "The content is learned once for each pair, and redrawn. The paper found W4+W5 best."
                    first = ["W2", "W4", "W5", "W2+W4", "W2+W5", "W4+W5"]
                    self.pairs = gr.Dropdown(
                        list(_PAIRS), value=first, multiselect=True, label="Pairs of blocks", info=hint
                    )
                    every = gr.Button(f"Choose all {len(_PAIRS)}", size="sm")
                    Launcher(wiring, "pairs-start", "Start the block study", self._block_pairs, [self.pairs])
                with gr.Accordion("Which block reads what?", open=False):
                    inside, outside = (f"A {profile.subjects[n]} made of {profile.materials[n]}" for n in (0, -1))
                    hint = "Whatever changes in a column is decided by that block."
                    self.inside = gr.Textbox(inside, label="Prompt for one block", info=hint)
                    self.outside = gr.Textbox(outside, label="Prompt for the rest")
                    Launcher(wiring, "probe-start", "Start the probe", self._probe, [self.inside, self.outside])
                with gr.Accordion("Does naming the subject help?", open=False):
                    hint = "Both pictures are learned with their word and without. The paper found that it hurts."
                    self.content_word = gr.Textbox(label="The content is a", placeholder="dog", info=hint, max_lines=1)
                    self.style_word = gr.Textbox(label="The style is a", placeholder="painting", max_lines=1)
                    Launcher(
                        wiring,
                        "class-start",
                        "Start the class study",
                        self._classes,
                        [self.content_word, self.style_word],
                    )
            with gr.Column(scale=3, min_width=320):
                StudyPane(wiring, "lab", create.restore, create.controls)
        wiring.on([every.click], self._every_pair, outputs=[self.pairs])
        wiring.repaint_on([self.pairs, self.inside, self.outside, self.content_word, self.style_word])

    def _every_pair(self, event: PageEvent) -> None:
        event.values[self.pairs] = event.updates[self.pairs] = list(_PAIRS)

    def _block_pairs(self, event: PageEvent) -> Study:
        return lab.block_pairs(
            event.studio, self._card(event, "content"), [_PAIRS[n] for n in event.values[self.pairs]]
        )

    def _probe(self, event: PageEvent) -> Study:
        return lab.prompt_probe(event.studio, event.values[self.inside] or "", event.values[self.outside] or "")

    def _classes(self, event: PageEvent) -> Study:
        content_word, style_word = ((event.values[box] or "").strip() for box in (self.content_word, self.style_word))
        return lab.class_names(
            event.studio, self._card(event, "content"), content_word, self._card(event, "style"), style_word
        )

    def _card(self, event: PageEvent, role: Role) -> Card:
        for card in self.picker.chosen(event, role):
            return card
        raise InputError(f"Choose a {role} picture above.")
