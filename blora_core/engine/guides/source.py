"""Starting from a picture's latents (SDEdit, Meng et al., 2022), and keeping them outside a mask."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ...values.recipe import Recipe
from ...values.source import steps_taken
from ..model import Model
from ..noise import varied
from . import Guide, Start


class Redraw(Guide):
    """diffusers' img2img, with its order of random draws."""

    def __init__(self, model: Model, recipe: Recipe, picture: Image.Image, strength: float) -> None:
        model.turn_to("drawing")
        generator, (mean, std) = torch.Generator().manual_seed(recipe.seed), model.vae.encode(picture)
        sampled = mean + std * torch.randn(mean.shape, generator=generator).to(mean.device)
        self.latents, self.strength = (sampled * model.vae.scale).to(model.device), strength
        self.noise = varied(torch.randn(mean.shape, generator=generator), recipe.variations).to(model.device)

    def begin(self, start: Start) -> Start:
        scheduler, count = start.scheduler, len(start.scheduler.timesteps)
        first = count - steps_taken(count, self.strength)
        if hasattr(scheduler, "set_begin_index"):  # DDIM keeps no count of its steps.
            scheduler.set_begin_index(first)
        latents = scheduler.add_noise(self.latents, self.noise, scheduler.timesteps[first : first + 1])
        return Start(scheduler, self.noise, latents, first)


class Keep(Guide):
    """Blended latent diffusion (Avrahami et al., 2023): what is restyled is drawn to suit what is kept."""

    def __init__(self, model: Model, picture: Image.Image, mask: Image.Image) -> None:
        self.kept = (model.vae.encode(picture).mean * model.vae.scale).to(model.device)
        restyled = torch.from_numpy(np.array(mask))[None, None] / 255
        self.restyled = F.max_pool2d(restyled, model.vae.factor).to(model.device)

    def after_step(self, start: Start, index: int, latents: Tensor) -> Tensor:
        following = start.scheduler.timesteps[index + 1 : index + 2]
        kept: Tensor = start.scheduler.add_noise(self.kept, start.noise, following) if len(following) else self.kept
        return kept.lerp(latents, self.restyled)
