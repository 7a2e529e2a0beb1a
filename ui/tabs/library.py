"""The Library tab: every learned picture and imported adapter, as cards."""

from functools import partial

import gradio as gr

from blora_core.store.card import Card
from blora_core.store.hub import HubAdapter
from blora_core.store.intake import clean_name
from blora_core.store.study import References
from blora_core.values.adapter import Adapter, read_adapter

from ..parts.learning import cancel_learning, retry_learning
from ..runtime.event import PageEvent, matching, paged
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role
from .create import Create

PAGE = 12


class LibraryTab:
    def __init__(self, wiring: Wiring, create: Create) -> None:
        self.create = create
        clicks: dict[str, Action] = {
            "content": partial(self._use, "content"),
            "style": partial(self._use, "style"),
            "rename": lambda event: self._save(event, _card(event).but(name=clean_name(event.answer))),
            "delete": lambda event: event.studio.delete(_card(event)),
            "again": self._again,
            "stop": lambda event: cancel_learning(event, _card(event)),
            "retry": lambda event: retry_learning(event, _card(event)),
            "page": lambda event: event.remember(library_page=event.number),
        }
        with wiring.page("Library"):
            self.search = gr.Textbox(
                label="Search the library", placeholder="Search by name", container=False, max_lines=1, elem_id="search"
            )
            with gr.Accordion("Import an adapter", open=False):
                hint = "The text it was trained with, such as [v42]. Leave it empty for a file from this studio."
                self.trigger = gr.Textbox(label="Trigger", info=hint, max_lines=1)
                with gr.Row():
                    self.file = gr.File(label="A B-LoRA or SDXL LoRA (.safetensors)", elem_id="import", height=130)
                    with gr.Column():
                        example = "lora-library/B-LoRA-teddybear"
                        self.hub_id = gr.Textbox(label="Or a Hugging Face id", placeholder=example, max_lines=1)
                        download = gr.Button("Import from Hugging Face")
            self.view = wiring.view("cards", clicks, outputs=create.controls)
            wiring.paints(self._paint, self.view, reads=[self.search])
        wiring.on([self.search.change], lambda event: event.remember(library_page=0), mode="always_last")
        wiring.on([self.file.upload], self._import_file, [self.file, self.trigger], [self.file])
        wiring.on([download.click, self.hub_id.submit], self._import_from_hub, [self.hub_id, self.trigger])

    def _paint(self, event: PageEvent) -> None:
        studio, search = event.studio, event.values[self.search] or ""
        found = list(matching(event.cards, search)) if search else event.cards
        cards, paging = paged(found, event.workspace.library_page, PAGE)
        samples = {card.id: studio.recipes.samples(card) for card in cards}
        states = event.states(
            [*(card.key for card in cards), *(s.key for outputs in samples.values() for s in outputs.values())]
        )
        # An import, or an adapter from the command line, gets its samples when it is first looked at.
        for card in cards:
            unasked = any(states[sample.key].kind == "stopped" for sample in samples[card.id].values())
            if unasked and states[card.key].kind == "ready":
                studio.draw_samples(card)
                event.busy = True
        waiting, studies = studio.awaited(), References(studio.library)
        questions = {card.id: _delete_question(card, waiting[card.key], studies.count(card.key)) for card in cards}
        event.updates[self.view] = event.render(
            "cards", cards=cards, samples=samples, states=states, questions=questions, paging=paging, search=search
        )

    def _use(self, role: Role, event: PageEvent) -> None:
        self.create.slots[role].place(event, _card(event))
        event.tab = "create"

    def _save(self, event: PageEvent, card: Card) -> None:
        event.studio.library.save_card(card)

    def _again(self, event: PageEvent) -> None:
        event.notice = f"{event.studio.train_again(_card(event)).name} is being learned afresh, as a new card."
        event.remember(library_page=0)

    def _import_file(self, event: PageEvent) -> None:
        with event.uploads(self.file) as paths:
            for path in paths:
                self._import(event, read_adapter(path, verify=True), path.stem)

    def _import_from_hub(self, event: PageEvent) -> None:
        adapter = HubAdapter.parse(event.values[self.hub_id] or "")
        self._import(event, event.studio.intake.download(adapter), adapter.name)

    def _import(self, event: PageEvent, adapter: Adapter, name: str) -> None:
        card = event.studio.intake.adapter(adapter, name, event.values[self.trigger])
        event.notice = f"Imported {card.name}, with the trigger {card.origin.trigger}. {adapter.left_out}"
        event.remember(library_page=0)


def _card(event: PageEvent) -> Card:
    return event.studio.library.card(event.clicked)


def _delete_question(card: Card, results: int, studies: int) -> str:
    sentences = [f"Delete {card.name}?"]
    if results:
        sentences.append(
            f"{'A result that is' if results == 1 else f'{results} results that are'} waiting for it will stop."
        )
    if studies:
        sentences.append(
            f"{'A comparison' if studies == 1 else f'{studies} comparisons'} can then draw no more with it."
        )
    return " ".join([*sentences, "Finished pictures stay."])
