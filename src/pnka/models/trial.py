"""What a user's model turns out to be, from a few inputs, before any long work."""

import copy
import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pnka.datasets.images import balanced_rows
from pnka.datasets.stored import labels_fit, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.errors import InputError, PnkaWarning, warn
from pnka.measures.precision import full_precision
from pnka.models.capture.extraction import extract
from pnka.models.external import Wrapped
from pnka.models.inference import as_pixels, batch_size, infer
from pnka.models.network import CIFAR_MEAN, CIFAR_STD
from pnka.models.stages import Model, load_network

CPU = torch.device("cpu")
SCREENED = 128  # images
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


def traits_of(network: Wrapped, inputs: Tensor, name: str) -> Traits:
    """Raises an InputError if the model, which must be in eval mode, cannot classify these inputs."""
    try:
        with full_precision(CPU):
            sample = extract(network, [as_pixels(inputs, CPU)], network.layer, title=name)
    except PnkaWarning:  # the caller has made warnings errors
        raise
    except Exception as error:  # the user's code can raise anything
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{name} fails on inputs of shape {tuple(inputs.shape[1:])}: {reason}") from error
    if sample.logits is None or not sample.features[0].isfinite().all():
        raise InputError(f"{name} does not give finite features and one row of logits for each input")
    layer = str(sample.layers[0]).replace("model.", "", 1)
    if (sample.logits >= 0).all() and (sample.logits.sum(dim=1) - 1).abs().max() < 1e-3:
        warn(f"{name} returns probabilities, which weakens the attack and the confidence. Return logits.")
    fact = "The inputs reach the models without normalization."
    if network.mean is not None and network.std is not None:
        mean, std = (", ".join(f"{value:g}" for value in own.flatten().tolist()) for own in (network.mean, network.std))
        fact = f"Pixels in [0, 1] are normalized with mean [{mean}] and std [{std}]."
    return Traits(layer, sample.features[0].shape[1], sample.logits.shape[1], _no_gradients(network, inputs), [fact])


def _input_gradient(network: Wrapped, inputs: Tensor) -> Tensor:
    with torch.enable_grad():
        pixels = as_pixels(inputs, CPU).detach().requires_grad_()
        return torch.autograd.grad(network(pixels)[:, 0].sum(), pixels)[0]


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


@step(version=1)
def screen(job: Job, data: Artifact, model: Model, try_normalizations: bool) -> None:
    """Saves a checksum of the model's features on a sample, its accuracy there, and the best usual normalization."""
    images, labels, device = stored_images(data), load_labels(data), job.runtime.device
    rows, network = balanced_rows(labels, SCREENED).tolist(), load_network(model, "best", device)
    assert isinstance(network, Wrapped)

    def outputs_of(candidate: Wrapped) -> tuple[Tensor, Tensor]:
        features, logits = infer(candidate, images.batches(batch_size(device, images.shape), rows), device)
        return features.cpu(), logits.cpu()

    def accuracy(logits: Tensor) -> float:
        return float((logits.argmax(dim=1) == labels[rows]).float().mean())

    features, logits = outputs_of(network)
    found: dict[str, object] = {"features": hashlib.sha256(features.numpy().tobytes()).hexdigest()}
    if labels_fit(data, logits.shape[1]):
        found |= {"images": len(rows), "accuracy": accuracy(logits)}
        found["chance"] = int(labels[rows].bincount().max()) / len(rows)
        if try_normalizations and accuracy(logits) < GOOD_ENOUGH:
            usual = [(mean, std) for mean, std in USUAL_NORMALIZATIONS if not mean or len(mean) in (1, images.shape[1])]
            tried = [accuracy(outputs_of(network.renormalized(*own))[1]) for own in usual]
            found |= {"best_accuracy": max(tried), "best_normalization": usual[tried.index(max(tried))]}
    job.save_json("screening", found)
