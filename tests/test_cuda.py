"""What runs on CUDA: on a real GPU where there is one (`-m gpu`), and on the pretend one (`-m pretend_gpu`)."""

import copy
import json
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from definitions import related_pair
from pretend_gpu import GPU, pretend_gpu
from samples import recipe
from torch import nn

from pnka import (
    chance_level,
    cka,
    compare_features,
    compare_layers,
    compare_models,
    neighbor_overlap,
    neuron_ablation,
    pnka,
    study_models,
)
from pnka.cli import main
from pnka.datasets.cifar.stages import digit_images
from pnka.engine.runtime import Runtime
from pnka.measures.precision import full_precision
from pnka.models.architectures.architecture import Architecture
from pnka.models.inference import infer
from pnka.models.training.loop import train
from pnka.perturbations.pgd import Attack
from pnka.pipeline import drawing
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce
from pnka.report.page import Shown

CPU = torch.device("cpu")
NAMES = ["resnet18", "vgg16", "inception_v3"]
DIGITS = digit_images(10)
QUICK = ["perturbation.attack.steps=1", "ablation.random_draws=1", "ablation.probe_iterations=3", "progress=false"]


@pytest.fixture(params=[pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("gpu", "pretend_gpu")])
def gpu(request):
    if request.param == "gpu":
        yield
    else:
        with pretend_gpu():
            yield


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing and resampling meet no device, and would take most of the time."""
    monkeypatch.setattr("pnka.studies.statistics.RESAMPLES", 10)
    monkeypatch.setattr(drawing, "write_figure", lambda *arguments: None)
    monkeypatch.setattr("pnka.pipeline.publish.Shown", lambda exhibit, folder, *rest: Shown(exhibit, None, *rest))


MEASURES = {
    "pnka": pnka,
    "cka": cka,
    "rbf": lambda Y, Z: pnka(Y, Z, kernel="rbf"),
    "reference": lambda Y, Z: pnka(Y[:9], Z[:9], reference=(Y, Z)),
    "overlap": lambda Y, Z: neighbor_overlap(Y.double(), Z.double(), [5, 50]),
    "standardized": lambda Y, Z: pnka(Y, Z, standardize=True),
    "ablation": lambda Y, Z: neuron_ablation(Y),
}


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("shape", [(1100, 256, 64), (100, 900, 700)])
def test_measures_equal_the_cpus(name, shape, gpu, fast_products):
    Y, Z = map(torch.from_numpy, related_pair(*shape))
    with torch.autocast("cuda"):
        result = MEASURES[name](Y.cuda(), Z.cuda())
    assert result.is_cuda
    torch.testing.assert_close(result.cpu(), MEASURES[name](Y, Z), atol=1e-5, rtol=0)


def on_both_devices(name):
    """Untrained, a deep network gives all images the same features unless BatchNorm has seen some, and is chaotic
    unless most of its ReLUs are open."""
    torch.manual_seed(0)
    model = Architecture(name, 0.125, 2, norm_bias=1.0).build(10).placed(CPU)
    torch.optim.swa_utils.update_bn([DIGITS.train.images[:64] / 255], model)
    return model.eval(), copy.deepcopy(model).placed(GPU)


@pytest.mark.parametrize("name", NAMES)
def test_features_equal_the_cpus(name, gpu):
    (model, on_gpu), images = on_both_devices(name), DIGITS.test.images[:16]
    expected = infer(model, [images], CPU)
    assert expected.features.std(dim=0).mean() > 0.05
    # Two correct CPU kernels use an eighth of this tolerance, and TF32 exceeds it.
    torch.testing.assert_close(infer(on_gpu, [images], GPU), expected, atol=5e-4, rtol=5e-3, check_device=False)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("precision", "agreement"), [(full_precision, 0.999), (nullcontext, 0.9)], ids=["ieee", "tf32"]
)
def test_an_attack_moves_as_on_the_cpu(name, precision, agreement, gpu):
    (model, on_gpu), test, attack = on_both_devices(name), DIGITS.test[:16], Attack(1, 0.5, 1)
    pixels = test.images / 255
    with precision(GPU):
        attacked = attack(on_gpu.for_attack(), pixels.to(GPU), test.labels.to(GPU)).cpu()
    moves = [(images - pixels).flatten() for images in (attacked, attack(model, pixels, test.labels))]
    assert torch.cosine_similarity(*moves, dim=0) > agreement


@pytest.mark.filterwarnings("ignore:Shuffled rows", "ignore:A dominant direction")
def test_a_model_scores_one_against_its_copy_on_the_gpu(gpu):
    """A comparison runs models under the caller's settings, which by default allow TF32 convolutions."""
    batches = DIGITS.test.images[:64].div(255).split(32)
    assert compare_models(*on_both_devices("resnet18"), batches, layer="body.stage1").mean > 0.999


@pytest.mark.parametrize(("compiled", "precision"), [(False, "auto"), (False, "float16"), (True, "auto")])
def test_training_learns_without_falling_back(compiled, precision, tmp_path, gpu):
    settings = recipe(precision=precision, augmentation=replace(recipe().augmentation, flip=False))
    data, runtime = replace(DIGITS, train=DIGITS.train[:320], test=DIGITS.test[:100]), Runtime(GPU, compiled)
    trained = train(data, Architecture("resnet18", 0.125, 2), settings, 0, tmp_path, runtime)
    assert trained.history[-1].test_accuracy > 0.4
    assert runtime.observed.get("compile", False) == compiled


