"""A few-step LoRA, such as SDXL-Lightning's (Lin et al., 2024), which reaches nearly every layer."""

from typing import Any

import torch
from safetensors.torch import load_file

from ..downloads import auxiliary_file
from ..values.settings import AuxiliaryModel


def with_lora(pipe: Any, lora: AuxiliaryModel) -> Any:
    """A twin of the UNet that shares its weights, so that mixes reach it and the LoRA never reaches the original.

    Adding the LoRA into the weights instead would take a second copy of all of them, to put them back from.
    """
    tensors, alphas = pipe.lora_state_dict(load_file(auxiliary_file(lora)), unet_config=pipe.unet.config)
    with torch.device("meta"):
        twin = type(pipe.unet).from_config(pipe.unet.config)
    twin.load_state_dict(pipe.unet.state_dict(), assign=True)
    pipe.load_lora_into_unet(tensors, alphas, twin)
    return twin.requires_grad_(False).eval()
