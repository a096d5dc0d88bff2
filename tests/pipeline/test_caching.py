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
from pnka.saving import RECORD, write_together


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

    shutil.rmtree(done.store / "published")  # which knows the folder that this one was copied from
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


PAGES = ["claims.csv", "report.html", "summary.md"]


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("released", [False, True])
def test_pruning_keeps_all_that_a_published_table_rests_on(linked, released, done, tmp_path):
    done.built("target=data")
    if released:
        (done.out / RECORD).unlink()
        shutil.rmtree(done.store / "published")
    if linked:
        done.out.symlink_to(done.out.rename(tmp_path / "elsewhere"))
    assert main(["store", "prune", "--days", "0", "--delete", "--output-dir", str(done.root)]) == 0
    assert done.built("target=table_3") == []


def test_an_interrupted_run_of_version_0_1_resumes_unless_it_was_edited(done, original):
    """It has no manifest yet, so only the store knows its tables."""
    for name in (RECORD, "manifest.json"):
        (done.out / name).unlink()
    (done.out / "tables" / "table_3.md").write_text("edited")
    with pytest.raises(ValueError, match=r"table_3\.md, which was not written by pnka"):
        done.run("target=table_3")
    (done.out / "tables" / "table_3.md").rename(done.out / "tables" / "mine.md")
    done.built("target=table_3", "kernel.name=rbf")
    assert done.table() != original.table()


def test_pages_that_version_0_1_kept_no_checksum_of_are_moved_aside(done):
    manifest = json.loads((done.out / "manifest.json").read_text()) | {"left_by_earlier_runs": ["summary.md"]}
    (done.out / "manifest.json").write_text(json.dumps(manifest))
    (done.out / "summary.md").write_text("from an earlier run")
    (done.out / RECORD).unlink()
    done.run("time_limit=1e-6")
    assert (done.out / "earlier" / "summary.md").read_text() == "from an earlier run"


def test_a_run_deletes_no_page_or_figure_of_the_users(done):
    mine = [done.out / name for name in (*PAGES, "tables/table_3.pdf", "incomplete/figures/mine.png")]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    done.built("target=table_3", "kernel.name=rbf")
    assert [path.read_text() for path in mine] == ["mine"] * 5


@pytest.mark.parametrize(("override", "stays"), [("seed=0", True), ("kernel.name=rbf", False)])
def test_pages_do_not_outlive_the_tables_that_they_show(override, stays, done):
    write_together(done.out, dict.fromkeys(PAGES, "from an earlier run"), kind="run", remove=())
    done.built("target=table_3", override)
    assert [(done.out / name).exists() for name in PAGES] == [stays] * 3
    assert json.loads((done.out / "manifest.json").read_text())["left_by_earlier_runs"] == (PAGES if stays else [])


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
