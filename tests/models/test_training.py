import copy
import shutil
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from pretend_gpu import GPU, pretend_gpu
from samples import recipe
from submitit.core.utils import UncompletedJobError
from torch import nn
from torch.nn import functional as F

from pnka.datasets.cifar.stages import digit_images
from pnka.engine.runtime import Runtime
from pnka.models.architectures.architecture import Architecture
from pnka.models.architectures.classifier import Classifier, global_pool
from pnka.models.gradient_check import require_cpu_gradients
from pnka.models.inference import as_pixels
from pnka.models.training import loop, saved_state
from pnka.models.training.learner import Learner, loss_and_hits
from pnka.perturbations.pgd import Attack

CPU = torch.device("cpu")
RESNET = Architecture("resnet18", 0.125, 2)
DIGITS = digit_images(10)
FEW = replace(DIGITS, train=DIGITS.train[:49], test=DIGITS.test[:20])  # 49 leaves a last batch of one


class Killed(Exception):
    pass


class Small:
    """A blueprint with dropout and a padded pool, which trains in no time."""

    name = "small"

    def __init__(self, pool=None):
        self.pool = pool or nn.AvgPool2d(3, 1, 1)

    def build(self, class_count):
        stem = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.ReLU(), self.pool, nn.Conv2d(8, 8, 3, 3))
        return Classifier({"stem": stem, "pool": global_pool().append(nn.Dropout())}, 8, class_count)


def weights(folder, architecture=RESNET, seed=0, **changes):
    trained = loop.train(FEW, architecture, recipe(**changes), seed, folder, Runtime())
    return {epoch: path.read_bytes() for epoch, path in trained.weights.items()}


def kill_at_write(monkeypatch, number):
    writes, write = iter(range(1, 999)), saved_state.write_atomically

    def dying_write(path, content):
        if next(writes) == number:
            raise Killed
        write(path, content)

    monkeypatch.setattr(saved_state, "write_atomically", dying_write)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, weights(folder)


def resumed(folder, write, monkeypatch, **options):
    kill_at_write(monkeypatch, write)
    with pytest.raises(Killed):
        weights(folder, **options)
    return weights(folder, **options)


@pytest.mark.parametrize("write", [2, 5, 7, 8, 12])
def test_a_killed_run_resumes_bit_for_bit(write, unbroken, tmp_path, monkeypatch):
    assert resumed(tmp_path, write, monkeypatch) == unbroken[1]


@pytest.mark.parametrize(
    "options", [{}, {"adversary": Attack(0.5, 0.5, 1)}, *({"precision": p} for p in ("bfloat16", "float16"))]
)
def test_so_does_one_with_dropout_an_adversary_or_mixed_precision(options, tmp_path, monkeypatch):
    options = options | {"architecture": Small()}
    assert weights(tmp_path / "unbroken", **options) == resumed(tmp_path / "killed", 9, monkeypatch, **options)


