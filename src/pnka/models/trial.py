"""What a user's model turns out to be, from a few inputs, before any long work."""

import copy
import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from pnka.capture.extraction import extract
from pnka.capture.layers import NO_MASK, Layer
from pnka.datasets.images import balanced_rows
from pnka.datasets.stored import labels_fit, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.errors import InputError, require, warn
from pnka.measures.memory import CPU
from pnka.measures.precision import full_precision
from pnka.models.behavior import first_outputs
from pnka.models.external import Wrapped
from pnka.models.inference import as_pixels, batch_size, infer
from pnka.models.network import CIFAR_MEAN, CIFAR_STD
from pnka.models.stages import Model, load_network

SCREENED, PER_CLASS, MOST_SCREENED = 128, 12, 2048  # more classes need more inputs to show their order
GOOD_ENOUGH = 0.8  # an accuracy above which no other normalization is tried
USUAL_NORMALIZATIONS = [
    (None, None),
    (CIFAR_MEAN, CIFAR_STD),
    ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),  # ImageNet's
    ((0.5,), (0.5,)),
]


@dataclass(frozen=True)
class Traits:
    layer: str
    width: int
    outputs: int
    no_gradients: str | None  # why the logits have none by the inputs
    facts: list[str]  # sentences for the report


def traits_of(network: Wrapped, inputs: Tensor, name: str, on_shapes: str = "") -> Traits:
    """Also sets `network.probabilities`. The model must be in eval mode.

    Raises:
        InputError: The model cannot classify these inputs. `on_shapes` is the advice if it does not take them.
    """
    pixels = as_pixels(inputs, CPU)
    try:
        with full_precision(CPU):
            network.probabilities = _returns_probabilities(network, pixels)
    except InputError as error:
        raise InputError(f"{name} is no classifier: {error}") from error
    except Exception as error:  # the user's code can raise anything
        reason = f"{type(error).__name__}: {error}{on_shapes}"
        raise InputError(f"{name} fails on inputs of shape {tuple(inputs.shape[1:])}: {reason}") from error
    with full_precision(CPU):
        sample = extract(network, [pixels], network.layer, title=name)
        _require_own_features(network, pixels, sample.layers[0], name)
    assert sample.logits is not None
    require(sample.features[0].isfinite().all(), f"{name} gives NaN or infinite features")
    layer = str(sample.layers[0]).replace("model.", "", 1)
    if network.probabilities and network.outputs(pixels).shape[1] > 1:
        warn(
            f"{name} returns probabilities. Their logarithms are used, but rounding weakens the attack. Return logits."
        )
    width, outputs = sample.features[0].shape[1], sample.logits.shape[1]
    return Traits(layer, width, outputs, _no_gradients(network, inputs), [_normalization_in_words(network)])


def _normalization_in_words(network: Wrapped) -> str:
    if network.mean is None or network.std is None:
        return "The inputs reach the models without normalization."
    mean, std = (", ".join(f"{value:g}" for value in own.flatten().tolist()) for own in (network.mean, network.std))
    return f"Pixels in [0, 1] are normalized with mean [{mean}] and std [{std}]."


def _require_own_features(network: Wrapped, pixels: Tensor, layer: Layer, name: str) -> None:
    """A study runs whole batches of inputs that all have one shape, so any padding is a part of them."""
    probed = extract(network, [pixels], replace(layer, mask=NO_MASK), probing=True, title=name)
    is_quantized = any("quantiz" in type(module).__module__ for module in network.modules())
    require(
        not probed.ran_alone or is_quantized,
        f"The features of {name} depend on the rest of the batch. Look for a step that scales by the largest value in "
        "a batch, and make it scale each input by itself.",
    )


@torch.no_grad()
def _returns_probabilities(network: Wrapped, pixels: Tensor) -> bool:
    computed: list[Tensor] = []

    def keep(module: nn.Module, arguments: object, output: object) -> None:
        computed.clear()
        if isinstance(output, Tensor) and output.numel() == len(pixels):
            computed.append(output.flatten().float().cpu().clone())

    with ExitStack() as hooks:
        for module in network.modules():
            if any(True for _ in module.parameters(recurse=False)) and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_hook(keep))
        outputs = network.outputs(pixels).cpu()
    require(len(outputs) == len(pixels), f"it returns {len(outputs)} rows for {len(pixels)} inputs")
    if outputs.min() < 0 or outputs.max() > 1:
        return False
    if outputs.shape[1] > 1:
        return bool((outputs.sum(dim=1) - 1).abs().max() < 0.01)
    # A single logit may lie in [0, 1] too, but is then what the last layer with weights computed.
    return not any(outputs.flatten().equal(last) for last in computed)


