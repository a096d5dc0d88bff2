"""Every command obeys one rule: it replaces or deletes only what its own record lists, unchanged."""

import json
import logging
import shutil
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from PIL import Image

from pnka.cli import main
from pnka.engine.scheduler import Scheduler
from pnka.pipeline.sweeps import SweepFolder
from pnka.saving import RECORD, Record, write_together

NETWORK = """
from torch import nn

def build():
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 6), nn.Linear(6, 2))
"""
QUICK = "executor=inline executor.threads=1 device=cpu studies=[similarity]"
STUDY = f"--model written_network.py:build --checkpoints 0.pt 1.pt --data photos --out out {QUICK}"
REPRODUCE = (
    f"profile=smoke dataset=cifar10 model=resnet18 words=none runs=1 target=main {QUICK} "
    "dataset.train_size=20 dataset.test_size=20 training.epochs=1 model.resnet18.width=0.0625"
)


class Command(NamedTuple):
    line: str
    kind: str
    outputs: list[str]  # some of its files


COMMANDS = {
    "compare": Command("compare a.npy b.npy --out out", "comparison", ["scores.csv", "summary.json", "report.html"]),
    "reproduce": Command(f"reproduce {REPRODUCE} hydra.run.dir=out", "run", ["summary.md", "figures/figure_01.png"]),
    "reproduce -m": Command(
        f"reproduce -m {REPRODUCE} hydra.sweep.dir=out progress=true,false", "sweep", ["sweep.csv", "multirun.yaml"]
    ),
    "study": Command(f"study {STUDY}", "study", ["points.csv", "tables/similarity.tex"]),
    "study -m": Command(
        f"study -m {STUDY} progress=true,false",
        "sweep",
        ["1/summary.md", "tables/seeds_give_similar_representations.md"],
    ),
}


def blank_figure(figure, results, profile, folder, *rest):
    (folder / f"{figure.name}.png").write_text(figure.title)
    shown = {"caption": "", "origin": "", "missing": "", "galleries": [], "links": []}
    (folder / f"{figure.name}.json").write_text(json.dumps(shown))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The current folder, with inputs for every command and a store that the tests share."""
    folder, generator = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    (folder / "written_network.py").write_text(NETWORK)
    for seed, name in enumerate("ab"):
        torch.manual_seed(seed)
        layers = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 6), torch.nn.Linear(6, 2))
        torch.save(layers.state_dict(), folder / f"{seed}.pt")
        np.save(folder / f"{name}.npy", np.arange(120).reshape(30, 4) % 7 + generator.normal(size=(30, 4)))
    for number, pixels in enumerate(generator.integers(256, size=(24, 8, 8, 3), dtype=np.uint8)):
        (folder / "photos" / f"class{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / "photos" / f"class{number % 2}" / f"{number}.png")

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("pnka.studies.statistics.RESAMPLES", 3)
        patch.setattr("pnka.pipeline.drawing.write_figure", blank_figure)
        patch.setattr("pnka.report.sweep.write_figure", blank_figure)
        patch.setattr("pnka.studies.points.draw_points.function", lambda job, **_: (job.folder / "points.html").touch())
        # Hydra and the commands take these over.
        patch.setattr(sys, "argv", [])
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(logging.root, "level", logging.root.level)
        patch.setattr(signal, "signal", lambda number, handler: None)
        patch.setenv("HYDRA_FULL_ERROR", "1")
        yield folder


def run(line):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.root, "handlers", [])
        return main(line.split())


@pytest.fixture
def out(project):
    shutil.rmtree("out", ignore_errors=True)
    return Path("out")


def earlier(name):
    """Fills the folder `out` with a command's results, which are computed once."""
    if not Path(name).exists():
        assert run(COMMANDS[name].line) == 0
        Path("out").rename(name)
    shutil.copytree(name, "out")
    return COMMANDS[name]


