"""Seeded property tests."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blora_core.engine.patch import merged
from blora_core.engine.sample import mix
from blora_core.values.adapter import Adapter, Origin, Pair, read_adapter
from blora_core.values.blocks import Block, block_of
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Sampling
from blora_core.values.training import Training

from .support import house, recorded_factors, rings, tiny_recipe

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
weights, sides = st.floats(0, 3), st.integers(4, 256).map(lambda eighths: 8 * eighths)
recipes = st.builds(
    tiny_recipe,
    content=st.builds(
        house.as_content().but, name=st.text(), trigger=st.text(min_size=1, max_size=100), weight=weights
    ),
    styles=st.lists(st.builds(rings.as_style, weights), min_size=1, max_size=3),
    keep_colours=weights,
    prompt=st.text(),
    negative=st.text(),
    preset=st.integers(1, 5),
    block_prompts=st.dictionaries(st.sampled_from(Block), st.text()),
    seed=st.integers(0, 2**63 - 1),
    size=st.tuples(sides, sides),
    sampling=st.builds(Sampling, steps=st.integers(1, 500), guidance=st.floats(0, 30)),
)
modules = st.builds(
    "{}.transformer_blocks.{}.attn{}.to_{}".format,
    st.sampled_from([path for block in Block for path in block.paths]),
    st.integers(0, 11),
    st.sampled_from("12"),
    st.sampled_from(["q", "k", "v", "out.0"]),
)


@seeded
@given(recipe=recipes)
def test_a_recipe_survives_its_png(tmp_path_factory, recipe):
    (path := tmp_path_factory.getbasetemp() / "a.png").write_bytes(recipe.to_png(Image.new("RGB", (1, 1))))

    assert Recipe.from_png(path) == recipe
    assert Recipe.from_png(path).id == recipe.id


@seeded
@given(
    ranks=st.dictionaries(modules, st.integers(1, 9), min_size=1),
    layouts=st.lists(st.sampled_from(["diffusers", "kohya"]), min_size=1, max_size=3),
)
def test_an_adapter_survives_any_chain_of_conversions(tmp_path_factory, ranks, layouts):
    draw = np.random.default_rng(0).standard_normal
    pairs = {name: Pair(draw((rank, 5), np.float32), draw((7, rank), np.float32)) for name, rank in ranks.items()}
    first = adapter = Adapter(pairs, Origin(training=Training(blocks=list(map(block_of, ranks)))))

    for layout in layouts:
        (path := tmp_path_factory.getbasetemp() / "a.safetensors").write_bytes(adapter.to_bytes(layout))
        adapter = read_adapter(path)

    assert (adapter.fingerprint, adapter.origin) == (first.fingerprint, first.origin)


@seeded
@given(content=weights, style=weights, colours=weights)
def test_mixing_is_linear_in_every_weight(tiny, content, style, colours):
    def change(content, style, colours):
        recipe = tiny_recipe(content=house.as_content(content), styles=[rings.as_style(style)], keep_colours=colours)
        before = torch.cat([layer.weight.flatten() for layer in tiny.targets.values()])
        with merged(mix(recipe, recorded_factors(tiny)), tiny.store):
            return torch.cat([layer.weight.flatten() for layer in tiny.targets.values()]) - before

    parts = content * change(1, 0, 0) + style * change(0, 1, 0) + colours * change(0, 0, 1)

    assert torch.allclose(change(content, style, colours), parts, atol=1e-6)
