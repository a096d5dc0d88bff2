"""The steps that make a model, by training or from a checkpoint, and the step that takes its features."""

import shutil
from dataclasses import asdict
from typing import TypeAlias

import pandas as pd
import torch
from safetensors.torch import load_file

from pnka.datasets.images import ImageData
from pnka.datasets.stored import has_split, load_split, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import Source, step
from pnka.engine.store import Artifact
from pnka.errors import require
from pnka.measures.memory import CPU
from pnka.models.architectures.architecture import Architecture
from pnka.models.behavior import first_outputs
from pnka.models.checkpoints import read_checkpoint
from pnka.models.external import External
from pnka.models.inference import ModelOutputs, batch_size, infer
from pnka.models.network import Network
from pnka.models.training import loop
from pnka.models.training.recipe import Recipe

# What a step gets for a model: the artifact of `train` or `checkpoint`, or a network that the user holds in memory.
Model: TypeAlias = Artifact | Network


@step(version=1, heavy=True)
def train(job: Job, data: Artifact, architecture: Architecture | External, recipe: Recipe, seed: int) -> None:
    require(has_split(data, "train"), "Training needs a folder with train/ and test/, each holding class folders")
    images = ImageData(load_split(data, "train"), load_split(data, "test"), data.json("classes"))
    trained = loop.train(images, architecture, recipe, seed, job.checkpoints, job.runtime)
    for path in trained.weights.values():
        shutil.copyfile(path, job.folder / path.name)
    history = pd.DataFrame(trained.history).astype({"validation_accuracy": float, "test_accuracy": float})
    job.save_tables({"history": history})
    epochs = {"best": trained.best_epoch, "last": recipe.epochs, "snapshots": recipe.snapshot_epochs()}
    job.save_json("model", {"architecture": asdict(architecture), "classes": images.classes, "epochs": epochs})
    if isinstance(architecture, External):
        network = architecture.build(len(images.classes))
        network.load_state_dict(load_file(job.folder / loop.weights_name(trained.best_epoch)))
        job.save_arrays("outputs", **first_outputs(network.placed(CPU), data, CPU)._asdict())


@step(version=1)
def checkpoint(job: Job, file: Source, architecture: External) -> None:
    """Stores a user's weights as those of a model with the single epoch 0."""
    weights = read_checkpoint(file.files[0], architecture.build(class_count=0).model).weights
    name = loop.weights_name(0).removesuffix(".safetensors")
    job.save_arrays(name, **{f"model.{key}": tensor for key, tensor in weights.items()})
    job.save_json("model", {"architecture": asdict(architecture), "classes": [], "epochs": {"best": 0, "last": 0}})


@step(version=1)
def features(job: Job, data: Artifact, model: Model, weights: str, perturbed: Artifact | None = None) -> None:
    images = stored_images(data) if perturbed is None else stored_images(perturbed, "images")
    device = job.runtime.device
    outputs = infer(load_network(model, weights, device), images.batches(batch_size(device, images.shape)), device)
    job.save_arrays("outputs", **outputs._asdict())


def load_network(model: Model, weights: str | int, device: torch.device) -> Network:
    """In eval mode, with the weights of the "best" or "last" epoch or of a numbered snapshot."""
    if isinstance(model, Network):
        return model
    about = model.json("model")
    epoch = about["epochs"][weights] if isinstance(weights, str) else weights
    kind = External if "builder" in about["architecture"] else Architecture
    network = kind(**about["architecture"]).build(len(about["classes"]))
    network.load_state_dict(load_file(model / loop.weights_name(epoch)))
    return network.placed(device).eval()


def load_outputs(features: Artifact, device: torch.device) -> ModelOutputs:
    tensors = load_file(features / "outputs.safetensors")
    return ModelOutputs(tensors["features"].to(device), tensors["logits"].to(device))
