import logging
import shutil
from dataclasses import asdict
from itertools import product

import pytest

from pnka.models.architectures.architecture import Architecture
from pnka.paper.departures import CHOICES_WHERE_SILENT, departures, notices
from pnka.pipeline import config
from pnka.pipeline.config import config_folder, load_settings
from pnka.pipeline.reproduction import reproduce, reproduction_outline
from pnka.pipeline.targets import goal_of

PRESETS = [f"{path.parent.name}={path.stem}" for path in sorted(config_folder().glob("*/*.yaml"))]


def stages_of(target, *overrides):
    settings = load_settings(*overrides)
    return goal_of(target, reproduction_outline(settings), settings).stages


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_composes_into_a_graph(preset):
    files = [f"words.baseline='{__file__}'", f"words.debiased='{__file__}'"] if preset == "words=own" else []
    assert stages_of("extensions", preset, *files)


def test_the_paper_profile_has_the_papers_settings():
    settings = load_settings("profile=paper")
    for name, dataset in product(("resnet18", "vgg16", "inception_v3"), ("cifar10", "cifar100")):
        assert settings.model_choices[name, dataset].architecture == Architecture(name, width=1, stem_stride=1)
        recipe = settings.model_choices[name, dataset].recipe
        assert (recipe.epochs, recipe.batch_size, recipe.momentum, recipe.weight_decay) == (150, 128, 0.9, 5e-4)
        assert (recipe.learning_rate, recipe.schedule, recipe.step_epochs, recipe.step_factor) == (
            0.1,
            "steps",
            50,
            0.1,
        )
        assert (recipe.validate_every, recipe.holdout, recipe.adversary) == (5, 0, None)
        assert asdict(recipe.augmentation) == {"padding": 4, "flip": True, "jitter": 0.25, "rotation": 2}
    assert settings.perturbation == {
        "names": None,
        "blur": {"kernel_size": 9, "min_sigma": 0.5, "max_sigma": 2.5},
        "elastic": {"alpha": 80, "sigma": 5},
        "attack": {"epsilon": 1, "step_size": 0.5, "steps": 100},
        "attacked": "first",
    }
    assert (list(settings.seeds), settings.weights, settings.kernel.name) == ([0, 1, 2, 3, 4, 5], "best", "linear")
    assert (settings.dataset.source, settings.dataset.train_size, settings.dataset.test_size) == ("cifar", None, None)
    assert (10_000 * settings.ablation.image_fraction, round(512 * settings.ablation.neuron_fraction)) == (100, 50)
    assert (settings.words.source, settings.verify_data) == ("published", True)
    assert (departures(asdict(settings)), notices(asdict(settings))) == (CHOICES_WHERE_SILENT, [])


def test_a_models_sizes_touch_only_that_model_and_data_set():
    sizes = ["batch_factor=2", "padding_factor=0.5", "cifar100.stem_stride=2", "cifar100.epoch_factor=0.1"]
    settings, paper = load_settings(*(f"model.vgg16.{size}" for size in sizes)), load_settings()
    for dataset, epochs, stride in (("cifar10", 150, 1), ("cifar100", 15, 2)):
        recipe = settings.model_choices["vgg16", dataset].recipe
        assert (recipe.epochs, recipe.batch_size, recipe.augmentation.padding) == (epochs, 256, 2)
        assert settings.model_choices["vgg16", dataset].architecture.stem_stride == stride
    assert all(settings.model[name] == paper.model[name] for name in ("resnet18", "inception_v3"))


def test_a_changed_paper_profile_says_so():
    settings = load_settings("profile=paper", "perturbation.attack.steps=3")
    assert departures(asdict(settings))[0] == "Perturbation: attack.steps 3 (paper profile: 100)."
    assert "not all the paper's" in notices(asdict(settings))[0]


