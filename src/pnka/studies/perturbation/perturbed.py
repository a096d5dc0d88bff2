"""Perturbed images, and the models' features on them."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from tqdm.auto import tqdm

from pnka.datasets.stored import labels_fit, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import Stage, step
from pnka.engine.store import Artifact
from pnka.models.gradient_check import IMAGES, require_cpu_gradients
from pnka.models.inference import as_pixels, batch_size
from pnka.models.stages import Model, load_network
from pnka.perturbations import Adversary, Distortion
from pnka.studies.subject import ATTACK_STEP, Member, Subject

ToLogits = Callable[[Tensor], Tensor]


@step(version=1)
def perturb(job: Job, data: Artifact, distortion: Distortion, seed: int) -> None:
    images = stored_images(data)
    batches = images.batches(batch_size(torch.device("cpu"), images.shape))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        job.save_batches("images", ({"images": torch.stack(list(map(distortion, batch)))} for batch in batches))


@step(version=1, heavy=True)
def attack(
    job: Job, data: Artifact, model: Model, weights: str, settings: Adversary, partner: Model | None = None
) -> None:
    """Saves float32 pixels, since rounding them to bytes would undo part of the attack.

    With a `partner`, each image is attacked against the sum of the two models' losses.
    """
    device, images = job.runtime.device, stored_images(data)
    victims, size = [model] if partner is None else [model, partner], batch_size(device, images.shape)
    for victim in victims:
        if isinstance(victim, Artifact):  # a model that the user holds in memory is not ours to copy
            sample = images.take(range(min(IMAGES, len(images))))
            require_cpu_gradients(partial(load_network, victim, weights), sample, device, "The attack", training=False)
    networks = [load_network(victim, weights, device).for_attack() for victim in victims]
    network = networks[0] if partner is None else jointly(*networks)
    with torch.no_grad():
        outputs = networks[0](as_pixels(images.take([0]), device)).shape[1]
    has_labels = labels_fit(data, outputs)

    def attacked(batch: Tensor, labels: Tensor) -> dict[str, Tensor]:
        job.runtime.stop_if_late()
        pixels = as_pixels(batch, device)
        if not has_labels:
            with torch.no_grad():
                labels = network(pixels).argmax(dim=1)
        elif partner is not None:
            labels = labels * outputs + labels
        with torch.enable_grad():
            return {"images": settings(network, pixels, labels.to(device)).float()}

    labels = tqdm(load_labels(data).split(size), "attack", leave=False, disable=None if job.runtime.progress else True)
    # TF32 convolutions stay allowed: an attack needs only a direction, and its images are scored in full precision.
    with torch.autocast(device.type, enabled=False):
        job.save_batches("images", map(attacked, images.batches(size), labels))


def jointly(first: ToLogits, second: ToLogits) -> ToLogits:
    """A classifier whose class i * C + j is the first model's i with the second's j.

    Its cross-entropy is the sum of theirs, so any attack on one model serves for two.
    """
    return lambda pixels: (first(pixels).unsqueeze(2) + second(pixels).unsqueeze(1)).flatten(1)


def perturbed_features(subject: Subject, name: str) -> list[Stage]:
    """As `Subject.features`, with every image perturbed."""
    members = enumerate(subject.members.values())
    return [subject.features_of(member, name, _images(subject, name, position)) for position, member in members]


def _victims(subject: Subject, position: int) -> list[Member]:
    """The models that are attacked to make the images that the member at `position` sees."""
    models = [*subject.members.values(), *filter(None, [subject.outsider])]
    first = position - position % 2
    return {
        "first": [models[first]],
        "second": [models[first + 1]],
        "both": models[first : first + 2],
        "each": [models[position]],
        "other": [models[(first + 2) % len(models)]],
    }[subject.settings.attacked]


def _images(subject: Subject, name: str, position: int) -> Stage:
    settings, data = subject.settings, subject.dataset.images
    perturbation = settings.perturbations[name]
    if isinstance(perturbation, Distortion):
        return perturb.of(f"{subject.dataset.name}/{name}", data=data, distortion=perturbation, seed=settings.seed)
    victims = _victims(subject, position)
    return attack.of(
        f"{subject.label}/{'+'.join(victim.name for victim in victims)}",
        subject.load(ATTACK_STEP * getattr(perturbation, "steps", 1) * len(victims)),
        data=data,
        model=victims[0].source,
        partner=victims[1].source if len(victims) > 1 else None,
        weights=settings.weights,
        settings=perturbation,
    )
