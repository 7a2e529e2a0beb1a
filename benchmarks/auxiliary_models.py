"""A model's companions with random weights, in the layouts of the real files."""

from typing import Any

import torch
from diffusers import ControlNetModel
from torch import Tensor, nn
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection


def few_step_lora(unet: Any, rank: int = 64) -> dict[str, Tensor]:
    """As SDXL-Lightning's: kohya's keys, alpha 8, and every layer of the blocks, convolutions included."""
    tensors, generator = dict[str, Tensor](), torch.Generator().manual_seed(0)
    for name, layer in unet.named_modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and "block" in name:
            outputs, *inputs = layer.weight.shape
            key = f"lora_unet_{name.replace('.', '_')}"
            down = torch.randn(rank, *inputs, generator=generator) / layer.weight[0].numel() ** 0.5
            up = torch.randn(outputs, rank, *[1] * (len(inputs) - 1), generator=generator) / 30
            tensors |= {f"{key}.lora_down.weight": down, f"{key}.lora_up.weight": up, f"{key}.alpha": torch.tensor(8)}
    return {name: value.half() for name, value in tensors.items()}


def random_controlnet(unet: Any) -> Any:
    """With output layers that are not zero, as a new one's are."""
    with torch.device(unet.device):
        net = ControlNetModel.from_unet(unet, load_weights_from_unet=False)
    for layer in (*net.controlnet_down_blocks, net.controlnet_mid_block, net.controlnet_cond_embedding.conv_out):
        layer.reset_parameters()
    return nn.Module.to(net, unet.dtype).requires_grad_(False).eval()


def random_ip_adapter(unet: Any, embedding: int) -> dict[str, Tensor]:
    """With the real file's keys: one pair of matrices for each cross-attention, by its place among all attentions."""
    width = unet.config.cross_attention_dim
    layers: dict[str, nn.Module] = {
        "image_proj.proj": nn.Linear(embedding, 4 * width),
        "image_proj.norm": nn.LayerNorm(width),
    }
    for number, name in enumerate(unet.attn_processors):
        if ".attn2." in name:
            outputs = unet.get_submodule(name.removesuffix(".processor")).to_k.out_features
            layers |= {f"ip_adapter.{number}.to_{part}_ip": nn.Linear(width, outputs, bias=False) for part in "kv"}
    return {f"{name}.{part}": value for name, layer in layers.items() for part, value in layer.state_dict().items()}


def random_image_encoder(*, full_size: bool) -> Any:
    """CLIP's ViT-H/14, or a tiny one."""
    width, layers, heads, embedding = (1280, 32, 16, 1024) if full_size else (32, 2, 2, 24)
    shape = {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
    }
    return CLIPVisionModelWithProjection(
        CLIPVisionConfig(**shape, projection_dim=embedding, patch_size=14)
    ).requires_grad_(False)
