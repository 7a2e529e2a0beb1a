"""The spellings that LoRA files give to the same matrices."""

import re
from collections.abc import Sequence
from typing import Literal

from .blocks import Block

Layout = Literal["diffusers", "kohya"]
Part = Literal["down", "up", "alpha"]

# Stability's own code, and so kohya's, numbers the same transformers differently.
_SGM_NAMES = {
    "down_blocks.1.attentions.0": "input_blocks_4_1",
    "down_blocks.1.attentions.1": "input_blocks_5_1",
    "down_blocks.2.attentions.0": "input_blocks_7_1",
    "down_blocks.2.attentions.1": "input_blocks_8_1",
    "mid_block.attentions.0": "middle_block_1",
    **{f"up_blocks.{i // 3}.attentions.{i % 3}": f"output_blocks_{i}_1" for i in range(6)},
}
_PATHS = {name: path for block in Block for path in block.paths for name in (path.replace(".", "_"), _SGM_NAMES[path])}
_PARTS: dict[str, Part] = {"down": "down", "A": "down", "up": "up", "B": "up", "alpha": "alpha"}
_KEY = re.compile(
    rf"(?:lora_|unet_|base_model_model_|diffusion_model_)*(?P<path>{'|'.join(_PATHS)})"
    r"_(?:(?P<outer>proj_in|proj_out)|transformer_blocks_(?P<layer>\d+)_(?:(?P<inner>ff_net_0_proj|ff_net_2)|"
    r"(?P<attention>attn[12])_(?:processor_)?to_(?P<matrix>q|k|v|out)(?:_0)?))"
    r"_(?:lora_(?P<factor>down|up|A|B)(?:_default)?_weight|alpha)"
)


# By what only their keys hold.
_OTHER_KINDS = {
    "dora_scale|lora_magnitude": "a DoRA",
    "hada_w1": "a LoHa (LyCORIS)",
    "lokr_w": "a LoKr (LyCORIS)",
    "oft_(blocks|diag|R)": "an OFT adapter",
    r"on_input$|ia3_l": "an IA3 adapter",
    r"\.[ab][12]\.weight$": "a GLoRA (LyCORIS)",
    "^(clip_[lg]|emb_params)$": "a textual inversion",
    r"^(ip_adapter|image_proj)\.": "an IP-Adapter",
    r"^(control_model\.|controlnet_)": "a ControlNet",
    r"^(first_stage_model\.|conditioner\.)": "a whole model, which --model takes",
}


def other_kind(keys: Sequence[str]) -> str | None:
    """What a file with these keys is, if it is something that people mistake for a LoRA."""
    listing = "\n".join(keys)
    return next((kind for mark, kind in _OTHER_KINDS.items() if re.search(mark, listing, re.MULTILINE)), None)


def parse_key(key: str) -> tuple[str, Part] | None:
    """The UNet module that a key in any layout belongs to, if it is in a transformer, and which part it is."""
    found = _KEY.fullmatch(key.replace(".", "_"))
    if not found:
        return None
    matrix = "out.0" if found["matrix"] == "out" else found["matrix"]
    inner = found["inner"].replace("_", ".") if found["inner"] else f"{found['attention']}.to_{matrix}"
    module = found["outer"] or f"transformer_blocks.{found['layer']}.{inner}"
    return f"{_PATHS[found['path']]}.{module}", _PARTS[found["factor"] or "alpha"]


def spell_key(module: str, part: Part, layout: Layout) -> str:
    if layout == "diffusers":  # Also the official script's layout.
        return f"unet.{module}.lora.{part}.weight"
    return f"lora_unet_{module.replace('.', '_')}.{'alpha' if part == 'alpha' else f'lora_{part}.weight'}"
