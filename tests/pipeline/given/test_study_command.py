import errno
import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from definitions import plain_pnka
from PIL import Image

from pnka.cli import main
from pnka.engine.job import Job
from pnka.pipeline.given.command import overrides_first

NETWORKS = """
from torch import nn
from sizes import WIDTH

class Net(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, WIDTH, 3), nn.Linear(4 * WIDTH, classes)

    def features(self, images):
        return nn.functional.adaptive_avg_pool2d(self.conv(images).relu(), 2).view(len(images), -1)

    def forward(self, images):
        return self.fc(self.features(images))
"""
CLASSES = ["blue", "green", "red"]
LABELS = torch.arange(3).repeat_interleave(12)
NOISE = torch.randint(150, (36, 3, 24, 28), generator=torch.Generator().manual_seed(0))
IMAGES = (NOISE + 60 * torch.eye(3, dtype=torch.int64).flip(0)[LABELS][..., None, None]).to(torch.uint8)
NAMES = [f"{CLASSES[label]}_{row:02d}.png" for row, label in enumerate(LABELS)]
INPUTS = (IMAGES / 255 - 0.5) / 0.25


def forget_modules():
    for name in ("networks", "sizes"):
        sys.modules.pop(name, None)


@pytest.fixture
def models(tmp_path, monkeypatch):
    """A project folder as the current one: its code, an image folder, and two trained checkpoints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "networks.py").write_text(NETWORKS)
    (tmp_path / "sizes.py").write_text("WIDTH = 5")
    for image, label, name in zip(IMAGES, LABELS, NAMES, strict=True):
        (tmp_path / "photos" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(tmp_path / "photos" / CLASSES[label] / name)

    torch.manual_seed(0)
    namespace = {"WIDTH": 5}
    exec(NETWORKS.replace("from sizes import WIDTH", ""), namespace)
    trained = [namespace["Net"]() for _ in range(2)]
    for model in trained:
        optimizer = torch.optim.Adam(model.parameters(), 0.05)
        for _ in range(10):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(INPUTS), LABELS).backward()
            optimizer.step()
    safetensors.torch.save_file(trained[0].state_dict(), "a.safetensors")
    torch.save({"state_dict": {f"net.{key}": value for key, value in trained[1].state_dict().items()}}, "epoch=9.ckpt")
    yield trained
    forget_modules()


def study(*extra, checkpoints=("a.safetensors", "epoch=9.ckpt"), normalized=True):
    forget_modules()
    flags = ["--model", "networks:Net", "--data", "photos", "--out", "out"]
    flags += ["--mean", "0.5", "--std", "0.25"] if normalized else []
    settings = ["executor=inline", "executor.threads=1", "device=cpu", "perturbation.attack.steps=2"]
    return main(["study", *flags, "--checkpoints", *checkpoints, *settings, *extra])


def computed(tmp_path, out="out"):
    stages = json.loads((tmp_path / out / "manifest.json").read_text())["stages"]
    return sorted(stage["stage"].split()[0] for stage in stages if not stage["cached"])


def test_a_study_of_an_image_folder(models, tmp_path, capsys):
    brightness = IMAGES.float().mean(dim=(1, 2, 3)).numpy()
    pd.DataFrame({"file": NAMES, "brightness": brightness, "odd": LABELS % 2 == 1})[::-1].to_csv(
        "more.csv", index=False
    )
    assert study("--metadata", "more.csv", "ablation.image_fraction=0.2") == 0
    printed = capsys.readouterr()
    assert "input of fc (20 features)" in printed.out
    assert "warning" not in printed.err

    points, claims = pd.read_csv("out/points.csv"), pd.read_csv("out/claims.csv").set_index("claim")
    assert (points.id.tolist(), points.label.tolist()) == (NAMES, [CLASSES[label] for label in LABELS])
    np.testing.assert_allclose(points.pnka, plain_pnka(*(m.features(INPUTS).detach() for m in models)), atol=1e-5)
    np.testing.assert_allclose(points.brightness, brightness, rtol=1e-6)
    assert (len(claims), set(claims.profile)) == (20, {"study"})
    assert "not run" not in set(claims.verdict)
    assert "does not cover seeds" in claims.note["Attacked points score lower"]
    assert pd.read_csv("out/tables/metadata_relations.csv").column.tolist() == ["brightness", "odd"]
    assert len(list(tmp_path.glob("out/figures/*.pdf"))) == 8
    assert "own last layer" in pd.read_csv("out/tables/probe_protocols.csv")
    assert all(part in (tmp_path / "out" / "points.html").read_text() for part in (NAMES[5], "input of fc"))


def test_the_store_serves_nothing_stale(models, tmp_path, no_drawing):
    def features_computed():
        assert study("perturbation.names=[]") == 0
        return computed(tmp_path).count("features")

    assert features_computed() == 2
    assert (features_computed(), computed(tmp_path)) == (0, [])
    safetensors.torch.save_file({key: 1.1 * value for key, value in models[0].state_dict().items()}, "a.safetensors")
    assert features_computed() == 1
    (tmp_path / "sizes.py").write_text("WIDTH = 5\nfrom torch import Tensor")  # imported by the model's module
    assert features_computed() == 2
    Image.new("RGB", (28, 24)).save(tmp_path / "photos" / "red" / NAMES[-1])
    assert features_computed() == 2
    (tmp_path / "photos" / "red" / NAMES[-1]).rename(tmp_path / "photos" / "red" / "z.png")
    features_computed()
    assert pd.read_csv("out/points.csv").id.iloc[-1] == "z.png"


READS_A_FILE = """
import json, pathlib, torch

