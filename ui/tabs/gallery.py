"""The Gallery tab: all results, batches and studies."""

from collections.abc import Sequence
from typing import NamedTuple

import gradio as gr

from blora_core.errors import InputError
from blora_core.store.gallery import Entry, Gallery, is_study
from blora_core.store.marks import mark_of, marked, marks, save_mark
from blora_core.store.packing import summary, unpack
from blora_core.store.search import index_of
from blora_core.store.study import open_study
from blora_core.values import wording
from blora_core.values.methods import training_by
from blora_core.values.text import clean_name

from ..parts.learning import place
from ..parts.restoring import open_in_create
from ..parts.result_pane import forget_results
from ..parts.study_pane import show_study
from ..runtime.event import PageEvent
from ..runtime.wiring import Action, Wiring

PAGE = 36
READING_SECONDS = 0.1  # Of each request, while the search's index is behind.
SHELVES = {"all": "All", "results": "Results", "batches": "Batches", "studies": "Studies", "starred": "Starred"}


class Tile(NamedTuple):
    entry: Entry
    title: str
    details: str
    covers: Sequence[str]

    @property
    def group(self) -> bool:
        return self.entry.key.startswith(("batches/", "studies/"))


def build_gallery(wiring: Wiring) -> None:
    clicks: dict[str, Action] = {
        "shelf": lambda event: event.remember(shelf=event.click.id, inside="", selected=()),
        "enter": lambda event: event.remember(inside=event.click.id, selected=()),
        "enlarge": lambda event: event.remember(enlarged=event.click.id),
        "close": lambda event: event.remember(enlarged=""),
        "select": _select,
        "select-all": lambda event: event.remember(selected=[entry.key for entry in _listed(event)]),
        "select-none": lambda event: event.remember(selected=()),
        "star": _star,
        "file": _add_to_project,
        "unfile": _take_from_project,
        "rename": _rename_project,
        "delete": _delete,
        "restore": open_in_create,
        "study": _open_study,
        "drop": _unpack,
        "feedback": _learn_from_picks,
    }
    with wiring.page("Gallery"), gr.Column(elem_classes="dense"):
        hint = "Search names and words"
        wiring.control("gallery-search", gr.Textbox("", label=hint, placeholder=hint, container=False, max_lines=1))
        wiring.view("gallery", _paint, clicks)


def _paint(event: PageEvent) -> str:
    library, workspace, search = event.studio.library, event.workspace, event.form["gallery-search"]
    gallery, every_mark = Gallery(library), marks(library)
    projects = sorted({name for mark in every_mark.values() for name in mark.projects})
    unread = index_of(library).catch_up(gallery.entries, READING_SECONDS)
    event.busy |= bool(unread or event.studio.jobs.wants(event.studio.owner))
    entries = _listed(event)
    page, paging = event.paged("gallery", entries, PAGE, f"{workspace.shelf} {workspace.inside} {search}")
    return event.render(
        "gallery",
        workspace=workspace,
        window=event.window.name,
        shelves=SHELVES | {f"project {name}": name for name in projects},
        tiles=[_tile(gallery, entry) for entry in page],
        starred={key for key, mark in every_mark.items() if mark.starred},
        count=len(entries),
        paging=paging,
        search=search,
        unread=unread,
        opened=_tile(gallery, Entry(0, workspace.inside, ())) if workspace.inside else None,
        large=_large(event, gallery, entries),
    )


def _listed(event: PageEvent) -> Sequence[Entry]:
    library, shelf = event.studio.library, event.workspace.shelf
    gallery = Gallery(library)
    if event.workspace.inside:
        entries: Sequence[Entry] = gallery.alone(gallery.pictures(event.workspace.inside))
    elif shelf in ("all", "results", "batches", "studies"):
        entries = gallery.entries if shelf == "all" else [entry for entry in gallery.entries if entry.shelf == shelf]
    else:
        entries = sorted(gallery.alone(marked(library, event.workspace.project)), reverse=True)
    return index_of(library).find(entries, event.form["gallery-search"])


