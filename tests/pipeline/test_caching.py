import json
import os
import shutil

import pandas as pd
import pytest
import torch
from samples import write_cifar

from pnka import neuron_ablation
from pnka.cli import main
from pnka.datasets.cifar import releases as cifar
from pnka.datasets.cifar.stages import digit_images
from pnka.pipeline import drawing
from pnka.pipeline.config import load_settings
from pnka.pipeline.stored import load_features, load_model


def test_a_copied_store_hits(done, original):
    assert done.built("target=table_3") == []
    assert done.table() == original.table()


@pytest.mark.parametrize(
    ("override", "steps"),
    [
        ("perturbation.attack.epsilon=2", []),
        ("kernel.name=rbf", ["similarity", "table"]),
        ("training.learning_rate=0.04", ["features", "similarity", "table", "train"]),
    ],
)
def test_a_rerun_computes_only_what_a_setting_touches(override, steps, done):
    assert done.built("target=table_3", override) == steps


def test_a_change_of_style_redraws_and_retrains_nothing(done, monkeypatch):
    monkeypatch.setattr(drawing, "_own_drawing_code", lambda: "edited")
    assert done.built("target=table_3") == ["table"]


def test_a_dry_run_tells_cached_from_missing(done, caplog):
    caplog.set_level("INFO")
    before = sorted(done.root.rglob("*"))
    done.run("target=train", "runs=2", "dry_run=true")
    assert "cached  train cifar10/resnet18/seed1\n  to run  train cifar10/resnet18/seed2" in caplog.text
    assert sorted(done.root.rglob("*")) == before


def test_a_store_works_without_the_data_and_keeps_unverified_data_apart(empty, server):
    write_cifar(cifar.RELEASES["cifar10"], empty.root / "data")
    real = ["dataset.source=cifar", f"dataset.urls.cifar10='{server.url}/gone'", "target=table_2"]
    (message,) = empty.run(*real).failures.values()
    assert "do not have the published checksums" in message

    assert "train" in empty.built(*real, "verify_data=false")
    said = "CIFAR-10 (60 training and 20 test images, a 0.12% subset of the training set, files not verified)"
    assert said in (empty.out / "tables" / "table_2.md").read_text()
    shutil.rmtree(empty.root / "data")
    assert empty.built(*real, "verify_data=false") == []
    assert server.requests == []
    (message,) = empty.run(*real).failures.values()
    assert f"unpack it in {empty.root / 'data'}" in message


def test_loading_for_a_notebook(done):
    arguments = [a for a in done.arguments() if not a.startswith(("dataset=", "model="))]
    model, outputs = (
        load_model("cifar10", "resnet18", 1, *arguments),
        load_features("cifar10", "resnet18", 1, *arguments),
    )
    pixels = digit_images(10).test.balanced_subset(40).images / 255
    torch.testing.assert_close(model.features(pixels), outputs.features, atol=1e-4, rtol=1e-4)
    assert not load_model("cifar10", "resnet18", 1, *arguments, epoch=1).head.weight.equal(model.head.weight)
    with pytest.raises(ValueError, match="has no train cifar10/resnet18/seed7"):
        load_model("cifar10", "resnet18", 7, *arguments)


def test_perturbed_features_load_for_a_notebook(done):
    done.built("target=figure_16")
    arguments = [a for a in done.arguments() if not a.startswith(("dataset=", "model="))]
    settings = load_settings(*arguments)
    torch.manual_seed(settings.seed)
    blur = settings.for_studies.perturbations["blur"]
    blurred = torch.stack([blur(image) for image in digit_images(10).test.balanced_subset(40).images])
    expected = load_model("cifar10", "resnet18", 1, *arguments).features(blurred / 255)
    outputs = load_features("cifar10", "resnet18", 1, *arguments, perturbation="blur")
    torch.testing.assert_close(outputs.features, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="perturbation"):
        load_features("cifar10", "resnet18", 1, *arguments, perturbation="noise")
    with pytest.raises(ValueError, match="seed"):
        load_features("cifar10", "resnet18", 7, *arguments, perturbation="blur")


def test_list_verify_and_prune(done, capsys):
    def store(*arguments, status=0):
        assert main(["store", *arguments, "--output-dir", str(done.root)]) == status
        return capsys.readouterr().out

    assert "train cifar10/resnet18/seed1  architecture.name=resnet18 architecture.width=0.125" in store("list", "train")
    assert "9 artifacts intact, 0 damaged" in store("verify")
    linear = done.artifact("similarity cifar10/resnet18")
    (linear / "points.parquet").write_bytes(b"")
    assert "points.parquet is missing or altered" in store("verify", status=1)

    done.run("target=table_3", "kernel.name=rbf")
    assert store("prune").startswith("0 unused")
    for path in done.store.rglob("*"):
        os.utime(path, (0, 0))
    assert "2 unused artifacts" in store("prune")
    assert linear.exists()
    store("prune", "--delete")
    assert not linear.exists()
    assert done.built("target=table_3", "kernel.name=rbf") == []


def test_the_manifest(done):
    manifest = json.loads((done.out / "manifest.json").read_text())
    assert (manifest["status"], manifest["config"]["training"]["epochs"]) == ("ok", 3)
    assert manifest["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert sorted(manifest["outputs"]) == [f"tables/table_3.{suffix}" for suffix in ("csv", "md", "tex")]


def test_published_results_are_never_overwritten(done):
    (done.out / "README.md").touch()
    with pytest.raises(ValueError, match="holds published results"):
        done.run()


@pytest.mark.parametrize(("override", "stays"), [("seed=0", True), ("kernel.name=rbf", False)])
def test_pages_do_not_outlive_the_tables_that_they_show(override, stays, done):
    pages = ["claims.csv", "report.html", "summary.md"]
    for name in pages:
        (done.out / name).write_text("from an earlier run")
    done.built("target=table_3", override)
    assert [(done.out / name).exists() for name in pages] == [stays] * 3
    assert json.loads((done.out / "manifest.json").read_text())["left_by_earlier_runs"] == (pages if stays else [])


def test_the_kernel_reaches_the_neuron_study(done):
    done.built("target=ablate", "kernel.name=rbf", "kernel.bandwidth=0.3")
    arguments = [a for a in done.arguments() if not a.startswith(("dataset=", "model="))]
    features, labels = (
        load_features("cifar10", "resnet18", 0, *arguments).features,
        digit_images(10).test.balanced_subset(40).labels,
    )
    ranked = pd.read_parquet(done.artifact("ablate cifar10/resnet18/seed0") / "neurons.parquet").query(
        "method == 'pnka'"
    )

    def classes_of_the_two_lowest(**kernel):
        lowest = neuron_ablation(features, **kernel).argsort(dim=0, stable=True)[:2]
        return [count for column in labels[lowest].T for count in column.bincount(minlength=10).tolist()]

    assert (
        ranked.images.tolist() == classes_of_the_two_lowest(kernel="rbf", bandwidth=0.3) != classes_of_the_two_lowest()
    )
