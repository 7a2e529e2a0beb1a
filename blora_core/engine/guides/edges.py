"""Following a picture's Canny edges with a ControlNet (Zhang et al., 2023)."""

from functools import partial
from typing import Any

import cv2
import diffusers
import numpy as np
import torch
from accelerate import cpu_offload
from PIL import Image

from ...downloads import weights_folder
from ...errors import InputError
from ...values.settings import AuxiliaryModel
from ..conditioning import Conditioning, Control
from ..denoiser import Denoiser
from ..model import Model
from . import Guide

THRESHOLDS = 100, 200


class Edges(Guide):
    def __init__(self, model: Model, controlnet: AuxiliaryModel, picture: Image.Image, scale: float) -> None:
        edges = torch.from_numpy(cv2.Canny(np.asarray(picture), *THRESHOLDS)) / 255
        self.control, self._model, self._resident = None, model, not model.plan.offload_controlnet
        model.turn_to("drawing")
        if edges.any():  # Told that there are none, it would draw a blank.
            net = model.auxiliary_model("controlnet", controlnet, partial(load_controlnet, model, controlnet))
            tensors = (edges.repeat(1, 3, 1, 1), torch.tensor(scale))
            self.control = Control(net, *(tensor.to(model.device, model.dtype) for tensor in tensors))

    def steer(self, conditioning: Conditioning, denoiser: Denoiser) -> Conditioning:
        if self.control and self._resident:
            self.control.net.to(self._model.device)  # A learning may have moved it off the card.
        return conditioning._replace(control=self.control)


def load_controlnet(model: Model, controlnet: AuxiliaryModel) -> Any:
    folder = weights_folder(controlnet)
    variant = "fp16" if any(folder.glob("*.fp16.safetensors")) else None
    net = diffusers.ControlNetModel.from_pretrained(folder, variant=variant, dtype=model.dtype, use_safetensors=True)
    if any(net.config[name] != model.unet.config[name] for name in ("cross_attention_dim", "addition_embed_type")):
        raise InputError(f"The ControlNet {controlnet.name} was made for another architecture.")
    net.requires_grad_(False).eval()
    return cpu_offload(net, model.device) if model.plan.offload_controlnet else net.to(model.device)
