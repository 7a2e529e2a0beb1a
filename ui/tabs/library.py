"""The Library tab: a card for every learned picture, with its versions, and for every imported adapter."""

from functools import partial

import gradio as gr

from blora_core.values.adapter import Adapter, Origin, read_adapter

from ..parts.learning import cancel_learning, clicked_card, retry_learning
from ..parts.placing import place_version
from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring
from ..runtime.workspace import Role

PAGE = 12


def build_library(wiring: Wiring) -> None:
    clicks: dict[str, Action] = {
        "content": partial(_use, "content"),
        "style": partial(_use, "style"),
        "choose": lambda event: event.studio.cards.choose(clicked_card(event)),
        "rename": lambda event: event.studio.cards.rename(clicked_card(event), event.click.answer),
        "delete": lambda event: event.studio.cards.delete(clicked_card(event)),
        "delete-all": lambda event: event.studio.cards.delete_versions(clicked_card(event)),
        "again": _again,
        "stop": cancel_learning,
        "retry": retry_learning,
    }
    with wiring.page("Library"), gr.Column(elem_classes="dense"):
        search = gr.Textbox("", label="Search the library", placeholder="Search by name", container=False, max_lines=1)
        wiring.control("library-search", search)
        with gr.Accordion("Import an adapter", open=False):
            with gr.Row():
                hint = "The text it was trained with, such as [v42]. A file from this studio has its own."
                wiring.control("trigger", gr.Textbox("", label="Trigger", info=hint, max_lines=1))
                hint, example = "Instead of a file. Its page's address will do.", "lora-library/B-LoRA-teddybear"
                wiring.control(
                    "hub-id", gr.Textbox("", label="Hugging Face id", info=hint, placeholder=example, max_lines=1)
                )
            wiring.control(
                "whole", gr.Checkbox(False, label="Keep all of it, and not just its content and style blocks")
            )
            wiring.view("import", _paint_import, {"drop": _import_files, "download": _import_from_hub})
        wiring.view("cards", _paint, clicks)


def _paint(event: PageEvent) -> str:
    studio, search = event.studio, event.form["library-search"]
    families, paging = event.paged("library", studio.cards.families(search), PAGE, search)
    cards = [versions[0] for versions in families]
    samples = {card.id: studio.cards.samples(card) for card in cards}
    states = event.states([*(card.key for card in cards), *(s.key for own in samples.values() for s in own.values())])
    # An import, or an adapter from the command line, gets its samples when it is first looked at.
    for card in cards:
        unasked = any(states[sample.key].kind == "stopped" for sample in samples[card.id].values())
        if unasked and states[card.key].kind == "ready":
            studio.draw_samples(card)
            event.busy = True
    question = studio.cards.dependants().delete_question
    context = {
        "samples": samples,
        "states": states,
        "question": question,
        "price_of_another": studio.cards.price_of_another,
        "paging": paging,
        "search": search,
    }
    return event.render("cards", families=families, **context)


def _paint_import(event: PageEvent) -> str:
    done, total = event.studio.cards.download_progress()
    event.busy |= bool(total)
    return event.render("import", done=done, total=total)


def _use(role: Role, event: PageEvent) -> None:
    place_version(event, role, clicked_card(event))
    event.remember(tab="create")


def _again(event: PageEvent) -> None:
    event.notice = f"{event.studio.cards.train_again(clicked_card(event)).label} is being learned, as a new version."
    event.remember_in("pages", {"library": ("", 0)})


def _import_files(event: PageEvent) -> None:
    with event.uploads() as paths:
        for path in paths:
            _import(event, read_adapter(path, verify=True, whole=event.form["whole"]), path.stem)


def _import_from_hub(event: PageEvent) -> None:
    _import(event, *event.studio.cards.download(event.form["hub-id"], whole=event.form["whole"]))


def _import(event: PageEvent, adapter: Adapter, name: str) -> None:
    """A trigger is for one file, and only for one that has none."""
    trigger = event.form["trigger"] if adapter.origin.trigger == Origin().trigger else None
    card = event.studio.cards.imported(adapter, name, trigger)
    event.notice = f"Imported {card.label}, with the trigger {card.origin.trigger}. {adapter.left_out}"
    event.fill({"trigger": "", "whole": False})
    event.remember_in("pages", {"library": ("", 0)})
