import json
import pickle
import subprocess

import numpy as np
import pytest
import safetensors.numpy
import torch
from safetensors.torch import load_file, save_file

from benchmarks.processes import BLORA
from blora_core import InputError
from blora_core.cli import main
from blora_core.engine.sample import place
from blora_core.values.adapter import read_adapter

from .support import HOUSE, RECORDINGS, ROOT, error

PAIRS = read_adapter(HOUSE).pairs
LAYOUTS = ["double_prefix", "peft", "peft_alpha8_metadata", "kohya_diffusers_names", "kohya_sgm", "kohya_sgm_alpha1"]


def worst_error(adapter, scale=1):
    assert adapter.pairs.keys() == PAIRS.keys()
    return max(
        error(up @ down, scale * PAIRS[name].up @ PAIRS[name].down) for name, (down, up) in adapter.pairs.items()
    )


def saved(tmp_path, tensors, **metadata):
    save_file(tensors, path := tmp_path / "a.safetensors", metadata)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_the_same_weight_change(layout):
    adapter = read_adapter(RECORDINGS / f"layouts/{layout}.safetensors")

    assert worst_error(adapter) < 1e-6
    assert (adapter.origin.trigger, adapter.left_out) == ("[v]", "")


def test_the_kohya_export_is_what_diffusers_own_converter_writes(tmp_path):
    (tmp_path / "k.safetensors").write_bytes(read_adapter(HOUSE).to_bytes("kohya"))
    ours, theirs = (
        load_file(tmp_path / "k.safetensors"),
        load_file(RECORDINGS / "layouts/kohya_diffusers_names.safetensors"),
    )

    assert ours.keys() == theirs.keys()
    assert all(torch.equal(ours[key], theirs[key].float()) for key in ours)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bit_files_are_read(tmp_path, dtype):
    path, out = saved(tmp_path, {k: v.to(dtype) for k, v in load_file(HOUSE).items()}), tmp_path / "out.safetensors"

    # In a new process, where nothing else has taught NumPy bfloat16.
    subprocess.run([*BLORA, "convert", path, out, "--format", "kohya"], cwd=ROOT, check=True)

    assert worst_error(read_adapter(out)) < 1e-2


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz])
def test_eight_bit_floats_are_read_as_torch_reads_them(tmp_path, dtype):
    tensors = load_file(RECORDINGS / "layouts/kohya_sgm_alpha1.safetensors")
    small = {key: value if key.endswith("alpha") else value.to(dtype) for key, value in tensors.items()}
    widened = read_adapter(saved(tmp_path, {key: value.float() for key, value in small.items()})).fingerprint

    assert read_adapter(saved(tmp_path, small)).fingerprint == widened


@pytest.mark.parametrize("ending", ["scale_weight", "weight_scale"])
def test_eight_bit_floats_are_multiplied_by_the_scales_beside_them(tmp_path, ending):
    tensors = {}
    for key, weight in load_file(HOUSE).items():
        tensors[key.removesuffix("weight") + ending] = scale = weight.abs().max() / 448
        tensors[key] = (weight / scale).to(torch.float8_e4m3fn)

    adapter = read_adapter(saved(tmp_path, tensors))

    assert worst_error(adapter) < 0.1
    assert not adapter.left_out


@pytest.mark.parametrize(
    ("config", "scale"),
    [
        ({"unet.lora_alpha": 4, "unet.use_rslora": True}, 2),
        ({"unet.lora_alpha": 1, "unet.alpha_pattern": dict.fromkeys(["to_q", "to_k", "to_v", "to_out.0"], 12)}, 3),
    ],
)
def test_pefts_other_scales_are_applied(tmp_path, config, scale):
    path = saved(tmp_path, load_file(RECORDINGS / "layouts/peft.safetensors"), lora_adapter_metadata=json.dumps(config))

    assert worst_error(read_adapter(path), scale) < 1e-6


