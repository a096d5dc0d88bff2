"""Compares a device's gradients with the CPU's. A faulty kernel raises no error: it trains or attacks worse."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pnka.errors import require
from pnka.measures.memory import CPU
from pnka.measures.precision import full_precision
from pnka.models.inference import as_pixels
from pnka.models.network import Network

IMAGES = 16
# Rounding flips some ReLUs, which moves an untrained Inception-V3's gradient by 4%. A misplaced pool moves it by 60%.
LEAST_TOLERANCE = 0.2
# Other networks may be more sensitive, or random. Nudging the pixels shows how much.
NUDGE, ROUNDINGS_ALLOWED = 1e-6, 3


def require_cpu_gradients(
    network_on: Callable[[torch.device], Network], images: Tensor, device: torch.device, name: str, training: bool
) -> None:
    """Take one eager float32 backward pass on `device` and on the CPU, and raise if they disagree.

    Args:
        network_on: Makes a fresh copy of the same network on a device.
        images: (N, channels, H, W), of which the first IMAGES are used.
        training: Compare the weights' gradients, with batch statistics. Otherwise the pixels', as an attack uses them.
    """
    if device.type == "cpu":
        return
    pixels = as_pixels(images[:IMAGES], CPU)
    expected = _gradient(network_on(CPU), pixels, training)

    def distance(inputs: Tensor) -> float:
        return float((_gradient(network_on(inputs.device), inputs, training) - expected).norm() / expected.norm())

    difference = distance(as_pixels(pixels, device))
    if difference <= LEAST_TOLERANCE or not 0 < expected.norm() < torch.inf:
        return
    rounding = distance(pixels + NUDGE * torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0)))
    require(
        difference <= ROUNDINGS_ALLOWED * rounding,
        f"{name}: the gradients on {device} differ from the CPU's by {difference:.0%}, where rounding explains "
        f"{rounding:.1%}. A kernel of torch {torch.__version__} is probably wrong for this model. "
        "Install the newest torch, or use device=cpu.",
    )


def _gradient(network: Network, pixels: Tensor, training: bool) -> Tensor:
    """As one vector on the CPU."""
    for module in network.modules():  # dropout stays off, since each device draws its own numbers
        module.training = training and isinstance(module, nn.modules.batchnorm._BatchNorm)
    pixels = pixels.detach().requires_grad_(not training)
    wanted = [weight for weight in network.parameters() if weight.requires_grad] if training else [pixels]
    with torch.enable_grad(), full_precision(pixels.device):
        logits = network(pixels)
        loss = F.cross_entropy(logits, torch.arange(len(logits), device=logits.device) % logits.shape[1])
        gradients = torch.autograd.grad(loss, wanted, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients]).cpu().double()