def contents(folder):
    """Without logs, which are only ever added to."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "pnka.log"}


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def refusal(out, capsys):
    """Runs a command that must refuse before any work and change nothing. Gives its message."""

    def refused(line):
        before = contents(out)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Scheduler, "run", lambda *_, **__: pytest.fail("the work began"))
            assert run(line.replace("b.npy", "unread.npy")) == 1
        assert contents(out) == before
        return capsys.readouterr().err

    return refused


@pytest.mark.parametrize("name", COMMANDS)
def test_a_foreign_file_is_refused(name, out, refusal):
    for output in COMMANDS[name].outputs:
        put(out / output, "id,pnka,my remark\n")
        assert f"{output}, which was not written by pnka" in refusal(COMMANDS[name].line)
        shutil.rmtree(out)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_edited_file_is_refused(name, out, refusal):
    command = earlier(name)
    for output in command.outputs:
        written = (out / output).read_bytes()
        (out / output).write_bytes(written + b"\n")
        assert f"{output}, which has been changed" in refusal(command.line)
        (out / output).write_bytes(written)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_save_is_cleared_and_the_users_files_and_modes_stay(name, out, monkeypatch):
    command = earlier(name)
    mine = [out / "notes.txt", out / "figures" / "notes.txt", out / "incomplete" / "figures" / "notes.txt"]
    for path in mine:
        put(path)
    for output in command.outputs:
        (out / output).chmod(0o600)

    results = {own: (out / own).read_bytes() for own in Record.of(out).results}
    real, renames = Path.replace, []

    def watched(source, target):
        renames.append(target)
        if len(renames) == 3:
            shutil.copytree(out, "as killed")
        return real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", watched)
        write_together(out, results, kind=command.kind)
    shutil.rmtree(out)
    Path("as killed").rename(out)
    assert list(out.glob(".saving-*/old/*"))

    assert run(command.line) == 0
    assert [path.name for path in out.glob(".*")] == [RECORD]
    assert Record.of(out).results.keys() == results.keys()
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert {(out / output).stat().st_mode & 0o777 for output in command.outputs} == {0o600}


@pytest.mark.parametrize("name", COMMANDS)
def test_results_of_version_0_1_are_replaced(name, out):
    """It kept plain checksums; none for a run, and none for the files of Hydra and the jobs in a sweep of runs."""
    command = earlier(name)
    for record in list(out.rglob(RECORD)):
        listed = Record.of(record.parent)
        unlisted = ("multirun.yaml", "job.json") if name == "reproduce -m" else ()
        record.write_text(json.dumps({key: own for key, own in listed.results.items() if not key.endswith(unlisted)}))
        if listed.kind == "run":
            record.unlink()
    assert run(command.line) == 0
    assert Record.of(out).kind == command.kind


@pytest.mark.parametrize(("old", "new"), [("study", "compare"), ("reproduce", "study"), ("study", "study -m")])
def test_results_replace_only_their_own_kind(old, new, out, refusal):
    assert f"holds a {earlier(old).kind}, which a {COMMANDS[new].kind} does not" in refusal(COMMANDS[new].line)


@pytest.mark.parametrize("mistake", ["kernel.nam=linear,rbf", "kernel.name=rfb"])
def test_a_mistyped_sweep_leaves_an_interrupted_one_alone(mistake, out, refusal, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    line = COMMANDS["study -m"].line
    with monkeypatch.context() as patch:
        patch.setattr("pnka.pipeline.sweeps.SweepFolder.deliver", interrupt)
        assert run(line.replace("true,false", "true")) == 130
    put(out / "incomplete" / "0" / "notes.txt")
    assert "kernel.nam" in refusal(f"{line} {mistake}")


@pytest.mark.parametrize("name", ["reproduce -m", "study -m"])
def test_a_second_sweep_into_one_folder_is_refused(name, out, refusal):
    with SweepFolder(out / "incomplete", out).held():
        assert "Another sweep is running in out" in refusal(COMMANDS[name].line)


@pytest.mark.parametrize(
    "line",
    [
        f"study {STUDY} --out photos",
        f"study {STUDY} output_dir=photos/class0",
        f"study -m {STUDY} --out photos/results",
        f"reproduce {REPRODUCE} +dataset.folders.mine=photos output_dir=photos",
    ],
)
def test_nothing_is_written_among_the_images(line, refusal):
    before = sorted(Path("photos").rglob("*"))
    assert "lies in the image folder" in refusal(line)
    assert sorted(Path("photos").rglob("*")) == before


def test_pruning_keeps_what_a_study_elsewhere_rests_on(out):
    line = f"study {STUDY} output_dir=apart"
    assert run(line) == 0
    assert run("store prune --days 0 --delete --output-dir apart") == 0
    assert run(line) == 0
    assert all(stage["cached"] for stage in json.loads((out / "manifest.json").read_text())["stages"])
