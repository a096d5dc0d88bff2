"""The pretend GPU is only worth having if it refuses what CUDA refuses, and allows what CUDA allows."""

import numpy as np
import pytest
import torch
from pretend_gpu import GPU, pretend_gpu
from samples import recipe
from torch import nn

from pnka.datasets.cifar.stages import digit_images
from pnka.engine.runtime import Runtime
from pnka.models.architectures.architecture import Architecture
from pnka.models.training import augmentation, learner, loop

pytestmark = pytest.mark.pretend_gpu

REFUSED = {
    "sum": lambda gpu, cpu: gpu + cpu,
    "join": lambda gpu, cpu: torch.cat([gpu[1:], cpu]),
    "module": lambda gpu, cpu: nn.Linear(3, 1)(gpu),
    "moved module": lambda gpu, cpu: nn.Linear(3, 1).to(GPU)(cpu),
    "GPU indices": lambda gpu, cpu: cpu[gpu.argsort()],
    "gather": lambda gpu, cpu: gpu.gather(0, cpu.argsort()),
    "masked assignment": lambda gpu, cpu: gpu.__setitem__(gpu > -1, cpu),
    "CPU total": lambda gpu, cpu: torch.zeros(()).add_(gpu.sum()),
    "numpy": lambda gpu, cpu: gpu.double().numpy(),
    "asarray": lambda gpu, cpu: np.asarray(gpu),
    "gradient": lambda gpu, cpu: torch.autograd.grad(gpu.requires_grad_().sum(), gpu)[0].numpy(),
    "generator": lambda gpu, cpu: torch.rand(3, device=GPU, generator=torch.Generator()),
}
ALLOWED = {
    "scalar": lambda gpu, cpu: gpu * cpu.sum(),
    "CPU indices": lambda gpu, cpu: gpu[cpu.argsort()],
    "copy": lambda gpu, cpu: gpu.copy_(cpu),
    "like": lambda gpu, cpu: cpu.to(gpu) + torch.ones_like(gpu),
}


@pytest.fixture(autouse=True)
def pair():
    with pretend_gpu():
        yield torch.rand(3, device="cuda"), torch.rand(3)


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, pair):
    with pytest.raises((RuntimeError, TypeError), match="cuda"):
        REFUSED[name](*pair)


@pytest.mark.parametrize("name", ALLOWED)
def test_allowed(name, pair):
    result = ALLOWED[name](*pair)
    assert (result.device, result.cpu().numpy().shape, pair[1].device.type) == (GPU, (3,), "cpu")


@pytest.mark.parametrize(
    ("owner", "name", "mistake"),
    [
        (augmentation.Draws, "to", lambda draws, device: draws),
        (loop.Split, "to", lambda split, device: loop.Split(split.images.to(device), split.labels)),
        (learner.Learner, "weights", lambda self: {"head": self.model.head.weight.detach().numpy()}),
    ],
)
def test_a_mistake_planted_in_training_is_caught(owner, name, mistake, tmp_path, monkeypatch):
    digits = digit_images(10)
    data = loop.ImageData(digits.train[:16], digits.test[:16], digits.classes)
    monkeypatch.setattr(owner, name, mistake)
    with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
        loop.train(data, Architecture("vgg16", 1 / 32, 4), recipe(epochs=1), 0, tmp_path, Runtime(GPU))
