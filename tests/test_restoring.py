"""Any recipe, restored on the page and created, is the same recipe."""

import gradio as gr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blora_core import InputError
from blora_core.store.sharing import Sharing
from blora_core.values.blocks import Block
from blora_core.values.framing import Shape
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Sampling
from blora_core.values.source import Composition
from blora_core.values.text import decimals, file_name
from ui.parts.restoring import on_screen, restore
from ui.runtime.event import Click, PageEvent
from ui.runtime.links import Links
from ui.runtime.site import Site
from ui.runtime.wiring import Wiring
from ui.runtime.workspace import Window
from ui.tabs.create import Create

from .support import BOAT, CAT, EMBER, NIGHT

WEIGHTS = st.floats(0, 3) | st.sampled_from([0, 0.45, 1])
PIECES = st.sampled_from(["A ", "[c]", "[s]", " in [s] style", " of", " gold", " ", "\n", "the "])
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=5).map("".join)
SAMPLINGS = st.builds(
    Sampling,
    sampler=st.sampled_from(["euler", "dpm++", "ddim"]),
    steps=st.sampled_from([1, 8, 20, 50]),
    guidance=st.floats(0, 30),
)


@pytest.fixture(scope="module")
def event(mini):
    sharing = Sharing(mode="local")
    site = Site(mini.config, mini.spec, sharing, mini.jobs, Links(mini.config, sharing))
    with gr.Blocks():
        Create(wiring := Wiring(site))
    for path in (CAT, BOAT, NIGHT, EMBER):
        mini.intake.files([path])
    mini.intake.added.clear()
    return PageEvent(site, mini, Window(mini.library, "desk"), wiring.defaults(), Click(), None, 0)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_any_recipe_restored_and_created_is_the_same_recipe(event, data):
    studio, draw = event.studio, data.draw
    cards = st.sampled_from(studio.library.cards())
    content = draw(st.none() | st.builds(lambda card, weight: card.as_content(weight), cards, WEIGHTS))
    try:
        recipe = Recipe(
            model=studio.spec.model,
            size=(128, 128),
            content=content and content.but(blocks=draw(st.sampled_from([["W4"], ["W4"], ["W4", "W5"]]))),
            styles=draw(st.lists(st.builds(lambda card, weight: card.as_style(weight), cards, WEIGHTS), max_size=4)),
            keep_colours=draw(WEIGHTS),
            prompt=draw(TEXTS),
            negative=draw(TEXTS),
            preset=draw(st.integers(1, 5)),
            block_prompts=draw(st.dictionaries(st.sampled_from(Block), TEXTS, max_size=2)),
            seed=draw(st.integers(0, 2**63 - 1)),
            sampling=draw(SAMPLINGS),
        )
    except InputError:
        return
    if photo := draw(st.none() | cards):
        asked = Composition(keep_layout=draw(st.floats(0, 1)), redraw=draw(st.sampled_from([None, None, 0.2])))
        recipe = recipe.but(source=studio.recipes.source(photo, asked), across=draw(st.floats(0, 1)))
    recipe = recipe.but(variations=draw(st.lists(st.integers(0, 99), max_size=2)))
    if draw(st.booleans()):
        size = draw(st.none() | st.sampled_from([(768, 1365), (33, 8192), (990, 316)]))
        recipe = studio.recipes.finished(recipe, Shape(size=size)).with_choices({"brush": draw(st.floats(0.25, 4))})

    restore(event, recipe)

    assert on_screen(event) == recipe


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0,8", "0.8"),
        ("1,2", "1.2"),
        ("0,8; 1,2", "0.8 1.2"),
        ("0,8, 1", "0.8 1"),
        ("0.4,0.6", "0.4 0.6"),
        ("1, 2,", "1 2"),
        ("0,1,2", "0 1 2"),
    ],
)
def test_a_decimal_comma_makes_one_number(typed, meant):
    assert decimals(typed) == meant.split()


@given(st.text())
def test_any_text_makes_a_harmless_file_name(text):
    name = file_name(text)

    assert len(name.encode()) <= 50
    assert not set(name) & set('/\\:*?"<>|\0 ')
    assert not name.startswith((".", "-"))