class Net(Net):
    def features(self, images):
        assert torch.backends.cudnn.allow_tf32
        return super().features(images * json.loads(pathlib.Path("config.json").read_text())["input_scale"])
"""
UNPERTURBED = ("perturbation.names=[]", "ablation.probe_classes=2")


def test_stored_work_belongs_to_what_the_model_computes(models, tmp_path, no_drawing):
    (tmp_path / "networks.py").write_text(NETWORKS + READS_A_FILE)

    def features_computed(scale):
        (tmp_path / "config.json").write_text(json.dumps({"input_scale": scale}))
        assert study(*UNPERTURBED) == 0
        expected = plain_pnka(*(model.features(scale * INPUTS).detach() for model in models))
        np.testing.assert_allclose(pd.read_csv("out/points.csv").pnka, expected, atol=1e-5)
        return computed(tmp_path).count("features")

    assert features_computed(0.1) == 2
    # A store of the last release has the features, and no record from the screening.
    for record in tmp_path.glob("**/artifacts/*/screening.json"):
        shutil.rmtree(record.parent)
    assert [features_computed(scale) for scale in (1, 0.1)] == [2, 0]


def test_a_full_disk_leaves_the_complete_study(models, tmp_path, no_drawing, monkeypatch, capsys):
    assert study(*UNPERTURBED) == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}

    def full(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Job, "save_tables", full)
    assert study(*UNPERTURBED, "kernel.name=rbf") == 1
    assert re.search("is full.*the complete one in out stays", capsys.readouterr().err, re.DOTALL)
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")} == before


def test_checkpoints_of_the_robustness_package_bring_their_normalization(models, tmp_path, no_drawing, capsys):
    for seed, model in enumerate(models):
        statistics = {"new_mean": torch.full((3, 1, 1), 0.5), "new_std": torch.full((3, 1, 1), 0.25)}
        parts = dict.fromkeys(["model", "attacker.model"], model.state_dict())
        parts |= dict.fromkeys(["normalizer", "attacker.normalize"], statistics)
        weights = {f"module.{part}.{name}": tensor for part, own in parts.items() for name, tensor in own.items()}
        torch.save({"model": weights, "epoch": 3}, f"{seed}.pt")
    assert study("dry_run=true", "--mean", "0.4", "--std", "0.25", checkpoints=["0.pt", "1.pt"], normalized=False) == 1
    assert "Leave out --mean and --std to use those" in capsys.readouterr().err
    assert study(*UNPERTURBED, checkpoints=["0.pt", "1.pt"], normalized=False) == 0
    expected = plain_pnka(*(model.features(INPUTS).detach() for model in models))
    np.testing.assert_allclose(pd.read_csv("out/points.csv").pnka, expected, atol=1e-5)
    summary = (tmp_path / "out" / "report.html").read_text()
    assert "Every model: The normalization is the checkpoint" in summary
    assert "Every model: The weights are those" in summary


def test_each_checkpoint_has_its_own_normalization_and_the_report_says_how_it_was_made(models, tmp_path, no_drawing):
    each = ["--mean", "0.5", "--std", "0.25", "--mean", "0.45", "--std", "0.3"]
    settings = ["studies=[similarity]", "dataset.test_size=24", f"output_dir={tmp_path / 'kept'}"]
    assert study(*each, "--note", "Two runs, and <not> seeds.", *settings, normalized=False) == 0
    points = pd.read_csv("out/points.csv")
    pixels = IMAGES[[NAMES.index(name) for name in points.id]] / 255
    features = models[0].features((pixels - 0.5) / 0.25), models[1].features((pixels - 0.45) / 0.3)
    np.testing.assert_allclose(points.pnka, plain_pnka(*(own.detach() for own in features)), atol=1e-5)

    report = (tmp_path / "out" / "report.html").read_text()
    assert "a.safetensors: Pixels in [0, 1] are normalized with mean [0.5] and std [0.25]." in report
    assert "epoch=9.ckpt: Pixels in [0, 1] are normalized with mean [0.45] and std [0.3]." in report
    assert '<p class="notice">Two runs, and &lt;not&gt; seeds.' in report
    assert "24 of 36 images" in report
    for unrelated in ("cifar", "resnet", "epochs", str(tmp_path)):
        assert unrelated not in report.lower()


def test_what_is_omitted_is_only_in_the_table_of_points(models, tmp_path):
    owners = [f"owner{row % 2}@example.org" for row in range(36)]
    pd.DataFrame({"file": NAMES, "email": owners, "size": range(36)}).to_csv("more.csv", index=False)
    omitted = ["--omit", "id", "email", "pictures"]
    assert study("--metadata", "more.csv", *omitted, "studies=[similarity,metadata]", "score=jaccard") == 0
    points = pd.read_csv("out/points.csv")
    assert (points.id.tolist(), points.email.tolist()) == (NAMES, owners)
    for path in (tmp_path / "out").rglob("*.*"):
        assert path.name == "points.csv" or not re.search(rb"_\d\d\.png|example\.org", path.read_bytes())
    assert '<img alt=""' not in (tmp_path / "out" / "report.html").read_text()
    lowest = pd.read_csv("out/figures/lowest.csv")
    np.testing.assert_allclose(lowest.jaccard, points.score[lowest.id], atol=1e-6)


def test_a_renamed_class_is_told_from_the_confusions(models, tmp_path, capsys):
    (tmp_path / "photos" / "green").rename(tmp_path / "photos" / "teal")
    assert study("dry_run=true") == 1
    assert re.search("knows 'red' as output 2, 'teal' as output 1.*--as-given", capsys.readouterr().err)
    assert study("--as-given", "dry_run=true") == 0
    assert "It is studied as given" in capsys.readouterr().err
    for output, name in enumerate(["blue", "teal", "red"]):
        (tmp_path / "photos" / name).rename(tmp_path / "photos" / f"0{output}_{name}")
    assert study("dry_run=true") == 0
    assert "warning" not in capsys.readouterr().err


def test_a_model_that_is_random_or_mixes_its_batch_is_refused(models, tmp_path, capsys):
    (tmp_path / "networks.py").write_text(
        NETWORKS.replace("self.features(images))", "nn.functional.dropout(self.features(images)))")
    )
    assert study("dry_run=true") == 1
    assert "of a.safetensors is not deterministic" in capsys.readouterr().err
    (tmp_path / "networks.py").write_text(
        NETWORKS.replace("self.features(images)", "self.features(images - images.mean(0))")
    )
    assert study("dry_run=true") == 1
    assert "depends on the rest of the batch" in capsys.readouterr().err


def test_likely_mistakes_are_warned_of_before_the_work(models, capsys):
    models[0].fc.bias.data[0] = 1e3
    torch.save(models[0].state_dict(), "stuck.pt")
    assert study("dry_run=true", checkpoints=["stuck.pt", "stuck.pt", "a.safetensors"]) == 0
    warnings = capsys.readouterr().err
    for text in ("give identical features", "stuck.pt is at or near chance", "the odd one out, a.safetensors"):
        assert text in warnings


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--arguments", "{classes: 4}"], "a.safetensors does not fit the model: shapes differ for fc.weight"),
        (["--arguments", "{depth: 4}"], "networks:Net(depth=4) failed (TypeError"),
        (["--layer", "cnv"], "no layer 'cnv'. The nearest names are: 'conv'"),
        (["--data", "nowhere"], "--data must be a folder of images or one of cifar10, cifar100"),
        (["--out", "."], "Saving would overwrite"),
        (["--omit", "emial"], "what to omit must be one of id, pictures, label"),
        (["dataset.channels=1"], "a.safetensors fails on inputs of shape (1, 24, 28)"),
        (["training.epochs=3"], "training.epochs has no effect"),
        (["perturbation.attack.step=3"], "perturbation.attack.step"),
    ],
)
def test_a_mistake_gets_one_message(extra, message, models, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert study(*extra) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_encoding_of_the_metadata_can_be_named(models, tmp_path):
    (tmp_path / "more.csv").write_bytes("\n".join(["file,x", *(f"{name},1" for name in NAMES)]).encode("cp500"))
    assert study("dry_run=true", "--metadata", "more.csv", "--encoding", "cp1252") == 1
    assert study("dry_run=true", "--metadata", "more.csv", "--encoding", "cp500") == 0


def test_a_damaged_image_is_named(models, tmp_path, capsys):
    path = tmp_path / "photos" / "green" / NAMES[15]
    path.write_bytes(path.read_bytes()[:200])
    assert study() == 1
    assert f"{path} is damaged" in capsys.readouterr().err


def test_overrides_are_told_from_the_values_of_flags():
    arguments = ["--checkpoints", "epoch=1.ckpt", "b.pt", "seed=1", "--out", "lr=0.1", "--std", "1", "+a.b=2"]
    assert overrides_first(arguments) == ["seed=1", "+a.b=2", *arguments[:3], *arguments[4:-1]]


def test_a_sweep_of_studies(models, tmp_path, no_drawing, hydra_here, monkeypatch):
    def sweep(*swept):
        return study("--multirun", *swept, "perturbation.names=[]", "ablation.random_draws=1")

    def statuses(folder):
        return pd.read_csv(f"{folder}/sweep.csv").status.tolist()

    monkeypatch.setattr("pnka.report.sweep.write_figure", lambda *arguments: None)
    assert sweep("kernel.name=poly,linear,rbf") == 1
    assert statuses("out") == ["failed", "ok", "ok"]
    claims = pd.read_csv("out/claims.csv").query("job == 2").drop(columns=["job", "kernel.name"])
    pd.testing.assert_frame_equal(claims.reset_index(drop=True), pd.read_csv("out/2/claims.csv"), check_dtype=False)
    assert 'href="2/report.html"' in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "features" not in computed(tmp_path, "out/2")
    job_page = (tmp_path / "out" / "2" / "report.html").read_text(encoding="utf-8")
    assert 'with <b>kernel.name=rbf</b>. <a href="../report.html">' in job_page

    assert sweep("kernel.name=linear,rbf") == 0
    assert sorted(path.name for path in (tmp_path / "out").glob("*/") if path.is_dir()) == ["0", "1", "tables"]
    assert sweep("kernel.name=poly,linear") == 1
    assert (statuses("out"), statuses("out/incomplete")) == (["ok"] * 2, ["failed", "ok"])
    assert study() == 1  # a study does not replace a sweep
