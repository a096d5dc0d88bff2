"""L2 PGD with the steps of the `robustness` package, whose own loop runs on CUDA only."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from pnka.perturbations.kinds import Adversary, register_perturbation

# Its docstrings hold invalid escapes, of which Python 3.12 warns whenever it compiles them.
with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    from robustness.attack_steps import L2Step


@register_perturbation("adversarial", "Adversarial attack", "Attacked", config_key="attack", position=30)
@dataclass
class Attack(Adversary):
    """Untargeted, with no random start."""

    epsilon: PositiveFloat
    step_size: PositiveFloat
    steps: PositiveInt

    def __call__(self, model: Callable[[Tensor], Tensor], pixels: Tensor, labels: Tensor) -> Tensor:
        """Return each image's highest-loss iterate. The model must be in eval mode."""
        # L2Step calls .view, which fails on channels-last tensors.
        current = best = pixels.detach().contiguous()
        stepper = L2Step(orig_input=current, eps=self.epsilon, step_size=self.step_size)
        best_losses = torch.full(labels.shape, -torch.inf, device=pixels.device)
        for step in range(self.steps + 1):
            moves_on = step < self.steps
            with torch.set_grad_enabled(moves_on):
                probe = current.contiguous(memory_format=torch.channels_last).detach().requires_grad_(moves_on)
                losses = F.cross_entropy(model(probe), labels, reduction="none")
                # Not the mean: L2Step adds 1e-10 to a gradient's norm, so tiny ones would depend on the batch size.
                total_loss = losses.sum()
            improved = losses.detach() > best_losses
            best = torch.where(improved.view(-1, 1, 1, 1), current, best)
            best_losses = torch.where(improved, losses.detach(), best_losses)
            if moves_on:
                (gradient,) = torch.autograd.grad(total_loss, probe)
                current = stepper.project(stepper.step(current, gradient.contiguous()))
        return best
