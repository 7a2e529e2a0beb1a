"""Writes a diffusers folder's weights under the names of a single-file SDXL checkpoint."""

import re

import torch
from safetensors.torch import load_file

UNET_PARTS = {
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "add_embedding.linear_1": "label_emb.0.0",
    "add_embedding.linear_2": "label_emb.0.2",
    "^conv_in": "input_blocks.0.0",
    "conv_norm_out": "out.0",
    "^conv_out": "out.2",
    r"(resnets.\d).norm1": r"\1.in_layers.0",
    r"(resnets.\d).norm2": r"\1.out_layers.0",
    "conv1": "in_layers.2",
    "conv2": "out_layers.3",
    "time_emb_proj": "emb_layers.1",
    "conv_shortcut": "skip_connection",
    r"down_blocks.(\d).(resnets|attentions).(\d)": lambda m: (
        f"input_blocks.{3 * int(m[1]) + int(m[3]) + 1}.{int(m[2] != 'resnets')}"
    ),
    r"up_blocks.(\d).(resnets|attentions).(\d)": lambda m: (
        f"output_blocks.{3 * int(m[1]) + int(m[3])}.{int(m[2] != 'resnets')}"
    ),
    r"down_blocks.(\d).downsamplers.0.conv": lambda m: f"input_blocks.{3 * int(m[1]) + 3}.0.op",
    r"up_blocks.(\d).upsamplers.0": lambda m: f"output_blocks.{3 * int(m[1]) + 2}.2",
    r"mid_block.resnets.(\d)": lambda m: f"middle_block.{2 * int(m[1])}",
    "mid_block.attentions.0": "middle_block.1",
}
VAE_PARTS = {
    "conv_shortcut": "nin_shortcut",
    "conv_norm_out": "norm_out",
    r"down_blocks.(\d).resnets": r"down.\1.block",
    r"down_blocks.(\d).downsamplers.0": r"down.\1.downsample",
    r"up_blocks.(\d).(resnets|upsamplers.0)": lambda m: (
        f"up.{3 - int(m[1])}.{'block' if m[2] == 'resnets' else 'upsample'}"
    ),
    r"mid_block.resnets.(\d)": lambda m: f"mid.block_{int(m[1]) + 1}",
    "mid_block.attentions.0": "mid.attn_1",
    "group_norm": "norm",
    "to_out.0": "proj_out",
    "to_([qkv])": r"\1",
}
OPEN_CLIP_PARTS = {
    r"^text_model\.": "",
    "embeddings.position_embedding.weight": "positional_embedding",
    "embeddings.token_embedding": "token_embedding",
    "final_layer_norm": "ln_final",
    "encoder.layers": "transformer.resblocks",
    "layer_norm": "ln_",
    "fc1": "c_fc",
    "fc2": "c_proj",
    "self_attn": "attn",
}


def renamed(path, prefix, parts):
    tensors = {}
    for name, value in load_file(next(path.glob("*.safetensors"))).items():
        for pattern, replacement in parts.items():
            name = re.sub(pattern, replacement, name)
        tensors[prefix + name] = value
    return tensors


def single_file(folder):
    second = renamed(folder / "text_encoder_2", prefix := "conditioner.embedders.1.model.", OPEN_CLIP_PARTS)
    second[f"{prefix}text_projection"] = second.pop(f"{prefix}text_projection.weight").T.contiguous()
    for name in [name for name in second if "q_proj." in name]:
        second[name.replace("q_proj.", "in_proj_")] = torch.cat(
            [second.pop(name.replace("q_proj", f"{m}_proj")) for m in "qkv"]
        )
    first = renamed(folder / "text_encoder", "conditioner.embedders.0.transformer.text_model.", {r"^text_model\.": ""})
    vae = renamed(folder / "vae", "first_stage_model.", VAE_PARTS)
    vae |= {name: value[..., None, None] for name, value in vae.items() if "attn_1" in name and value.ndim == 2}
    return renamed(folder / "unet", "model.diffusion_model.", UNET_PARTS) | vae | first | second
