"""The Gallery tab: all results, batches and studies."""

from collections.abc import Sequence
from typing import NamedTuple

import gradio as gr

from blora_core.errors import InputError
from blora_core.studio import FOLDERS, Entry, Shelves, is_study
from blora_core.values import wording
from blora_core.values.text import clean_name, counted
from blora_core.values.training import STYLEDROP

from ..parts.placing import place_version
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
    shelves, workspace, search = event.studio.shelves, event.workspace, event.form["gallery-search"]
    marks, selected = shelves.marks(), workspace.selected
    projects = sorted({name for mark in marks.values() for name in mark.projects})
    unread = shelves.catch_up(READING_SECONDS)
    event.busy |= bool(unread or event.studio.under_way())
    entries = _listed(event)
    page, paging = event.paged("gallery", entries, PAGE, f"{workspace.shelf} {workspace.inside} {search}")
    handing_over = (workspace.project or workspace.shelf == "starred") and not workspace.inside
    return event.render(
        "gallery",
        workspace=workspace,
        window=event.window.desk.window,
        shelves=SHELVES | {f"project {name}": name for name in projects},
        tiles=[_tile(shelves, entry) for entry in page],
        starred={key for key, mark in marks.items() if mark.starred},
        count=len(entries),
        paging=paging,
        search=search,
        unread=unread,
        handing_over=handing_over,
        missing=shelves.what_is_missing(workspace.project) if handing_over and not unread else "",
        question=selected
        and shelves.delete_question(selected, f"the {len(selected)} selected, with all their pictures"),
        opened=_tile(shelves, Entry(0, workspace.inside, ())) if workspace.inside else None,
        large=_large(event, shelves, entries),
    )


def _listed(event: PageEvent) -> Sequence[Entry]:
    shelves, workspace = event.studio.shelves, event.workspace
    if workspace.inside:
        entries: Sequence[Entry] = shelves.entries_for(shelves.pictures(workspace.inside))
    elif workspace.shelf in ("all", *FOLDERS):
        entries = shelves.entries(workspace.shelf.removeprefix("all"))
    else:
        entries = sorted(shelves.entries_for(shelves.marked(workspace.project)), reverse=True)
    return shelves.search(entries, event.form["gallery-search"])


def _tile(shelves: Shelves, entry: Entry) -> Tile:
    pictures = shelves.pictures(entry.key)
    count = counted(len(pictures), "picture")
    try:
        if is_study(entry.key):
            study = shelves.study(entry.key)
            return Tile(entry, study.title, f"{'Batch' if study.kind == 'batch' else 'Study'} · {count}", pictures[:4])
        recipe = shelves.output(pictures[0] if pictures else entry.key).recipe
    except InputError:
        return Tile(entry, "This cannot be opened", "It is damaged, or was just deleted", [])
    words = wording.typed_words(recipe) if recipe.refs else ""
    title = ", ".join(filter(None, [wording.heading(recipe), words]))
    return Tile(entry, title, f"Batch · {count}" if pictures[1:] else wording.details(recipe), pictures[:4])


def _large(event: PageEvent, shelves: Shelves, entries: Sequence[Entry]) -> dict[str, object] | None:
    """The picture in the large view, and those before and after it in the whole list."""
    key = event.workspace.enlarged
    try:
        recipe, (entry,) = shelves.output(key).recipe, shelves.entries_for([key])
    except (InputError, ValueError):
        return None
    keys = [member for listed in entries for member in listed.members if not is_study(member)]
    place = keys.index(key) if key in keys else len(keys)
    return {
        "entry": entry,
        "recipe": recipe,
        "before": keys[place - 1] if place else "",
        "after": "".join(keys[place + 1 : place + 2]),
        "question": shelves.can_delete(key) and shelves.delete_question([key], wording.caption(recipe)),
    }


def _chosen(event: PageEvent) -> Sequence[str]:
    """The entries that a button acts on. The selection is this window's own."""
    return event.workspace.selected if event.click.id == "selected" else [event.click.id]


def _chosen_files(event: PageEvent) -> list[str]:
    return event.studio.shelves.files(*_chosen(event))


def _select(event: PageEvent) -> None:
    selected, key = event.workspace.selected, event.click.id
    event.remember(selected=[other for other in selected if other != key] if key in selected else [*selected, key])


def _star(event: PageEvent) -> None:
    event.studio.shelves.star(_chosen_files(event), starred=event.click.answer == "on")


def _add_to_project(event: PageEvent) -> None:
    name, keys = clean_name(event.click.answer), _chosen_files(event)
    event.studio.shelves.refile(keys, into=name)
    event.remember(selected=())
    event.notice = f"Added {len(keys)} to the project {name}."


def _take_from_project(event: PageEvent) -> None:
    event.studio.shelves.refile(_chosen_files(event), out_of=event.click.answer)
    event.remember(selected=())


def _rename_project(event: PageEvent) -> None:
    shelves, old, new = event.studio.shelves, event.click.id.removeprefix("project "), clean_name(event.click.answer)
    shelves.refile(shelves.marked(old), out_of=old, into=new)
    event.remember(shelf=f"project {new}")


def _delete(event: PageEvent) -> None:
    keys = _chosen(event)
    deleted = event.studio.shelves.delete(*keys)
    forget_results(event, deleted)
    event.remember(selected=(), enlarged=event.click.answer)
    if any(key.startswith("cells/") for key in set(keys).difference(deleted)):
        event.notice = "A study's pictures stay for as long as the study does. Delete the study to remove them."


def _learn_from_picks(event: PageEvent) -> None:
    """StyleDrop's feedback round."""
    shelves, training = event.studio.shelves, STYLEDROP.settings(event.site.spec.profile.training)
    keys = shelves.pictures(*_chosen(event))
    styles = (style.name for key in keys[:1] for style in shelves.output(key).recipe.styles)
    name = next(styles, "Style").partition(" (")[0]
    place_version(event, "style", event.studio.cards.of_stored(keys, training, f"{name}, refined"))
    event.remember(selected=(), tab="create")


def _unpack(event: PageEvent) -> None:
    with event.uploads() as paths:
        event.notice = event.studio.shelves.unpack(paths)


def _open_study(event: PageEvent) -> None:
    study = event.studio.shelves.study(event.click.id)
    show_study(event, {"lab": "lab", "batch": "create"}.get(study.kind, "compare"), study)
