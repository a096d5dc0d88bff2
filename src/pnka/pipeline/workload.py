"""What the stages that run a model ask of a device: so many steps of a model of such a size."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pnka.datasets.stored import stored_images
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Stage
from pnka.models.inference import batch_size
from pnka.models.network import Blueprint, Network
from pnka.models.stages import checkpoint, train
from pnka.models.training.loop import saved_epochs
from pnka.studies.perturbation.perturbed import attack
from pnka.studies.subject import ATTACK_STEP

CIFAR_IMAGE = (3, 32, 32)
COPIES_OF_WEIGHTS = 4  # with their gradients, their momentum and their casts


@dataclass(frozen=True)
class SizedModel:
    """An architecture on images of one shape. Equal ones are measured once."""

    blueprint: Blueprint
    image: tuple[int, ...]

    def __hash__(self) -> int:
        return hash((repr(self.blueprint), self.image))

    def build(self) -> Network:
        return self.blueprint.build(10)

    @property
    def bytes_an_image(self) -> int:
        """The activations that a backward pass needs."""
        return self._bytes[1]

    def bytes_for(self, images: int) -> int:
        """What a float32 backward pass over so many images holds. Mixed precision holds less."""
        weights, an_image = self._bytes
        return COPIES_OF_WEIGHTS * weights + images * an_image

    @cached_property
    def _bytes(self) -> tuple[int, int]:
        network, kept = self.build().train(), {}

        def note(tensor: Tensor) -> None:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda nothing: nothing):
            network(torch.rand(2, *self.image, requires_grad=True))  # BatchNorm cannot train on one image
        weights = {weight.untyped_storage().data_ptr(): weight.nbytes for weight in network.parameters()}
        return sum(weights.values()), sum(own.nbytes() for place, own in kept.items() if place not in weights) // 2


@dataclass(frozen=True)
class Work:
    model: SizedModel
    images: float  # each counted once for every step that takes it
    attacking: bool = False  # the steps are an attack's, in float32, and not training's


class Workload:
    """Reads the stages of one run. Images that are not in the store yet are taken to be CIFAR's size."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._models: dict[SizedModel, SizedModel] = {}

    def left(self, stage: Stage) -> Work | None:
        """Without the epochs that are saved. None for a stage that runs no model, or one that cannot be built here."""
        blueprint, data = _blueprint(stage), self._resolver.artifacts.get(stage.arguments.get("data"))  # type: ignore[arg-type]
        if blueprint is None:
            return None
        shape = stored_images(data).shape if data else None
        model = SizedModel(blueprint, shape[1:] if shape else CIFAR_IMAGE)
        model = self._models.setdefault(model, model)
        if stage.load is None:
            return Work(model, shape[0] * getattr(stage.arguments["settings"], "steps", 1), True) if shape else None
        if stage.step is attack:
            return Work(model, stage.load.units / ATTACK_STEP, attacking=True)
        return Work(model, stage.load.units * self._share_left(stage))

    def card_bytes(self, stage: Stage, device: torch.device) -> int:
        """The GPU memory that a training or an attack needs. Other stages size their batches by what is free."""
        if device.type != "cuda" or stage.step not in (train, attack) or (work := self.left(stage)) is None:
            return 0
        images = batch_size(device, (1, *work.model.image)) if work.attacking else stage.arguments["recipe"].batch_size
        try:
            return work.model.bytes_for(images)
        except Exception:  # a user's model can raise anything, and its stage will say what
            return 0

    def _share_left(self, stage: Stage) -> float:
        if stage.step is not train or not self._resolver.knows_key(stage):
            return 1
        saved = saved_epochs(self._resolver.store.checkpoints(self._resolver.task(stage).key))
        return 1 - saved / stage.arguments["recipe"].epochs


def _blueprint(stage: Stage) -> Blueprint | None:
    if stage.load:
        return stage.load.kind
    victim = stage.arguments["model"] if stage.step is attack else None
    return victim.arguments["architecture"] if isinstance(victim, Stage) and victim.step is checkpoint else None
