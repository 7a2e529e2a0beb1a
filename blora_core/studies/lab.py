"""The supplement's ablations: which blocks learn what, which block reads what, and what a class word does.

They are about the model, so their pictures have no finish.
"""

from collections.abc import Collection
from functools import partial

from ..errors import InputError
from ..store.card import Card
from ..store.study import Heading, Study
from ..studio import Studio
from ..values.blocks import Block
from ..values.methods import why_not
from .grid import Grid

PROBE_SEEDS = (0, 1)


def block_pairs(studio: Studio, card: Card, pairs: Collection[tuple[Block, Block]]) -> Study:
    """Figures 7 and 8: each cell redraws the picture from its row's and its column's block alone."""
    if not pairs:
        raise InputError("Choose at least one pair of blocks.")
    cards = {(min(pair), max(pair)): _variant(studio, card, blocks=pair) for pair in pairs}
    rows, columns = (sorted(set(side)) for side in zip(*cards, strict=True))
    recipes = {pair: studio.recipes.reconstruction(variant) for pair, variant in cards.items()}
    return Study(
        title=f"Block pairs for {card.label}",
        kind="lab",
        note="Look for the cell that is most like the original: its two blocks hold the most of a picture.",
        rows=tuple(Heading.of(card).but(label=block) for block in rows),
        columns=tuple(Heading(label=block) for block in columns),
        cells=tuple(tuple(recipes.get((row, column)) for column in columns) for row in rows),
        cards=tuple(cards.values()),
    )


def prompt_probe(studio: Studio, inside: str, outside: str) -> Study:
    """One prompt goes to a single block and the other to the rest, with no adapter."""
    if not (inside.strip() and outside.strip()):
        raise InputError("Give both prompts.")
    choices = [{}, *({block: inside} for block in Block)]
    return Study(
        title=f"“{inside[:200]}” in one block, “{outside[:200]}” in the rest",
        kind="lab",
        note="Compare each column with the first. A block that changes the subject holds content; the look, style.",
        rows=tuple(Heading(label=f"Seed {seed}") for seed in PROBE_SEEDS),
        columns=tuple(Heading(label=label) for label in ("No block", *Block)),
        cells=tuple(
            tuple(studio.recipes.new(prompt=outside, block_prompts=own, seed=seed, finish=False) for own in choices)
            for seed in PROBE_SEEDS
        ),
    )


def class_names(studio: Studio, content: Card, content_word: str, style: Card, style_word: str) -> Study:
    """Figure 9: three prompts for adapters trained with a class word, and the paper's way, without."""
    if not (content_word.strip() and style_word.strip()):
        raise InputError("Give a class word for each picture, such as dog or painting.")
    named = (
        _variant(studio, content, prompt=f"A [v] {content_word}"),
        _variant(studio, style, prompt=f"A [v] {style_word}"),
    )
    plain = _variant(studio, content), _variant(studio, style)
    trials = [
        ("With class words", named, "A [c] in [s] style"),
        ("With class words", named, f"A [c] {content_word} in [s] style"),
        ("With class words", named, f"A [c] {content_word} in [s] {style_word} style"),
        ("Without", plain, "A [c] in [s] style"),
    ]
    unfinished = partial(studio.recipes.new, size=studio.recipes.reconstruction(plain[0]).size, finish=False)
    return Study(
        title=f"Class words for {content.label} and {style.label}",
        kind="lab",
        note="Compare the last cell with the others. A class word tends to pull your subject towards an ordinary one.",
        rows=(Heading.of(content),),
        columns=tuple(Heading.of(style).but(label=f"{how}: {prompt}") for how, _, prompt in trials),
        cells=(tuple(unfinished(c.as_content(), [s.as_style()], prompt=p) for _, (c, s), p in trials),),
        cards=(*named, *plain),
    )


def _variant(studio: Studio, card: Card, **changes: object) -> Card:
    """The card's pictures under its own settings, with the paper's blocks and prompt unless they are changed."""
    usual = studio.spec.profile.training
    training = (
        (card.origin.training or usual)
        .but(blocks=usual.blocks, prompt=usual.prompt, method=usual.method)
        .but(**changes)
    )
    return card.trained_with(training).but(lab=True)


def methods(studio: Studio, grid: Grid) -> Study:
    """Figure 2: a row for each pair, and a column for each of the grid's methods that the model can do."""
    profile = studio.spec.profile
    notes = [why_not(method, profile) for method in grid.method]
    possible = [method for method, problem in zip(grid.method, notes, strict=True) if not problem]
    if not possible:
        raise InputError(" ".join(notes) or "Choose at least one method.")
    if profile.finish:
        notes.append("This model was built to split by block, so its ranking of methods means nothing for SDXL.")
    study = grid.but(rows=("content", "style", "alpha", "seed"), columns=("method",), method=possible).study(studio)
    return study.but(
        kind="lab",
        title=f"Methods for {study.title.partition(': ')[2]}",
        note=" ".join(filter(None, [study.note, *notes])),
    )
