"""CUDA paths: on fake tensors everywhere, which catches any mix-up of devices, and for real where there is a GPU.

Fake tensors have no values and no backward pass, so those tests call the parts below the input checks.
"""

import copy
from dataclasses import replace

import pytest
import torch
from definitions import related_pair
from samples import recipe
from torch._subclasses.fake_tensor import FakeTensorMode

from pnka import cka, compare_models, neighbor_overlap, neuron_ablation, pnka
from pnka.datasets.cifar.digits import digit_images
from pnka.engine.runtime import Runtime
from pnka.measures import ablation, linear, memory, neighbors, rbf
from pnka.measures.centring import Centred
from pnka.measures.matrix import Matrix
from pnka.measures.rows import Space
from pnka.models import inference
from pnka.models.architectures import Architecture
from pnka.models.inference import infer
from pnka.models.training.augmentation import augment, draw
from pnka.models.training.learner import loss_and_hits
from pnka.models.training.loop import train
from pnka.perturbations.pgd import Attack

CPU = torch.device("cpu")
CUDA = Runtime(torch.device("cuda", 0))
NAMES = ["resnet18", "vgg16", "inception_v3"]


@pytest.fixture
def fake_cuda(monkeypatch):
    if not torch.backends.cuda.is_built():
        pytest.skip("needs a CUDA build of torch, though no GPU")
    for module in (memory, inference):
        monkeypatch.setattr(module, "free_memory", lambda device: 1 << 24)
    with FakeTensorMode(), torch.no_grad():
        yield


def centred(count, width):
    return Centred.of(Matrix.of(torch.empty(count, width, device=CUDA.device), "Y"))


def assert_on_cuda(tensor, *shape):
    assert (tensor.device, tensor.shape) == (CUDA.device, shape)


@pytest.mark.parametrize("route", [linear.through_gram_matrices, linear.through_kernel_rows])
@pytest.mark.parametrize("count", [40, 1100])
def test_fake_linear_pnka(route, count, fake_cuda):
    y, z = centred(count, 200), centred(count, 30)
    products = route(Space(y, y), Space(z, z), torch.float32)
    assert_on_cuda(products.cosines(), count)
    assert_on_cuda(products.alignment())


def test_fake_rbf(fake_cuda):
    y = centred(300, 5)
    kernel = rbf.CentredKernel(y.read(torch.float64), 1.0)
    assert_on_cuda(rbf.kernel_products(Space(y, y), Space(y, y), kernel, kernel).cosines(), 300)


@pytest.mark.parametrize("metric", neighbors.METRICS)
def test_fake_neighbours(metric, fake_cuda):
    points = neighbors.Points(centred(500, 8), metric)
    assert_on_cuda(neighbors.shared_fractions(points, points, [5, 50]), 2, 500)


def test_fake_ablation(fake_cuda):
    y = centred(300, 200)
    assert_on_cuda(ablation.closed_form(y, y.read(torch.float64))[0], 300, 200)


def test_blocks_follow_the_gpus_free_memory(fake_cuda, monkeypatch):
    small = memory.block_length(1024, CUDA.device), inference.batch_size(CUDA.device, (1, 3, 32, 32))
    for module in (memory, inference):
        monkeypatch.setattr(module, "free_memory", lambda device: 80 << 30)
    assert (small, (memory.block_length(1024, CUDA.device), inference.batch_size(CUDA.device, (1, 3, 32, 32)))) == (
        (1024, 16),
        (1 << 20, 640),
    )


@pytest.mark.parametrize("name", NAMES)
def test_fake_training_forward_and_attack(name, fake_cuda, monkeypatch):
    with CUDA.device:
        model = Architecture(name, 1 / 16, 2).build(10).requires_grad_(False)
        images, labels = torch.empty(8, 3, 32, 32, dtype=torch.uint8), torch.empty(8, dtype=torch.int64)
    settings = recipe().augmentation
    pixels = augment(images, draw(8, settings, torch.Generator()).to(CUDA.device), settings)
    assert_on_cuda(loss_and_hits(model, pixels, labels)[0])
    monkeypatch.setattr(torch.Tensor, "requires_grad_", lambda self, flag: self)
    monkeypatch.setattr(torch.autograd, "grad", lambda loss, probe: (torch.empty_like(probe),))
    assert_on_cuda(Attack(1, 0.5, 1)(model, pixels, labels), 8, 3, 32, 32)


MEASURES = {
    "pnka": pnka,
    "cka": cka,
    "rbf": lambda Y, Z: pnka(Y, Z, kernel="rbf"),
    "reference": lambda Y, Z: pnka(Y[:9], Z[:9], reference=(Y, Z)),
    "overlap": lambda Y, Z: neighbor_overlap(Y.double(), Z.double(), [5, 50]),
    "ablation": lambda Y, Z: neuron_ablation(Y),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("shape", [(2000, 256, 64), (100, 900, 700)])
def test_gpu_measures_equal_the_cpus(name, shape):
    Y, Z = map(torch.from_numpy, related_pair(*shape))
    torch.set_float32_matmul_precision("high")
    try:
        with torch.autocast("cuda"):
            result = MEASURES[name](Y.cuda(), Z.cuda())
    finally:
        torch.set_float32_matmul_precision("highest")
    assert result.is_cuda
    torch.testing.assert_close(result.cpu(), MEASURES[name](Y, Z), atol=1e-5, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_gpu_features_and_attack_equal_the_cpus(name):
    torch.manual_seed(0)
    test, model = digit_images(10).test[:16], Architecture(name, 0.25, 1).build(10).placed(CPU).eval()
    on_gpu, attack = copy.deepcopy(model).placed(CUDA.device), Attack(1, 0.5, 1)
    outputs = infer(on_gpu, [test.images], CUDA.device), infer(model, [test.images], CPU)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-3, check_device=False)
    attacked = attack(on_gpu.for_attack(), test.images.to(CUDA.device) / 255, test.labels.to(CUDA.device))
    assert (attacked.cpu() - attack(model, test.images / 255, test.labels)).abs().mean() < 1e-3
    assert compare_models(model, on_gpu, test.images.div(255).split(8), layer="body.stage1").mean > 0.999


@pytest.mark.gpu
@pytest.mark.parametrize(("compiled", "precision"), [(False, "auto"), (False, "float16"), (True, "auto")])
def test_gpu_training_learns_without_falling_back(compiled, precision, tmp_path, caplog):
    settings = recipe(precision=precision, augmentation=replace(recipe().augmentation, flip=False))
    trained = train(
        digit_images(10), Architecture("resnet18", 0.25, 1), settings, 0, tmp_path, replace(CUDA, compile=compiled)
    )
    assert trained.history[-1].test_accuracy > 0.8
    assert "eager" not in caplog.text
