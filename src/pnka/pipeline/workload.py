"""What the stages that run a model ask of the machine: so many steps, so much GPU memory and so much of the disk."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pnka.datasets.cifar.releases import TRAIN_SIZE
from pnka.datasets.stored import has_split, stored_images
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Stage
from pnka.engine.store import Artifact
from pnka.engine.task import Placement
from pnka.models.inference import batch_size
from pnka.models.network import Blueprint, Network
from pnka.models.stages import checkpoint, features, train
from pnka.models.training.loop import saved_epochs
from pnka.studies.perturbation.perturbed import attack, perturb
from pnka.studies.subject import ATTACK_STEP

CIFAR_IMAGE = (3, 32, 32)
COPIES_OF_WEIGHTS = 4  # with their gradients, their momentum and their casts
FLOAT_BYTES = 4


class Sizes(NamedTuple):
    """In bytes, for float32."""

    weights: int
    activations: int  # of one image, which a backward pass needs
    outputs: int  # one image's features and logits


@dataclass(frozen=True)
class SizedModel:
    """An architecture on images of one shape. Equal ones are measured once."""

    blueprint: Blueprint
    image: tuple[int, ...]

    def __hash__(self) -> int:
        return hash((repr(self.blueprint), self.image))

    def build(self) -> Network:
        return self.blueprint.build(10)

    def bytes_for(self, images: int) -> int:
        """What a float32 backward pass over so many images holds. Mixed precision holds less."""
        return COPIES_OF_WEIGHTS * self.sizes.weights + images * self.sizes.activations

    @cached_property
    def sizes(self) -> Sizes:
        network, images = self.build().train(), 2  # BatchNorm cannot train on one image
        saved = {}

        def note(tensor: Tensor) -> None:
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda nothing: nothing):
            network(torch.rand(images, *self.image, requires_grad=True))
        weights = {weight.untyped_storage().data_ptr(): weight.nbytes for weight in network.parameters()}
        activations = sum(storage.nbytes() for address, storage in saved.items() if address not in weights)
        linear_layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
        outputs = linear_layers[-1].in_features + linear_layers[-1].out_features if linear_layers else 0
        return Sizes(sum(weights.values()), activations // images, FLOAT_BYTES * outputs)


@dataclass(frozen=True)
class Work:
    model: SizedModel
    images: float  # each counted once for every step that takes it
    attacking: bool = False  # the steps are an attack's, in float32, and not training's


class Workload:
    """Reads the stages of one run. Images that are not in the store yet are taken to be like CIFAR's."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self.store = resolver, resolver.store
        self._models: dict[SizedModel, SizedModel] = {}

    def left(self, stage: Stage) -> Work | None:
        """Without the epochs that are saved. None for a stage that runs no model, or one that cannot be built here."""
        blueprint, data = _blueprint(stage), self._data(stage)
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

    def card_bytes(self, stage: Stage, placement: Placement) -> int:
        """The GPU memory that a training or an attack needs. Other stages size their batches by what is free."""
        if placement.card_bytes is None or stage.step not in (train, attack) or (work := self.left(stage)) is None:
            return 0
        if work.attacking:
            images = batch_size(torch.device(placement.device), (1, *work.model.image), placement.card_bytes)
        else:
            images = self._images_held(stage, compiled=placement.compile is not False)
        try:
            return work.model.bytes_for(images)
        except Exception:  # a user's model can raise anything, and its stage will say what
            return 0

    def stored_bytes(self, stage: Stage, test_size: int) -> int:
        """Counts models, features and perturbed images, beside which the other results are small."""
        if stage.step in (perturb, attack):
            data = self._data(stage)
            values = test_size * math.prod(stored_images(data).shape[1:] if data else CIFAR_IMAGE)
            return FLOAT_BYTES * values if stage.step is attack else values
        if stage.step not in (train, features) or (work := self.left(stage)) is None:
            return 0
        try:
            sizes = work.model.sizes
        except Exception:  # as in card_bytes
            return 0
        if stage.step is features:
            return test_size * sizes.outputs
        recipe = stage.arguments["recipe"]
        epochs_kept = min(recipe.epochs, len(recipe.snapshot_epochs()) + 1)  # with the best
        return epochs_kept * sizes.weights

    def _images_held(self, training: Stage, compiled: bool) -> int:
        """A compiled step keeps its memory while an epoch's short last batch runs eagerly beside it."""
        recipe, data = training.arguments["recipe"], self._data(training)
        count = len(stored_images(data, "train")) if data and has_split(data, "train") else TRAIN_SIZE
        last_batch = recipe.images_kept(count) % recipe.batch_size
        return recipe.batch_size + last_batch if compiled else recipe.batch_size

    def _data(self, stage: Stage) -> Artifact | None:
        return self._resolver.artifacts.get(stage.arguments.get("data"))  # type: ignore[arg-type]

    def _share_left(self, stage: Stage) -> float:
        if stage.step is not train or not self._resolver.knows_key(stage):
            return 1
        saved = saved_epochs(self.store.checkpoints(self._resolver.task(stage).key))
        return 1 - saved / stage.arguments["recipe"].epochs


def _blueprint(stage: Stage) -> Blueprint | None:
    if stage.load:
        return stage.load.kind
    victim = stage.arguments["model"] if stage.step is attack else None
    return victim.arguments["architecture"] if isinstance(victim, Stage) and victim.step is checkpoint else None
