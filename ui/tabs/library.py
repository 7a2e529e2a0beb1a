"""The Library tab: every learned picture and imported adapter, as cards."""

from functools import partial

import gradio as gr

from blora_core.store.card import Card
from blora_core.store.intake import clean_name
from blora_core.values.adapter import Adapter, read_adapter

from ..runtime.event import Visit, matching, paged
from ..runtime.wiring import Action, Frame
from ..runtime.workspace import Role
from .create import Create

PAGE = 12


class LibraryTab:
    def __init__(self, frame: Frame, create: Create) -> None:
        self.create = create
        clicks: dict[str, Action] = {
            "content": partial(self._use, "content"),
            "style": partial(self._use, "style"),
            "rename": lambda visit: self._save(visit, _card(visit).but(name=clean_name(visit.answer))),
            "delete": lambda visit: visit.studio.delete(_card(visit)),
            "again": self._again,
            "stop": lambda visit: visit.studio.stop([_card(visit).key]),
            "retry": lambda visit: visit.studio.learn(_card(visit)),
            "page": lambda visit: visit.remember(library_page=visit.number),
        }
        with frame.page("Library"):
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
            self.view = frame.view("cards", clicks, outputs=create.controls)
            frame.paints(self._paint, self.view, reads=[self.search])
        frame.on([self.search.change], lambda visit: visit.remember(library_page=0), mode="always_last")
        frame.on([self.file.upload], self._import_file, [self.file, self.trigger], [self.file])
        frame.on([download.click, self.hub_id.submit], self._import_from_hub, [self.hub_id, self.trigger])

    def _paint(self, visit: Visit) -> None:
        studio, search = visit.studio, visit.values[self.search] or ""
        cards, paging = paged(matching(visit.cards, search), visit.desk.library_page, PAGE)
        samples = {card.id: studio.samples(card) for card in cards}
        states = visit.states(
            [*(card.key for card in cards), *(s.key for shots in samples.values() for s in shots.values())]
        )
        # An import, or an adapter from the command line, gets its samples when it is first looked at.
        if unasked := [
            card for card in cards if any(states[shot.key].kind == "stopped" for shot in samples[card.id].values())
        ]:
            studio.draw_samples(unasked)
        visit.updates[self.view] = visit.render(
            "cards", cards=cards, samples=samples, states=states, paging=paging, search=search
        )

    def _use(self, role: Role, visit: Visit) -> None:
        self.create.slots[role].place(visit, _card(visit))
        visit.tab = "create"

    def _save(self, visit: Visit, card: Card) -> None:
        visit.studio.library.save_card(card)

    def _again(self, visit: Visit) -> None:
        visit.notice = f"{visit.studio.train_again(_card(visit)).name} is being learned afresh, as a new card."
        visit.remember(library_page=0)

    def _import_file(self, visit: Visit) -> None:
        with visit.uploads(self.file) as paths:
            for path in paths:
                self._import(visit, read_adapter(path), path.stem)

    def _import_from_hub(self, visit: Visit) -> None:
        reference = visit.values[self.hub_id] or ""
        self._import(visit, visit.studio.intake.download(reference), reference.strip("/ ").rpartition("/")[2])

    def _import(self, visit: Visit, adapter: Adapter, name: str) -> None:
        card = visit.studio.intake.adapter(adapter, name, visit.values[self.trigger])
        visit.notice = f"Imported {card.name}, with the trigger {card.origin.trigger}. {adapter.left_out}"
        visit.remember(library_page=0)


def _card(visit: Visit) -> Card:
    return visit.studio.library.card(visit.clicked)