def _input_gradient(network: Wrapped, inputs: Tensor) -> Tensor:
    with torch.enable_grad():
        pixels = as_pixels(inputs, CPU).detach().requires_grad_()
        return torch.autograd.grad(network(pixels)[:, -1].sum(), pixels)[0]


def _no_gradients(network: Wrapped, inputs: Tensor) -> str | None:
    try:
        return None if _input_gradient(network, inputs).any() else "its gradients by the inputs are all 0"
    except RuntimeError as error:
        return f"it gives no gradients by the inputs ({str(error).partition('. ')[0]})"


def takes_channels_last(network: Wrapped, inputs: Tensor) -> bool:
    """Whether the model computes the same in that layout, which is faster on most processors."""
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    # See SubsamplingConv for what oneDNN does to these.
    if any(conv.kernel_size == (1, 1) and conv.stride != (1, 1) and conv.in_channels < 16 for conv in convolutions):
        return False
    try:
        other = copy.deepcopy(network)
        other.channels_last = True
        expected, found = (infer(model, [inputs], CPU).features for model in (network, other.placed(CPU)))
        _input_gradient(other, inputs)
    except RuntimeError:
        return False
    return torch.allclose(expected, found, atol=1e-4, rtol=1e-3)


def are_pixels(batch: Tensor) -> bool:
    # Resizing can overshoot a little.
    return batch.dtype == torch.uint8 or bool(batch.is_floating_point() and -0.01 <= batch.min() <= batch.max() <= 1.01)


@step(version=2)
def screen(job: Job, data: Artifact, model: Model) -> None:
    """Saves the first outputs, and from a sample a checksum of the features and the signs of a mistaken setup."""
    images, labels, device = stored_images(data), load_labels(data), job.runtime.device
    network, size, classes = load_network(model, "best", device), batch_size(device, images.shape), data.json("classes")
    assert isinstance(network, Wrapped)
    job.save_arrays("outputs", **first_outputs(network, data, device)._asdict())
    rows = balanced_rows(labels, SCREENED).tolist()

    def predictions(candidate: Wrapped, rows: list[int]) -> Tensor:
        return infer(candidate, images.batches(size, rows), device).logits.argmax(dim=1).cpu()

    def accuracy(predicted: Tensor) -> float:
        return float((predicted == labels[rows]).float().mean())

    features, logits = (own.cpu() for own in infer(network, images.batches(size, rows), device))
    found: dict[str, Any] = {"features": hashlib.sha256(features.numpy().tobytes()).hexdigest()}
    if labels_fit(data, logits.shape[1]):
        found |= {"images": len(rows), "accuracy": accuracy(logits.argmax(dim=1))}
        found["chance"] = int(labels[rows].bincount().max()) / len(rows)
        more = balanced_rows(labels, min(max(SCREENED, PER_CLASS * len(classes)), MOST_SCREENED)).tolist()
        predicted = logits.argmax(dim=1) if more == rows else predictions(network, more)
        misplaced = _misplaced(labels[more], predicted, len(classes))
        found["misplaced"] = {classes[label]: output for label, output in misplaced}
        if found["accuracy"] < GOOD_ENOUGH and len(images.shape) == 4 and are_pixels(images.take(rows)):
            usual = [(mean, std) for mean, std in USUAL_NORMALIZATIONS if not mean or len(mean) in (1, images.shape[1])]
            tried = [accuracy(predictions(network.renormalized(*own), rows)) for own in usual]
            found |= {"best_accuracy": max(tried), "best_normalization": usual[tried.index(max(tried))]}
    job.save_json("screening", found)


def _misplaced(labels: Tensor, predictions: Tensor, count: int) -> list[tuple[int, int]]:
    """The classes that go with another output than their own, if there are several, as a change of order makes."""
    confusion = torch.bincount(labels * count + predictions, minlength=count * count).view(count, count)
    f1 = 2 * confusion / (confusion.sum(dim=1, keepdim=True) + confusion.sum(dim=0)).clamp(min=1)
    is_clear = (f1 > 0.45) & (confusion >= 3 * confusion.diagonal().unsqueeze(1) + 4)
    pairs = [(label, int(row.argmax())) for label, row in enumerate(f1 * is_clear) if row.any()]
    return pairs if len({output for _, output in pairs}) > 1 else []