@pytest.mark.parametrize("name", ["checkpoint.json", "weights_001.safetensors", "optimizer_003.safetensors"])
def test_a_damaged_checkpoint_is_not_trusted(name, unbroken, tmp_path, caplog):
    shutil.copytree(unbroken[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    assert weights(tmp_path) == unbroken[1]
    assert "damaged" in caplog.text


def test_quick_epochs_are_saved_only_when_their_weights_are_kept(tmp_path, monkeypatch, caplog):
    options = {"architecture": Small(), "epochs": 6, "snapshots": 2, "validate_every": 2}
    monkeypatch.setattr(loop, "SHARE_SPENT_SAVING", np.inf)
    saving_every_epoch = weights(tmp_path / "every", **options)
    monkeypatch.setattr(loop, "SHARE_SPENT_SAVING", 1e-9)
    with caplog.at_level("INFO"):
        assert resumed(tmp_path / "few", 9, monkeypatch, **options) == saving_every_epoch
    assert "resuming after epoch 2" in caplog.text
    monkeypatch.setattr(loop, "_save", Mock(wraps=loop._save))
    weights(tmp_path / "counted", **options)
    assert loop._save.call_count <= 4


def test_seeds_differ(tmp_path):
    assert weights(tmp_path / "a", epochs=1) != weights(tmp_path / "b", epochs=1, seed=1)


def test_it_learns_and_keeps_the_best_epoch_on_held_out_images(tmp_path):
    data = replace(DIGITS, train=DIGITS.train[:500])
    settings = recipe(epochs=4, holdout=0.2, validate_every=1, augmentation=replace(recipe().augmentation, flip=False))
    trained = loop.train(data, RESNET, settings, 0, tmp_path, Runtime())
    held_out = [epoch.validation_accuracy for epoch in trained.history]
    assert trained.history[-1].test_accuracy > 0.7
    assert held_out != [epoch.test_accuracy for epoch in trained.history]
    assert trained.best_epoch == 1 + held_out.index(max(held_out))
    assert set(trained.weights) == {1, trained.best_epoch, 4}


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="stopped being finite in epoch 1"):
        weights(tmp_path, learning_rate=1e30)


def test_the_schedules():
    steps = recipe(schedule="steps", epochs=150, learning_rate=0.1)
    assert [steps.learning_rate_at(step, 10) for step in (0, 499, 500, 1499)] == pytest.approx([0.1, 0.1, 0.01, 0.001])
    triangle = recipe(epochs=1, learning_rate=1.0)
    assert [triangle.learning_rate_at(step, 10) for step in (0, 1, 2, 9)] == pytest.approx([0.25, 0.75, 0.9375, 0.0625])
    assert recipe(epochs=150, snapshots=5).snapshot_epochs() == [1, 3, 12, 43, 150]


def assert_steps_equal_plain_sgd(runtime):
    torch.manual_seed(0)
    plain, batch = RESNET.build(10), FEW.train[:16]
    learner = Learner(copy.deepcopy(plain), recipe(), runtime)
    optimizer = torch.optim.SGD(plain.parameters(), 0.001, momentum=0.9, weight_decay=5e-4)
    for _ in range(2):
        learner.step(as_pixels(batch.images, CPU), batch.labels, 0.001)
        optimizer.zero_grad()
        loss_and_hits(plain, batch.images / 255, batch.labels)[0].backward()
        optimizer.step()
    torch.testing.assert_close(learner.weights(), plain.state_dict(), atol=2e-4, rtol=1e-3)


def test_the_fused_channels_last_step_equals_plain_sgd():
    assert_steps_equal_plain_sgd(Runtime())


def test_a_failed_compilation_falls_back_to_eager(monkeypatch, caplog):
    def no_compiler(*arguments):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", lambda *arguments, **options: no_compiler)
    runtime = Runtime(compile=True)
    assert_steps_equal_plain_sgd(runtime)
    assert caplog.text.count("goes on in eager mode: no compiler") == 1
    assert runtime.observed == {"compile": False}


@pytest.mark.parametrize(("threads", "compilers"), [(2, 2), (64, 4)])
def test_a_worker_starts_few_compilers_and_no_more_than_its_threads(threads, compilers, monkeypatch):
    from torch._inductor import async_compile, config

    config.compile_threads = 32
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    assert_steps_equal_plain_sgd(Runtime(compile=True))
    assert async_compile.get_compile_threads() == compilers


@pytest.mark.parametrize("kind", [torch.OutOfMemoryError, UncompletedJobError])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_lack_of_memory_or_time_is_no_failed_compilation(kind, wrapped, monkeypatch):
    def compiled(*arguments):
        if wrapped:
            raise RuntimeError("backend='inductor' raised") from kind()
        raise kind()

    monkeypatch.setattr(torch, "compile", lambda *arguments, **options: compiled)
    with pytest.raises(kind):
        assert_steps_equal_plain_sgd(Runtime(compile=True))


def test_a_step_that_overflows_in_float16_never_reaches_the_optimizer(monkeypatch):
    learner, batch = Learner(Small().build(10), recipe(precision="float16"), Runtime()), FEW.train[:16]
    monkeypatch.setattr(torch, "_fused_sgd_", lambda *arguments, **options: pytest.fail("it took a step"))
    learner.step(1e30 * as_pixels(batch.images, CPU), batch.labels, 0.1)
    assert learner.optimizer_state()["scaler.scale"] == 2**15


class FaultyPool(nn.Module):
    """As torch's faulty CUDA kernel: the right values, and gradients that forget the padding."""

    def forward(self, maps):
        right, shifted = F.avg_pool2d(maps, 3, 1, 1), F.avg_pool2d(F.pad(maps, [0, 2, 0, 2]), 3, 1)
        return right.detach() + shifted - shifted.detach() if maps.is_cuda else right


def test_wrong_gradients_on_a_gpu_stop_training_before_it_starts(tmp_path):
    with pretend_gpu(), pytest.raises(ValueError, match="gradients on cuda:0 differ from the CPU's"):
        loop.train(FEW, Small(FaultyPool()), recipe(), 0, tmp_path, Runtime(GPU))
    assert not any(tmp_path.iterdir())


def with_faulty_gradients(function):
    """The right loss, but the first convolution learns backwards."""

    def faulty(model, *batch):
        hook = model.body.stem[0].register_forward_hook(lambda module, inputs, maps: 2 * maps.detach() - maps)
        with hook:
            return function(model, *batch)

    return faulty


@pytest.mark.parametrize("faulty", [False, True])
def test_wrong_compiled_gradients_make_training_eager(faulty, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("pnka.models.training.step_check.FEWEST_IMAGES", 8)  # so that the batch holds copies
    runtime = Runtime(GPU, compile=True)
    with pretend_gpu(), monkeypatch.context() as patch:
        if faulty:
            patch.setattr(torch, "compile", lambda function, **options: with_faulty_gradients(function))
        trained = loop.train(FEW, Small(), recipe(epochs=1, batch_size=16), 0, tmp_path / "a", runtime)
        eager = loop.train(FEW, Small(), recipe(epochs=1, batch_size=16), 0, tmp_path / "b", Runtime(GPU))
    assert (runtime.observed["compile"], "trains in eager mode" in caplog.text) == (not faulty, faulty)
    assert trained.weights[1].read_bytes() == eager.weights[1].read_bytes()


@pytest.mark.parametrize("faulty", [False, True])
def test_wrong_gradients_in_mixed_precision_stop_training(faulty, tmp_path, monkeypatch):
    """The pretend GPU's tensors follow the CPU's autocast, which really rounds."""
    monkeypatch.setattr(Runtime, "autocast", lambda self, dtype: torch.autocast("cpu", dtype=dtype))
    if faulty:
        monkeypatch.setattr("pnka.models.training.learner.loss_and_hits", with_faulty_gradients(loss_and_hits))
    with pretend_gpu(), pytest.raises(ValueError, match="bfloat16 differ from") if faulty else nullcontext():
        loop.train(FEW, Small(), recipe(epochs=1, precision="bfloat16"), 0, tmp_path, Runtime(GPU))


def test_wrong_gradients_by_the_pixels_stop_an_attack():
    network = Small(FaultyPool()).build(10)
    with pretend_gpu(), pytest.raises(ValueError, match="differ from the CPU's"):
        require_cpu_gradients(network.placed, FEW.test.images, GPU, "The attack", training=False)


@pytest.mark.parametrize("name", ["resnet18", "vgg16", "inception_v3"])
def test_the_loss_compiles_as_one_graph(name):
    model, batch = Architecture(name, 1 / 16, 2).build(10).placed(CPU), FEW.train[:4]
    results = []
    # Graph breaks come from tracing, which is the same for every back end.
    for function in (loss_and_hits, torch.compile(loss_and_hits, fullgraph=True, backend="eager")):
        torch.manual_seed(0)
        results.append(function(model, as_pixels(batch.images, CPU), batch.labels))
    torch.testing.assert_close(*results)
