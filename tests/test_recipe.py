import pytest

from blora_core.values.blocks import Block
from blora_core.values.prompts import compose

from .support import house, tiny_recipe

FULL, C, S = "A [v1] in [v2] style", "A [v1]", "A [v2]"


@pytest.mark.parametrize(
    ("preset", "w4", "w5", "others"),
    [(1, FULL, FULL, FULL), (2, C, S, S), (3, C, S, C), (4, C, FULL, FULL), (5, FULL, S, FULL)],
)
def test_the_presets_are_the_supplements(preset, w4, w5, others):
    assert tiny_recipe(preset=preset).block_texts == dict.fromkeys(Block, others) | {"W4": w4, "W5": w5}


def test_a_preset_falls_back_on_the_main_prompt_where_a_slot_is_empty():
    texts = tiny_recipe(styles=[], preset=2, prompt="A [c] of gold", block_prompts={"W0": "a fox"}).block_texts

    assert texts == dict.fromkeys(Block, "A [v1] of gold") | {"W4": C, "W0": "a fox"}


def test_a_trigger_is_inserted_as_it_is():
    odd = house.as_content().but(trigger=r"\1 [s]")

    assert tiny_recipe(content=odd).main_text == r"A \1 [s] in [v2] style"


@pytest.mark.parametrize(
    ("words", "content", "style", "prompt"),
    [
        ("", True, True, "A [c] in [s] style"),
        ("", True, False, "A [c]"),
        ("made of gold", True, False, "A [c] made of gold"),
        ("Watercolor painting of", True, False, "Watercolor painting of [c]"),
        ("playing with a ball", True, True, "A [c] playing with a ball in [s] style"),
        ("backpack", False, True, "A backpack in [s] style"),
        ("an owl", False, True, "an owl in [s] style"),
        ("[c] at night", True, True, "[c] at night"),
    ],
)
def test_words_go_into_the_prompt_that_the_slots_call_for(words, content, style, prompt):
    assert compose(words, content=content, style=style) == prompt
