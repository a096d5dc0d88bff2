"""Stored work belongs to what a model computes.

The same source and weights can compute something else, by a file or a variable that they read. Outputs cannot enter a
key, since their last bits differ between machines. So they are stored, and each behavior gets a number in the key.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import torch

from pnka.datasets.stored import stored_images
from pnka.engine.arrays import StoredArray
from pnka.engine.store import Artifact
from pnka.measures.memory import CPU
from pnka.models.external import External
from pnka.models.inference import ModelOutputs, infer
from pnka.models.network import Network

TRIED = 8  # inputs
FLOAT32_DRIFT = 1e-4  # in float32, as a share of the outputs' length


def behaviors(architecture: External) -> Iterator[External]:
    """The same architecture under one number after another. The first has none."""
    yield architecture
    for number in count(1):
        yield replace(architecture, code=(architecture.code or {}) | {"_behavior": str(number)})


def first_outputs(network: Network, data: Artifact, device: torch.device) -> ModelOutputs:
    images = stored_images(data)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # so that a random model repeats itself
        return infer(network, [images.take(range(min(TRIED, len(images))))], device)


def computes_as_stored(network: Network, data: Artifact, record: Artifact) -> bool:
    """Whether a network on the CPU gives the first of the `outputs` in `record`, within rounding. True without any."""
    if "outputs.safetensors" not in record.record["files"]:
        return True
    steps = [torch.finfo(weight.dtype).eps for weight in network.parameters() if weight.is_floating_point()]
    rounding = max(FLOAT32_DRIFT, 4 * max(steps, default=0))
    for name, now in first_outputs(network, data, CPU)._asdict().items():
        before = StoredArray(record / "outputs.safetensors", name).take(range(len(now)))
        if before.shape != now.shape or (now - before).norm() > rounding * before.norm():
            return False
    return True
