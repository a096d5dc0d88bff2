"""The stages."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from pnka.datasets.images import balanced_rows
from pnka.datasets.stored import has_split, labels_fit, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.models.inference import batch_size, infer, representation
from pnka.models.network import Network
from pnka.models.stages import Model, load_network, load_outputs
from pnka.studies.neurons.ablation import probe_neurons, rank_neurons
from pnka.studies.neurons.claims import CLASS_SPECIFIC, PROBE_CLAIMS
from pnka.studies.neurons.estimates import combine_models
from pnka.studies.neurons.exhibits import exhibits
from pnka.studies.neurons.probes import Head, Labeled, protocol_of
from pnka.studies.score import Kernel
from pnka.studies.settings import Ablation
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject


@step(version=1)
def probe_features(job: Job, data: Artifact, model: Model, weights: str, count: int | None) -> None:
    """Of the training images that probes are fitted on, if there are any. Every kind of probe shares them."""
    if not has_split(data, "train"):
        return
    device, images, labels = job.runtime.device, stored_images(data, "train"), load_labels(data, "train")
    rows = balanced_rows(labels, count).tolist()
    batches = images.batches(batch_size(device, images.shape), rows)
    outputs = infer(load_network(model, weights, device), batches, device)
    job.save_arrays("training", features=outputs.features, labels=labels[rows])


@step(version=4)
def ablate(
    job: Job,
    data: Artifact,
    model: Model,
    features: Artifact,
    training: Artifact,
    weights: str,
    settings: Ablation,
    seed: int,
    weight_decay: float,
    kernel: Kernel,
) -> None:
    device, classes = job.runtime.device, data.json("classes")
    network = load_network(model, weights, device)
    test = Labeled(load_outputs(features, device).features, load_labels(data).numpy())
    ranked, selections = rank_neurons(test, classes, settings, kernel, seed)
    if has_split(data, "train"):
        stored = load_file(training / "training.safetensors")
        train = Labeled(stored["features"].to(device), stored["labels"].numpy())
    else:
        train, test = _halves(test)
    head = _own_head(network, data, device)
    iterations, penalty = settings.probe_iterations, settings.penalty
    probes = probe_neurons(train, test, classes, selections, head, iterations, weight_decay, seed, penalty)
    job.save_tables({"neurons": ranked, "probes": probes})


def _halves(points: Labeled) -> tuple[Labeled, Labeled]:
    """Every other image of each class, and the rest."""
    by_class = np.argsort(points.labels, kind="stable")
    halves = by_class[::2].tolist(), by_class[1::2].tolist()
    first, second = (Labeled(points.features[rows], points.labels[rows]) for rows in halves)
    return first, second


def _own_head(network: Network, data: Artifact, device: torch.device) -> Head | None:
    """The linear layer that the features feed, if it does turn them into the logits of these classes."""
    images = stored_images(data)
    sample = representation(network, [images.take(range(min(4, len(images))))], device)
    (layer,), (features,), logits = sample.layers, sample.features, sample.logits
    module = network.get_submodule(layer.name)
    if logits is None or not (layer.input and isinstance(module, nn.Linear) and labels_fit(data, module.out_features)):
        return None
    weight = module.weight.detach().to(device, torch.float32)
    bias = weight.new_zeros(len(weight)) if module.bias is None else module.bias.detach().to(weight)
    rebuilt = nn.functional.linear(features.to(device), weight, bias)
    same = rebuilt.shape == logits.shape and torch.allclose(rebuilt.softmax(1), logits.to(device).softmax(1), atol=1e-2)
    return Head(weight, bias) if same else None


@step(version=4)
def neurons(job: Job, ablations: dict[int, Artifact], protocol: str) -> None:
    job.save_tables(combine_models({seed: artifact.tables() for seed, artifact in ablations.items()}, protocol))


@register_study("neurons", position=40)
def plan(subject: Subject) -> Iterator[Study]:
    settings = subject.settings
    # One stage fits the three probes that have names, so that a sweep over them shares it.
    fitting = replace(settings.ablation, probe=settings.ablation.penalty or "logistic")
    ablations = {
        seed: ablate.of(
            f"{subject.label}/{member.name}",
            data=subject.dataset.images,
            model=member.source,
            features=subject.features_of(member),
            training=probe_features.of(
                f"{subject.label}/{member.name}",
                data=subject.dataset.images,
                model=member.source,
                weights=settings.weights,
                count=settings.ablation.probe_images,
            ),
            weights=settings.weights,
            settings=fitting,
            seed=seed,
            weight_decay=settings.weight_decay,
            kernel=settings.score.kernel,
        )
        for seed, member in subject.members.items()
    }
    yield Study(
        "neurons",
        "Neuron ablation and probes",
        neurons.of(subject.label, ablations=ablations, protocol=protocol_of(settings.ablation.probe)),
        exhibits(subject.result("neurons")),
        [CLASS_SPECIFIC, *PROBE_CLAIMS],
        needs=[Need.CLASSES],
        obstacle=settings.score.only_for_pnka("only PNKA is worked out for the removal of every neuron at once"),
    )
