"""Perturbed images, and the models' features on them."""

from functools import partial

import torch
from tqdm.auto import tqdm

from pnka.datasets.stored import labels_fit, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import Stage, step
from pnka.engine.store import Artifact
from pnka.models.gradient_check import IMAGES, require_cpu_gradients
from pnka.models.inference import as_pixels, batch_size
from pnka.models.stages import Model, load_network
from pnka.perturbations import Adversary, Distortion
from pnka.studies.runs import in_pairs
from pnka.studies.subject import ATTACK_STEP, Member, Subject


@step(version=1)
def perturb(job: Job, data: Artifact, distortion: Distortion, seed: int) -> None:
    images = stored_images(data)
    batches = images.batches(batch_size(torch.device("cpu"), images.shape))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        job.save_batches("images", ({"images": torch.stack(list(map(distortion, batch)))} for batch in batches))


@step(version=1, heavy=True)
def attack(job: Job, data: Artifact, model: Model, weights: str, settings: Adversary) -> None:
    """Saves float32 pixels, since rounding them to bytes would undo part of the attack."""
    device, images = job.runtime.device, stored_images(data)
    if isinstance(model, Artifact):  # a model that the user holds in memory is not ours to copy
        sample = images.take(range(min(IMAGES, len(images))))
        require_cpu_gradients(partial(load_network, model, weights), sample, device, "The attack", training=False)
    network, size = load_network(model, weights, device).for_attack(), batch_size(device, images.shape)
    with torch.no_grad():
        has_labels = labels_fit(data, network(as_pixels(images.take([0]), device)).shape[1])

    def attacked(batch: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        pixels = as_pixels(batch, device)
        with torch.no_grad():
            labels = labels.to(device) if has_labels else network(pixels).argmax(dim=1)
        with torch.enable_grad():
            return {"images": settings(network, pixels, labels).float()}

    labels = tqdm(load_labels(data).split(size), "attack", leave=False, disable=None if job.runtime.progress else True)
    # TF32 convolutions stay allowed: an attack needs only a direction, and its images are scored in full precision.
    with torch.autocast(device.type, enabled=False):
        job.save_batches("images", map(attacked, images.batches(size), labels))


def perturbed_features(subject: Subject, name: str) -> list[Stage]:
    """As `Subject.features`, with every image perturbed. Both models of a pair see the same images."""
    pairs = in_pairs(list(subject.members.values()))
    return [subject.features_of(member, name, _images(subject, name, pair)) for pair in pairs for member in pair]


def _images(subject: Subject, name: str, pair: tuple[Member, Member]) -> Stage:
    settings, data = subject.settings, subject.dataset.images
    perturbation = settings.perturbations[name]
    if isinstance(perturbation, Distortion):
        return perturb.of(f"{subject.dataset.name}/{name}", data=data, distortion=perturbation, seed=settings.seed)
    victim = pair[0] if settings.attacked == "first" else pair[1]
    return attack.of(
        f"{subject.label}/{victim.name}",
        subject.load(ATTACK_STEP * getattr(perturbation, "steps", 1)),
        data=data,
        model=victim.source,
        weights=settings.weights,
        settings=perturbation,
    )