def test_every_step_of_the_pipeline(tmp_path, no_figures, gpu):
    sizes = ["dataset.train_size=40", "dataset.test_size=40", "training.epochs=2", "runs=1", "dataset=cifar10"]
    sizes += ["model.names=[resnet18,vgg16]"]
    words = ["words.glove.epochs=2", "words.gp.autoencoder_epochs=2", "words.gp.joint_epochs=1"]
    where = ["executor=inline", "device=cuda", "compile=false", f"output_dir={tmp_path}"]
    settings = load_settings("profile=smoke", "target=extensions", *sizes, *words, *where, *QUICK)
    finished = reproduce(settings, tmp_path / "smoke")
    assert finished.failures == {}
    assert finished.built == set(finished.goal.stages)
    assert json.loads((tmp_path / "smoke" / "manifest.json").read_text())["devices"] == [torch.cuda.get_device_name()]


def classifier(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(3, 4, 5, 4), nn.ReLU(), nn.Flatten(), nn.Linear(196, 16), nn.Linear(16, 10))


@pytest.mark.filterwarnings("ignore:.*at or near chance")
def test_pnka_study(tmp_path, monkeypatch, no_figures, gpu):
    monkeypatch.chdir(tmp_path)
    layers = "nn.Conv2d(3, 4, 5, 4), nn.ReLU(), nn.Flatten(), nn.Linear(196, 16), nn.Linear(16, 10)"
    (tmp_path / "gpu_net.py").write_text(f"from torch import nn\ndef build():\n    return nn.Sequential({layers})\n")
    for seed in (0, 1):
        torch.save(classifier(seed).state_dict(), f"{seed}.pt")
    files = ["--model", "gpu_net:build", "--checkpoints", "0.pt", "1.pt", "--data", "cifar10", "--out", "out"]
    data = ["dataset.source=digits", "dataset.train_size=40", "dataset.test_size=40"]
    assert main(["study", *files, *data, "executor=inline", "target=extensions", *QUICK]) == 0
    assert torch.cuda.get_device_name() in json.loads((tmp_path / "out" / "manifest.json").read_text())["devices"]


@pytest.mark.filterwarnings("ignore:.*at or near chance")
@pytest.mark.parametrize(("second", "inputs"), [(GPU, CPU), (CPU, GPU)])
def test_study_models_leaves_each_model_on_its_device(second, inputs, no_figures, gpu):
    models, test = [classifier(0).to(GPU), classifier(1).to(second)], DIGITS.test[:60]
    result = study_models(models, [(test.images.to(inputs) / 255, test.labels.to(inputs))], *QUICK, mean=[0.5], std=[1])
    features = [classifier(seed)[:-1](test.images / 255 - 0.5).detach() for seed in (0, 1)]
    np.testing.assert_allclose(result.points.pnka, pnka(*features), atol=1e-4)
    assert [model[0].weight.device for model in models] == [GPU, second]


@pytest.mark.parametrize(("second", "inputs"), [(GPU, CPU), (CPU, GPU)])
def test_comparisons_equal_the_cpus(second, inputs, tmp_path, gpu):
    def compared(devices, folder):
        a, b = classifier(0).to(devices[0]), classifier(1).to(devices[1])
        test = DIGITS.test[:200].to(devices[2])
        batches = list(zip(test.images.div(255).split(64), test.labels.split(64), strict=True))
        Y, Z = (torch.from_numpy(own).to(devices[0]) for own in related_pair(200, 8, 8))
        results = [compare_models(a, b, batches), compare_features(Y, Z, kernel="rbf", neighbors=5)]
        grid = compare_layers(a, b, batches, layers=["3", "4"])
        for number, result in enumerate([*results, grid]):
            result.save(folder / str(number))
        return [*(result.mean for result in results), *grid.mean.to_numpy().flat, chance_level(Y, Z)]

    on_gpu = compared([GPU, second, inputs], tmp_path / "gpu")
    assert on_gpu == pytest.approx(compared([CPU] * 3, tmp_path / "cpu"), abs=1e-3)


# The paper profile's own configuration. These take minutes even on a GPU, so they come last.


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_the_papers_models_train_as_the_profile_trains_them(name, tmp_path):
    """At full width and batch size, compiled and in mixed precision, and so through both gradient guards."""
    choice, runtime = load_settings("profile=paper").model_choices[name, "cifar10"], Runtime.choose("cuda:0")
    # The paper's rate first throws a deep network back, for more steps than this takes.
    settings = replace(choice.recipe, epochs=8, learning_rate=0.01)
    first, *_, last = train(DIGITS, choice.architecture, settings, 0, tmp_path, runtime).history
    assert runtime.observed["compile"]
    assert last.train_loss < first.train_loss


@pytest.mark.gpu
def test_the_paper_profile_runs_in_spawned_workers(tmp_path):
    sizes = ["training.epochs=1", "dataset.source=digits", "dataset.train_size=400", "dataset.test_size=100"]
    narrowed = ["dataset=cifar10", "words=none", "runs=1", "training.learning_rate=0.01", f"output_dir={tmp_path}"]
    finished = reproduce(load_settings("profile=paper", *sizes, *narrowed, *QUICK), tmp_path / "paper")
    assert finished.failures == {}
    stages = json.loads((tmp_path / "paper" / "manifest.json").read_text())["stages"]
    assert [stage["compiled"] for stage in stages if stage["stage"].startswith("train ")] == [True] * 6
