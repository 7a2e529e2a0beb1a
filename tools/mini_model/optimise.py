"""The pre-training loop: Muon (Jordan et al., 2024) for hidden matrices, Adam for the rest."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn


def optimise(model: nn.Module, losses: Callable[[], dict[str, Tensor]], steps: int) -> Iterator[int]:
    """Minimise the sum of `losses()`, yielding each finished step's number."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    momenta = {w: torch.zeros_like(w) for w in weights if w.ndim > 1 and min(w.shape[:2]) >= 16}
    adam = torch.optim.Adam([w for w in weights if w not in momenta], betas=(0.9, 0.99), fused=True)
    for step in range(1, steps + 1):
        rate = min(step / 30, 1, 0.02 + 2 * (1 - step / steps))
        parts = losses()
        model.zero_grad()
        torch.autograd.backward(list(parts.values()))
        nn.utils.clip_grad_norm_(weights, 1.0)
        adam.param_groups[0]["lr"] = 3e-3 * rate
        adam.step()
        for weight, momentum in momenta.items():
            _muon_step(weight, momentum, 0.012 * rate)
        if step % 50 == 0:
            print(step, {name: round(part.item(), 4) for name, part in parts.items()}, flush=True)
        yield step


# torch.optim.Muon takes no convolutions and works in bfloat16, which most CPUs only emulate.
@torch.no_grad()
def _muon_step(weight: Tensor, momentum: Tensor, rate: float) -> None:
    assert weight.grad is not None
    update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95).flatten(1)
    tall = update.shape[0] > update.shape[1]
    wide = (update.T if tall else update) / (update.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    weight.mul_(1 - rate * 0.02).sub_((wide.T if tall else wide).reshape(weight.shape), alpha=rate)
