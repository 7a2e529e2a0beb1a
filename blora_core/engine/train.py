"""The one training loop. What is trained, and by which loss, is its method's to say."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ..errors import InputError
from ..values.adapter import Pair
from ..values.blocks import Block
from ..values.training import Training
from .autoencoder import Posterior
from .conditioning import Conditioning
from .methods import METHODS
from .methods.b_lora import Example, Factors, RandomDraw
from .model import Model

AHEAD = 4  # Steps whose way down the UNet is run as one batch. No adapter of the paper's reaches it.


class Step(NamedTuple):
    done: int
    loss: float
    gradient_norm: float  # Before clipping. Not finite when float16 overflowed and the update was skipped.


class Trainer:
    """Iterate to train. Between steps the UNet is untouched, so anything else may use it."""

    def __init__(
        self,
        model: Model,
        pictures: Sequence[Image.Image],
        prompts: str | Sequence[str],
        training: Training,
        parents: Sequence[Mapping[str, Pair]] = (),
    ) -> None:
        self.model, self.training, self.done = model, training, 0
        model.turn_to("learning")
        self.updating = False  # While it is, the weights and the count of steps disagree.
        self.method = METHODS[training.by](model, training, parents)
        if not self.method.layers:
            raise InputError(f"This model has no block {' or '.join(training.blocks)} to train.")
        groups = self.method.seen_together(pictures, [prompts] * len(pictures) if isinstance(prompts, str) else prompts)
        self.posteriors = [self._encoded([picture for picture, _ in group]) for group in groups]
        texts = {prompt: self._conditioning(prompt) for prompt in {prompt for group in groups for _, prompt in group}}
        self.conditionings = [
            [texts[prompt]._replace(size=model.size_ids(picture.size)) for picture, prompt in group] for group in groups
        ]
        batchable = len(pictures) == 1 and all(block.ascends for block in training.blocks)
        self.ahead = AHEAD if batchable and not model.plan.checkpointing else 1
        self.weights = self.method.initial_weights().to(model.device).requires_grad_()
        self.optimiser = torch.optim.AdamW(
            [self.weights], lr=training.lr, weight_decay=1e-4, fused=model.device.type in ("cpu", "cuda")
        )
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=model.dtype == torch.float16)

    def __iter__(self) -> Iterator[Step]:
        try:
            yield from self._steps()
        finally:
            self.model.graphs.release()  # A training's graphs hold its activations' memory, several times a picture's.

    def _steps(self) -> Iterator[Step]:
        while self.done < self.training.steps:
            # A resumed run makes the same batches, since their rows can round differently in another.
            taken = self.done % self.ahead
            left = self.training.steps - self.done
            for example in self.prepare(range(self.done - taken, self.done - taken + self.ahead))[taken : taken + left]:
                yield self.step(example)

    def draw(self, step: int) -> RandomDraw:
        """Each pass over the pictures takes them in a new order."""
        epoch, place = divmod(step, len(self.posteriors))
        picture = int(torch.randperm(len(self.posteriors), generator=self.method.generator("order", epoch))[place])
        rows, *shape = self.posteriors[picture].mean.shape
        return self.method.draw(step, picture, (rows * self.training.batch, *shape))

    def prepare(self, steps: Sequence[int]) -> list[Example]:
        """Noise one picture as each of these steps' draws says."""
        model, draws = self.model, list(map(self.draw, steps))
        model.turn_to("learning")
        conditionings, (mean, std) = self.conditionings[draws[0].picture], self.posteriors[draws[0].picture]
        _, *columns = zip(*draws, strict=True)
        columns.append(
            tuple(self.method.loss_weight(step, draw.timesteps) for step, draw in zip(steps, draws, strict=True))
        )
        posterior_noise, noise, timesteps, loss_weight = (torch.cat(column).to(model.device) for column in columns)
        latents = (mean + std * posterior_noise) * model.vae.scale
        target = model.noising.get_velocity(latents, noise, timesteps) if model.predicts_velocity else noise
        noisy = model.noising.add_noise(latents, noise, timesteps)
        features: Sequence[Tensor] = ()
        if self.ahead > 1:
            features = model.graphs.run("descend", model.denoiser.descend, conditionings[0], noisy, timesteps)
        by_step = zip(
            *(batch.chunk(len(draws)) for batch in (target, noisy, timesteps, loss_weight, *features)), strict=True
        )
        return [Example(conditionings, own[0], own[1], own[2], own[3], own[4:]) for own in by_step]

    def step(self, example: Example) -> Step:
        self.model.turn_to("learning")
        scale = self.scaler.scale(torch.ones((), device=self.model.device))
        name = (self.training.method, self.training.blocks)
        inputs = (self.weights.detach(), self.method.frozen, example, scale)
        loss, self.weights.grad = self.model.graphs.run(name, self._gradient, *inputs)
        self.updating = True
        self.scaler.unscale_(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.method.clip)
        self.optimiser.param_groups[0]["lr"] = self.method.rate(self.done)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.done += 1
        self.updating = False
        step = Step(self.done, loss.item(), norm.item())
        if not (math.isfinite(step.loss) and (math.isfinite(step.gradient_norm) or self.scaler.is_enabled())):
            raise InputError(f"Training became non-finite (NaN) at step {step.done}. Try a lower learning rate.")
        return step

    def pairs(self) -> dict[str, Pair]:
        factors = self.method.factors(self.weights.detach().to("cpu", copy=True), self.method.frozen)
        return {name: Pair(down.numpy(), up.numpy()) for name, (down, up) in factors.items()}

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

    def _gradient(
        self, weights: Tensor, frozen: Sequence[Factors], example: Example, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient times `scale`. Nothing here may read a value back to the host."""
        weights, losses = weights.detach().requires_grad_(), []
        for loss in self.method.losses(weights, frozen, example):
            (loss * scale).backward()
            losses.append(loss.detach())
        assert weights.grad is not None
        return torch.stack(losses).sum(), weights.grad

    def _encoded(self, pictures: Sequence[Image.Image]) -> Posterior:
        parts = zip(*map(self.model.vae.encode, pictures), strict=True)
        return Posterior(*(torch.cat(part).to(self.model.device) for part in parts))

    def _conditioning(self, prompt: str) -> Conditioning:
        model, (states, pooled) = self.model, self.model.encode_text(prompt)
        conditioning = model.denoiser.condition(states.expand(len(Block), -1, -1, -1), pooled, model.size_ids((0, 0)))
        return conditioning._replace(checkpointing=self.training.by.whole and model.plan.checkpointing_whole)