def test_the_paper_profiles_dry_run(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("pnka.pipeline.estimate.seconds_an_image", lambda *arguments: 3600 / (36 * 150 * 50_000))
    caplog.set_level(logging.INFO)
    places = [f"output_dir='{tmp_path}'", f"data_dir='{tmp_path}'"]
    reproduce(load_settings("profile=paper", "dry_run=true", "executor=inline", *places), tmp_path)
    counts = [caplog.text.count(f"to run  {start}") for start in ("train ", "figure figure_", "table table_")]
    assert counts == [36, 23, 5]
    assert "roughly 63 minutes" in caplog.text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", "training.epoch"),
        ("+training.epoch=3", "training.epoch"),
        ("+extra=3", "extra"),
        ("training.epochs=many", "many"),
        ("training.epochs=0", "training.epochs must be above 0"),
        ("training.learning_rate=nan", "training.learning_rate must be a finite number"),
        ("training.augmentation.jitter=2", "training.augmentation.jitter must be at most 1, not 2"),
        ("perturbation.blur.kernel_size=8", "perturbation.blur.kernel_size must be odd"),
        ("model.resnet18.dropout=0.1", "model.resnet18.dropout must be null"),
        ("model.resnet18.init=zeros", "model.resnet18.init must be 'identity'"),
        ("model.resnet18.cifar100.epoch_factor=0", "model.resnet18.cifar100.epoch_factor must be above 0"),
        ("kernel.name=poly", "kernel.name must be one of linear, rbf"),
        ("+model.resnet18.depth=3", "model.resnet18.depth is not a setting"),
        ("+model.wide={width:2}", "model.wide.builder must name its class"),
        ("perturbation.names=[fog]", "must be one of blur, elastic, adversarial"),
        ("plugins=[no_such_module]", "Cannot import no_such_module"),
        ("model=resnet50", "resnet18"),
        ("words=own", "words.baseline and words.debiased must both be given"),
        ("device=tpu", "device must be"),
        ("target=figure_3", "Did you mean figure_"),
        ("target=figure_17", "settings leave out"),
    ],
)
def test_a_mistake_is_refused_before_any_work(override, message, empty):
    with pytest.raises(ValueError, match=message):
        empty.run(override)
    assert not empty.root.exists()


def test_a_figure_needs_only_its_own_stages():
    stages = stages_of("figure_16", "profile=paper")
    assert {stage.step.name for stage in stages} == {
        "data",
        "describe_data",
        "train",
        "features",
        "perturb",
        "perturbation",
        "figure",
    }
    assert {stage.label.rsplit("/", 1)[0] for stage in stages if stage.step.name == "train"} == {
        "cifar10/resnet18",
        "cifar10/vgg16",
    }


def test_editing_the_config_files_does_not_redefine_the_paper(tmp_path, monkeypatch):
    recipe = shutil.copytree(config_folder(), tmp_path / "configs") / "training" / "paper.yaml"
    recipe.write_text(recipe.read_text().replace("epochs: 150", "epochs: 15"))
    monkeypatch.setattr(config, "config_folder", lambda: tmp_path / "configs")
    assert departures(asdict(load_settings("profile=paper")))[0] == "Training: epochs 15 (paper profile: 150)."


def test_how_a_stage_runs_does_not_change_what_it_is():
    how = ["device=cuda", "compile=true", "progress=false", "executor=slurm", "executor.threads=7", "output_dir=x"]
    assert stages_of("train", *how) == stages_of("train")


def test_whole_numbers_give_the_same_key_as_floats():
    assert stages_of("attack", "model.resnet18.width=1", "perturbation.attack.epsilon=1") == stages_of("attack")


def test_the_workstation_profile_finds_models_that_were_trained_by_overriding_the_laptops():
    laptop = [
        "profile=laptop",
        "model=resnet18",
        "runs=1",
        "words=none",
        "training.batch_size=128",
        "training.epochs=24",
    ]
    half = [
        "model.resnet18.width=0.5",
        "model.resnet18.cifar100.stem_stride=1",
        "model.resnet18.cifar100.epoch_factor=1",
    ]
    for dataset, sizes in (("dataset=cifar10", ["model.resnet18.width=1.0"]), ("dataset=cifar100", half)):
        assert stages_of("train", "profile=workstation", dataset) == stages_of("train", *laptop, dataset, *sizes)