def test_a_full_lora_gives_its_two_blocks_and_says_what_was_left_out(tmp_path):
    extra = [
        "lora_te1_text_model_encoder_layers_0_self_attn_q_proj",
        "lora_unet_middle_block_1_transformer_blocks_0_attn1_to_q",
        "lora_unet_output_blocks_0_1_transformer_blocks_0_ff_net_2",
    ]
    tensors = {f"{name}.lora_{part}.weight": torch.ones(4, 4) for name in extra for part in ("down", "up")}

    adapter = read_adapter(saved(tmp_path, load_file(RECORDINGS / "layouts/kohya_sgm.safetensors") | tensors))

    assert worst_error(adapter) < 1e-6
    assert adapter.left_out == "Left out 6 tensors, from block W3, layers other than attention, the text encoders."


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t, key: {"weight": t[key]}, "not an adapter"),
        (lambda t, key: {k.replace("up_blocks.0", "up_blocks.3"): v for k, v in t.items()}, "architecture"),
        (lambda t, key: t | {key: t[key] * np.nan}, "non-finite"),
        (lambda t, key: t | {key: t[key][:1, :1].clone()}, "matching pair"),
        (lambda t, key: {k: v for k, v in t.items() if k != key}, "matching pair"),
        (lambda t, key: t | {"x.dora_scale": torch.ones(1)}, "DoRA"),
    ],
)
def test_a_bad_adapter_is_refused_with_its_cause(tmp_path, spoil, cause):
    tensors = load_file(HOUSE)

    with pytest.raises(InputError, match=cause):
        read_adapter(saved(tmp_path, spoil(tensors, next(iter(tensors)))))


@pytest.mark.parametrize(
    "data", [b"", pickle.dumps({"a": 1}), HOUSE.read_bytes()[:30_000]], ids=["empty", "pickle", "cut"]
)
def test_what_is_not_safetensors_is_refused(tmp_path, data):
    (tmp_path / "a.safetensors").write_bytes(data)

    with pytest.raises(InputError, match="is not the adapter itself, or it is incomplete: download it again"):
        read_adapter(tmp_path / "a.safetensors")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(InputError, match="newer"):
        read_adapter(saved(tmp_path, load_file(HOUSE), blora='{"format": 2, "novelty": 1}'))


def test_other_widths_do_not_fit_the_model(tiny, tmp_path):
    path = saved(tmp_path, {key: value.repeat(2, 2) for key, value in load_file(HOUSE).items()})

    with pytest.raises(InputError, match="another architecture"):
        place(tiny, read_adapter(path), "wide")


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("lora_unet_output_blocks_1_1_proj_in.hada_w1_a", "LoHa"),
        ("lora_unet_output_blocks_1_1_proj_in.lokr_w1", "LoKr"),
        ("lora_unet_output_blocks_1_1_proj_in.oft_blocks", "OFT"),
        ("clip_g", "textual inversion"),
        ("image_proj.proj.weight", "IP-Adapter"),
        ("first_stage_model.decoder.conv_in.bias", "whole model"),
    ],
)
def test_another_kind_of_file_is_called_by_its_name(tmp_path, key, kind):
    safetensors.numpy.save_file({key: np.zeros(1)}, tmp_path / "a.safetensors")

    with pytest.raises(InputError, match=kind):
        read_adapter(tmp_path / "a.safetensors")


@pytest.mark.parametrize(("half", "blocks"), [("content", ("W4",)), ("style", ("W5",))])
def test_either_half_is_exported_alone_in_a_file_that_a1111_lists(tmp_path, half, blocks):
    main(["convert", str(HOUSE), str(out := tmp_path / "a.safetensors"), "--format", "kohya", "--only", half])

    whole, part = read_adapter(HOUSE), read_adapter(out)
    assert part.blocks == blocks
    assert all(np.array_equal(pair.up, whole.pairs[name].up) for name, pair in part.pairs.items())
    with safetensors.safe_open(out, "np") as file:
        assert file.metadata()["ss_base_model_version"] == "sdxl_base_v1-0"
