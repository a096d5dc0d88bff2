"""Checks the training step as it will really run, compiled and in mixed precision, against plain float32."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn

from pnka.datasets.images import Split
from pnka.engine.runtime import Runtime
from pnka.errors import require
from pnka.gpus import release_memory
from pnka.measures.precision import full_precision
from pnka.models.gradient_check import LEAST_TOLERANCE, ROUNDINGS_ALLOWED
from pnka.models.inference import as_pixels
from pnka.models.network import Network
from pnka.models.training.learner import Learner, loss_and_hits
from pnka.models.training.recipe import Recipe

# As it starts, Inception-V3 is chaotic: bfloat16 moves its gradient by over 100%, which would hide any fault. With this
# bias in every BatchNorm nearly all ReLUs are open, and rounding moves it by 5% where a misplaced pool moves it by 50%.
OPEN_BIAS = 3.0
FEWEST_IMAGES = 32
STEPS_UNTIL_REPLAY = 3  # a CUDA graph is warmed up, recorded and then replayed
MOST_STEPS = 16  # float16's loss scale halves with each step that overflows

Gradients = dict[str, Tensor]

log = logging.getLogger(__name__)


def trusted_runtime(
    network_on: Callable[[torch.device], Network], images: Split, recipe: Recipe, runtime: Runtime, name: str
) -> Runtime:
    """`runtime`, without compilation if that gives wrong gradients. Raises if the eager step's are wrong too.

    Args:
        network_on: Makes a fresh copy of the same network on a device.
        images: On the runtime's device. One batch of them is used.
    """
    dtype = runtime.training_dtype(recipe.precision)
    if runtime.device.type == "cpu" or (dtype == torch.float32 and not runtime.compile):
        return runtime
    # A batch of copies has the gradient of its distinct images, so float32 needs less memory than the step itself.
    size, recipe = min(len(images), recipe.batch_size), replace(recipe, adversary=None)
    copies = max(count for count in range(1, max(1, size // FEWEST_IMAGES) + 1) if size % count == 0)
    batch = images[: size // copies]
    pixels = as_pixels(batch.images, runtime.device)
    whole_batch = as_pixels(torch.cat([batch.images] * copies), runtime.device), batch.labels.repeat(copies)

    with _steadied(network_on, runtime.device) as network:
        expected = _float32_gradients(network, pixels, batch.labels)
    if not expected or not all(gradient.isfinite().all() for gradient in expected.values()):
        return runtime  # training will say what is wrong with the model

    # TF32, which float32 training may use, has as many digits as float16.
    rounded_to = torch.float16 if dtype == torch.float32 else dtype
    with _steadied(network_on, runtime.device) as network, _rounding(network, rounded_to):
        rounding = _distance(_float32_gradients(network, pixels, batch.labels), expected)
    tolerance = max(LEAST_TOLERANCE, ROUNDINGS_ALLOWED * rounding)

    def distance_on(chosen: Runtime) -> float:
        with _steadied(network_on, runtime.device) as network:
            return _distance(_step_gradients(Learner(network, recipe, chosen), *whole_batch), expected)

    if runtime.compile:
        difference = distance_on(runtime)
        if difference <= tolerance:
            return replace(runtime, compile=runtime.observed.get("compile", False))  # the compiler may have failed
        log.warning(
            "%s: compiled, its gradients are off by %.0f%%, so it trains in eager mode.", name, 100 * difference
        )
        torch.compiler.reset()
        runtime.observed["compile"] = False
        runtime = replace(runtime, compile=False)
    difference = distance_on(runtime)
    require(
        difference <= tolerance,
        f"{name}: the gradients in {dtype} differ from those in float32 by {difference:.0%}, where rounding explains "
        f"{rounding:.1%}. Install the newest torch, or set training.precision=float32.",
    )
    return runtime


def _distance(gradients: Gradients, expected: Gradients) -> float:
    """The root mean square of the layers' relative errors. In one long vector, the head would drown out the rest."""
    errors = [(gradients.get(name, 0) - own).norm() / own.norm() for name, own in expected.items()]
    return float(torch.stack(errors).square().mean().sqrt())


@contextmanager
def _steadied(network_on: Callable[[torch.device], Network], device: torch.device) -> Iterator[Network]:
    """A fresh copy with the same kernels, on values whose gradient is neither chaotic nor random."""
    release_memory()  # of the copy before
    network = network_on(device).train()
    with ExitStack() as undo:  # a user's builder may hand the same dropout module to every copy
        for module in network.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.bias is not None:
                nn.init.constant_(module.bias, OPEN_BIAS)
            if isinstance(module, nn.modules.dropout._DropoutNd):
                undo.callback(setattr, module, "p", module.p)
                module.p = 0.0
        yield network


@contextmanager
def _rounding(network: Network, dtype: torch.dtype) -> Iterator[None]:
    """Rounds each layer's output, and so its gradient, to `dtype`, without any kernel that computes in it."""

    def rounded(module: nn.Module, inputs: object, output: object) -> object:
        return output.to(dtype).float() if isinstance(output, Tensor) and output.is_floating_point() else output

    with ExitStack() as hooks:
        for module in network.modules():
            if not list(module.children()):
                hooks.enter_context(module.register_forward_hook(rounded))
        yield


def _float32_gradients(network: Network, pixels: Tensor, labels: Tensor) -> Gradients:
    with full_precision(pixels.device):
        loss_and_hits(network, pixels, labels)[0].backward()
    return _gradients(network)


def _step_gradients(learner: Learner, pixels: Tensor, labels: Tensor) -> Gradients:
    for step in range(1, MOST_STEPS + 1):
        learner.step(pixels, labels, learning_rate=0)
        gradients = _gradients(learner.model)
        if step >= STEPS_UNTIL_REPLAY and all(gradient.isfinite().all() for gradient in gradients.values()):
            break
    return gradients


def _gradients(network: Network) -> Gradients:
    """Of the matrices and filters that get one. That of a bias before a BatchNorm is nothing but rounding."""
    filters = {name: weight.grad for name, weight in network.named_parameters() if weight.ndim > 1}
    return {name: gradient.cpu() for name, gradient in filters.items() if gradient is not None and gradient.any()}
