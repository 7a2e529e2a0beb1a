"""B-LoRA's training (Frenkel et al., 2024): fit low-rank changes of a few blocks to one subject."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError
from ..values.adapter import Pair
from ..values.blocks import Block, block_of
from ..values.settings import Training
from .conditioning import Conditioning, LowRank
from .model import Model

AHEAD = 4  # Steps whose way down the UNet is run as one batch. No adapter of the paper's reaches it.


class RandomDraw(NamedTuple):
    """All that is random in a step."""

    picture: int
    posterior_noise: Tensor
    noise: Tensor
    timesteps: Tensor


class Example(NamedTuple):
    """A draw, taken as far as it goes without the adapter."""

    conditioning: Conditioning
    target: Tensor
    noisy: Tensor
    timesteps: Tensor
    features: Sequence[Tensor]  # What the way up takes, where the way down was run ahead. Otherwise empty.


class Step(NamedTuple):
    done: int
    loss: float
    gradient_norm: float  # Before clipping. Not finite when float16 overflowed and the update was skipped.


class Trainer:
    """Iterate to train. Between steps the UNet is untouched, so anything else may use it."""

    def __init__(self, model: Model, pictures: Sequence[Image.Image], prompt: str, training: Training) -> None:
        self.model, self.training, self.done = model, training, 0
        self.updating = False  # While it is, the weights and the count of steps disagree.
        self.posteriors = [[part.to(model.device) for part in model.vae.encode(picture)] for picture in pictures]
        states, pooled = model.encode_text(prompt)
        conditioning = model.denoiser.condition(
            states.expand(len(Block), -1, -1, -1), pooled, model.size_ids(pictures[0].size)
        )
        self.conditioning = [conditioning._replace(size=model.size_ids(picture.size)) for picture in pictures]
        batchable = len(pictures) == 1 and all(block.ascends for block in training.blocks)
        self.ahead = AHEAD if batchable and not model.plan.checkpointing else 1
        self.layers = {name: layer for name, layer in model.targets.items() if block_of(name) in training.blocks}
        if not self.layers:
            raise InputError(f"This model has no block {' or '.join(training.blocks)} to train.")
        # All 320 factors are views of one vector, so that casting, clipping and AdamW are one operation each.
        self.weights = self._initial_weights().to(model.device).requires_grad_()
        self.optimiser = torch.optim.AdamW(
            [self.weights], lr=training.lr, weight_decay=1e-4, fused=model.device.type in ("cpu", "cuda")
        )
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=model.dtype == torch.float16)

    def __iter__(self) -> Iterator[Step]:
        while self.done < self.training.steps:
            # A resumed run makes the same batches, since their rows can round differently in another.
            taken = self.done % self.ahead
            examples = self.prepare([self.draw(self.done - taken + number) for number in range(self.ahead)])
            left = self.training.steps - self.done
            for example in examples[taken : taken + left]:
                yield self.step(example)

    def draw(self, step: int) -> RandomDraw:
        """A function of the seed and the step alone, so that resuming needs no random state."""
        epoch, place = divmod(step, len(self.posteriors))
        picture = int(torch.randperm(len(self.posteriors), generator=self._generator("order", epoch))[place])
        generator, shape = self._generator("step", step), (self.training.batch, *self.posteriors[picture][0].shape[1:])
        return RandomDraw(
            picture,
            torch.randn(shape, generator=generator),
            torch.randn(shape, generator=generator),
            torch.randint(len(self.model.noising), shape[:1], generator=generator),
        )

    def prepare(self, draws: Sequence[RandomDraw]) -> list[Example]:
        """Noise one picture as each of the draws says."""
        model, conditioning, (mean, std) = (
            self.model,
            self.conditioning[draws[0].picture],
            self.posteriors[draws[0].picture],
        )
        _, *columns = zip(*draws, strict=True)
        posterior_noise, noise, timesteps = (torch.cat(column).to(model.device) for column in columns)
        latents = (mean + std * posterior_noise) * model.vae.scale
        target = model.noising.get_velocity(latents, noise, timesteps) if model.predicts_velocity else noise
        noisy = model.noising.add_noise(latents, noise, timesteps)
        features: Sequence[Tensor] = ()
        if self.ahead > 1:
            features = model.graphs.run("descend", model.denoiser.descend, conditioning, noisy, timesteps)
        chunks = [batch.chunk(len(draws)) for batch in (target, noisy, timesteps, *features)]
        return [
            Example(conditioning, own_target, own_noisy, own_timesteps, own_features)
            for own_target, own_noisy, own_timesteps, *own_features in zip(*chunks, strict=True)
        ]

    def step(self, example: Example) -> Step:
        scale = self.scaler.scale(torch.ones((), device=self.model.device))
        inputs = (self.weights.detach(), scale, example.target, example.noisy, example.timesteps, *example.features)
        loss, self.weights.grad = self.model.graphs.run(
            self.training.blocks, self._gradient, example.conditioning, *inputs
        )
        self.updating = True
        self.scaler.unscale_(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()

        self.done += 1
        self.updating = False
        step = Step(self.done, loss.item(), norm.item())
        if not (math.isfinite(step.loss) and (math.isfinite(step.gradient_norm) or self.scaler.is_enabled())):
            raise InputError(f"Training became non-finite (NaN) at step {step.done}. Try a lower learning rate.")
        return step

    def _gradient(
        self,
        conditioning: Conditioning,
        weights: Tensor,
        scale: Tensor,
        target: Tensor,
        noisy: Tensor,
        timesteps: Tensor,
        *features: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient times `scale`. Nothing here may read a value back to the host."""
        denoiser, weights = self.model.denoiser, weights.detach().requires_grad_()
        factors = zip(self.layers, self.factors(weights.to(self.model.dtype)), strict=True)
        conditioning = conditioning._replace(factors=dict(factors))
        features = features or denoiser.descend(conditioning, noisy, timesteps)
        loss = F.mse_loss(denoiser.ascend(conditioning, *features), target)
        (gradient,) = torch.autograd.grad(loss * scale, weights)
        return loss.detach(), gradient

    def factors(self, weights: Tensor) -> list[LowRank]:
        """Each layer's down (rank, in) and up (out, rank), as views of the vector."""
        rank = self.training.rank
        parts = weights.split([rank * width for m in self.layers.values() for width in (m.in_features, m.out_features)])
        return [
            LowRank(down.view(rank, -1), up.view(-1, rank)) for down, up in zip(parts[::2], parts[1::2], strict=True)
        ]

    def pairs(self) -> dict[str, Pair]:
        factors = zip(self.layers, self.factors(self.weights.detach().to("cpu", copy=True)), strict=True)
        return {name: Pair(down.numpy(), up.numpy()) for name, (down, up) in factors}

    def state(self) -> dict[str, Tensor]:
        """A copy of all that `restore` needs to go on exactly from here."""
        numbers = {f"scaler.{name}": value for name, value in self.scaler.state_dict().items()} | {"done": self.done}
        tensors = {f"adam.{name}": value for name, value in self.optimiser.state[self.weights].items()}
        tensors |= {"weights": self.weights.detach()} | {name: torch.tensor(value) for name, value in numbers.items()}
        return {name: value.to("cpu", copy=True) for name, value in tensors.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        def section(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}

        self.weights.detach().copy_(state["weights"])
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": {0: section("adam.")}})
        if scaler := section("scaler."):
            self.scaler.load_state_dict({name: value.item() for name, value in scaler.items()})
        self.done = int(state["done"])

    def _initial_weights(self) -> Tensor:
        rank, generator = self.training.rank, self._generator("start", 0)
        weights = torch.zeros(rank * sum(layer.in_features + layer.out_features for layer in self.layers.values()))
        for down, _ in self.factors(weights):
            down.normal_(std=1 / rank, generator=generator)
        return weights

    def _generator(self, purpose: str, index: int) -> torch.Generator:
        (seed,) = np.random.SeedSequence([self.training.seed, index, *purpose.encode()]).generate_state(1)
        return torch.Generator().manual_seed(int(seed))
