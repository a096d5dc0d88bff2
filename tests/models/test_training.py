import copy
from dataclasses import replace

import pytest
import torch
from samples import recipe

from pnka.datasets.cifar.digits import digit_images
from pnka.engine.runtime import Runtime
from pnka.models.architectures import Architecture
from pnka.models.inference import as_pixels
from pnka.models.training import loop, work_folder
from pnka.models.training.learner import Learner, loss_and_hits
from pnka.perturbations.pgd import Attack

CPU = torch.device("cpu")
RESNET = Architecture("resnet18", 0.125, 2)
DIGITS = digit_images(10)
FEW = replace(DIGITS, train=DIGITS.train[:49], test=DIGITS.test[:20])  # 49 leaves a last batch of one


class Killed(Exception):
    pass


def weights(folder, architecture=RESNET, seed=0, **changes):
    trained = loop.train(FEW, architecture, recipe(**changes), seed, folder, Runtime())
    return {epoch: path.read_bytes() for epoch, path in trained.weights.items()}


def kill_at_write(monkeypatch, number):
    writes, write = iter(range(1, 999)), work_folder.write_atomically

    def dying_write(path, content):
        if next(writes) == number:
            raise Killed
        write(path, content)

    monkeypatch.setattr(work_folder, "write_atomically", dying_write)


@pytest.mark.parametrize(
    ("write", "options"),
    [
        *((write, {}) for write in (2, 5, 7, 8, 12)),
        (9, {"architecture": Architecture("inception_v3", 1 / 32, 3), "learning_rate": 1e-4}),  # has dropout
        (9, {"adversary": Attack(0.5, 0.5, 1)}),
        (9, {"precision": "bfloat16", "architecture": Architecture("vgg16", 1 / 32, 4)}),
        (9, {"precision": "float16", "architecture": Architecture("vgg16", 1 / 32, 4)}),
    ],
)
def test_a_killed_run_resumes_bit_for_bit(write, options, tmp_path, monkeypatch):
    unbroken = weights(tmp_path / "unbroken", **options)
    kill_at_write(monkeypatch, write)
    with pytest.raises(Killed):
        weights(tmp_path / "killed", **options)
    assert weights(tmp_path / "killed", **options) == unbroken


@pytest.mark.parametrize("name", ["checkpoint.json", "weights_001.safetensors", "optimizer_003.safetensors"])
def test_a_damaged_checkpoint_is_not_trusted(name, tmp_path, caplog):
    first = weights(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    assert weights(tmp_path) == first
    assert "damaged" in caplog.text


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
    assert_steps_equal_plain_sgd(Runtime(compile=True))
    assert caplog.text.count("goes on in eager mode: no compiler") == 1


@pytest.mark.parametrize("name", ["resnet18", "vgg16", "inception_v3"])
def test_the_loss_compiles_as_one_graph(name):
    model, batch = Architecture(name, 1 / 16, 2).build(10).placed(CPU), FEW.train[:4]
    results = []
    # Graph breaks come from tracing, which is the same for every back end.
    for function in (loss_and_hits, torch.compile(loss_and_hits, fullgraph=True, backend="eager")):
        torch.manual_seed(0)
        results.append(function(model, as_pixels(batch.images, CPU), batch.labels))
    torch.testing.assert_close(*results)
