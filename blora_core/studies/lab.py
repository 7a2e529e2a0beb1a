"""The supplement's ablations: which blocks learn what, which block reads what, and what a class word does.

They are about the model, so their pictures have no finish.
"""

from collections.abc import Collection

from ..errors import InputError
from ..requests.request import Picture, Request
from ..requests.samples import reconstruction
from ..store.card import Card
from ..store.study import Heading, Study
from ..studio import Studio
from ..values.blocks import Block
from ..values.methods import METHODS
from ..values.training import B_LORA, USUAL_PROMPT, Training
from .grid import Grid
from .table import study_of

PROBE_SEEDS = (0, 1)


def block_pairs(studio: Studio, card: Card, pairs: Collection[tuple[Block, Block]]) -> Study:
    """Figures 7 and 8: each cell redraws the picture from its row's and its column's block alone."""
    if not pairs:
        raise InputError("Choose at least one pair of blocks.")

    def redrawn(pair: tuple[Block, Block]) -> Request:
        variant = card.trained_with(_training(studio, card).but(blocks=pair))
        return reconstruction(variant, studio.spec).with_pictures(lambda picture: picture.but(card=card.id))

    requests = {(min(pair), max(pair)): redrawn(pair) for pair in pairs}
    rows, columns = (sorted(set(side)) for side in zip(*requests, strict=True))
    return study_of(
        studio,
        ([requests.get((row, column)) for column in columns] for row in rows),
        title=f"Block pairs for {card.label}",
        kind="lab",
        note="Look for the cell that is most like the original: its two blocks hold the most of a picture.",
        rows=[Heading.of(card).but(label=block) for block in rows],
        columns=[Heading(label=block) for block in columns],
    )


def prompt_probe(studio: Studio, inside: str, outside: str) -> Study:
    """One prompt goes to a single block and the other to the rest, with no adapter."""
    if not (inside.strip() and outside.strip()):
        raise InputError("Give both prompts.")
    plain = Request(prompt=outside, no_finish=True)
    probes = [plain, *(plain.but(block_prompt={block: inside}) for block in Block)]
    return study_of(
        studio,
        ([probe.but(seed=seed) for probe in probes] for seed in PROBE_SEEDS),
        title=f"“{inside[:200]}” in one block, “{outside[:200]}” in the rest",
        kind="lab",
        note="Compare each column with the first. A block that changes the subject holds content; the look, style.",
        rows=[Heading(label=f"Seed {seed}") for seed in PROBE_SEEDS],
        columns=[Heading(label=label) for label in ("No block", *Block)],
    )


def class_names(studio: Studio, content: Card, content_word: str, style: Card, style_word: str) -> Study:
    """Figure 9: three prompts for adapters trained with a class word, and the paper's way, without."""
    if not (content_word.strip() and style_word.strip()):
        raise InputError("Give a class word for each picture, such as dog or painting.")

    def learned_as(card: Card, word: str) -> Picture:
        return Picture.of(card).but(training=_training(studio, card).but(prompt=f"{USUAL_PROMPT} {word}".strip()))

    named = Request(content=learned_as(content, content_word), styles=(learned_as(style, style_word),))
    plain = Request(content=learned_as(content, ""), styles=(learned_as(style, ""),))
    trials = [
        ("With class words", named, "A [c] in [s] style"),
        ("With class words", named, f"A [c] {content_word} in [s] style"),
        ("With class words", named, f"A [c] {content_word} in [s] {style_word} style"),
        ("Without", plain, "A [c] in [s] style"),
    ]
    return study_of(
        studio,
        [[request.but(prompt=prompt, no_finish=True) for _, request, prompt in trials]],
        title=f"Class words for {content.label} and {style.label}",
        kind="lab",
        note="Compare the last cell with the others. A class word tends to pull your subject towards an ordinary one.",
        rows=[Heading.of(content)],
        columns=[Heading.of(style).but(label=f"{how}: {prompt}") for how, _, prompt in trials],
    )


def _training(studio: Studio, card: Card) -> Training:
    """The card's own settings for B-LoRA, with the paper's blocks and prompt."""
    if not card.learned_by:
        raise InputError(f"{card.name} was imported without its picture, so it cannot be learned again.")
    usual = studio.spec.profile.training
    own = card.origin.training if card.learned_by == B_LORA else None
    return (own or usual).but(blocks=usual.blocks, prompt=usual.prompt)


def methods(studio: Studio, grid: Grid) -> Study:
    """Figure 2: a row for each pair, and a column for each of the grid's methods that the model can do."""
    profile = studio.spec.profile
    notes = [METHODS[method].why_not(profile) for method in grid.method]
    possible = [method for method, problem in zip(grid.method, notes, strict=True) if not problem]
    if not possible:
        raise InputError(" ".join(notes) or "Choose at least one method.")
    files = [card.name for card in grid.content + grid.style if not card.learned_by]
    notes += [f"{name} is an adapter file, which no method learns anew." for name in files[:5]]
    notes.append(profile.methods_note)
    study = grid.but(files=(), rows=("content", "style", "alpha", "seed"), columns=("method",), method=possible).study(
        studio
    )
    return study.but(
        kind="lab",
        title=f"Methods for {study.title.partition(': ')[2]}",
        note=" ".join(filter(None, [study.note, *notes])),
    )