def _tile(gallery: Gallery, entry: Entry) -> Tile:
    pictures = gallery.pictures(entry.key)
    count = f"{len(pictures)} picture{'s' * (len(pictures) != 1)}"
    try:
        if is_study(entry.key):
            study = open_study(gallery.library, entry.key)
            return Tile(entry, study.title, f"{'Batch' if study.kind == 'batch' else 'Study'} · {count}", pictures[:4])
        recipe = gallery.library.recipe(pictures[0] if pictures else entry.key)
    except InputError:
        return Tile(entry, "This cannot be opened", "It is damaged, or was just deleted", [])
    title = (
        f"{wording.heading(recipe)}, {wording.typed_words(recipe)}"
        if recipe.refs and wording.typed_words(recipe)
        else wording.heading(recipe)
    )
    return Tile(entry, title, f"Batch · {count}" if pictures[1:] else wording.details(recipe), pictures[:4])


def _large(event: PageEvent, gallery: Gallery, entries: Sequence[Entry]) -> dict[str, object] | None:
    """The picture in the large view, and those before and after it in the whole list."""
    key = event.workspace.enlarged
    try:
        recipe, (entry,) = gallery.library.recipe(key), gallery.alone([key])
    except (InputError, ValueError):
        return None
    keys = [member for listed in entries for member in listed.members if not is_study(member)]
    place = keys.index(key) if key in keys else len(keys)
    before, after = keys[place - 1] if place else "", "".join(keys[place + 1 : place + 2])
    return {"entry": entry, "recipe": recipe, "before": before, "after": after}


def _targets(event: PageEvent) -> list[str]:
    """The files that a button acts on. The selection is this window's own."""
    keys = event.workspace.selected if event.click.id == "selected" else [event.click.id]
    return Gallery(event.studio.library).files(*keys)


def _select(event: PageEvent) -> None:
    selected, key = event.workspace.selected, event.click.id
    event.remember(selected=[other for other in selected if other != key] if key in selected else [*selected, key])


def _star(event: PageEvent) -> None:
    library = event.studio.library
    for key in _targets(event):
        save_mark(library, mark_of(library, key).but(starred=event.click.answer == "on"))


def _add_to_project(event: PageEvent) -> None:
    library, name, keys = event.studio.library, clean_name(event.click.answer), _targets(event)
    for mark in (mark_of(library, key) for key in keys):
        save_mark(library, mark.but(projects=mark.projects | {name}))
    event.remember(selected=())
    event.notice = f"Added {len(keys)} to the project {name}."


def _take_from_project(event: PageEvent) -> None:
    library = event.studio.library
    for mark in (mark_of(library, key) for key in _targets(event)):
        save_mark(library, mark.but(projects=mark.projects - {event.click.answer}))
    event.remember(selected=())


def _rename_project(event: PageEvent) -> None:
    library, old, new = event.studio.library, event.click.id.removeprefix("project "), clean_name(event.click.answer)
    for mark in (mark_of(library, key) for key in marked(library, old)):
        save_mark(library, mark.but(projects=mark.projects - {old} | {new}))
    event.remember(shelf=f"project {new}")


def _delete(event: PageEvent) -> None:
    studio, keys = event.studio, _targets(event)
    results = [key for key in keys if key.startswith("results/")]
    studio.delete_results(results)
    forget_results(event, results)
    for key in filter(is_study, keys):
        try:
            study = open_study(studio.library, key)
        except InputError:  # It is damaged, or gone.
            studio.library.remove([key])
        else:
            studio.delete_study(study)
    event.remember(selected=(), enlarged=event.click.answer)
    if any(key.startswith("cells/") for key in keys):
        event.notice = "A study's pictures stay for as long as the study does. Delete the study to remove them."


def _learn_from_picks(event: PageEvent) -> None:
    """StyleDrop's feedback round."""
    library, usual = event.studio.library, event.site.spec.profile.training
    keys = Gallery(library).pictures(*_targets(event))
    name = next((style.name for key in keys[:1] for style in library.recipe(key).styles), "Style").partition(" (")[0]
    card = event.studio.intake.pictures(
        [*map(library.path, keys)], training_by("styledrop", usual), name=f"{name}, refined"
    )
    place(event, "style", card)
    event.remember(selected=(), tab="create")


def _unpack(event: PageEvent) -> None:
    with event.uploads() as paths:
        added = [key for path in paths for key in unpack(event.studio.library, path, event.studio.intake.check_total)]
    event.notice = summary(added)


def _open_study(event: PageEvent) -> None:
    study = open_study(event.studio.library, event.click.id)
    show_study(event, {"lab": "lab", "batch": "create"}.get(study.kind, "compare"), study)
