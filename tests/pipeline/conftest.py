import json
import logging
import shutil
import signal
import sys

import pytest

from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce

TINY = [
    "profile=smoke",
    "dataset=cifar10",
    "model=resnet18",
    "words=none",
    "runs=1",
    "dataset.train_size=60",
    "dataset.test_size=40",
    "executor=inline",
    "device=cpu",
]


class Workspace:
    """An output folder, and runs of a tiny configuration in it."""

    def __init__(self, root):
        self.root, self.out, self.store = root, root / "smoke", root / "store"

    def arguments(self, *overrides):
        chosen = [*TINY, f"output_dir='{self.root}'", f"data_dir='{self.root}/data'", *overrides]
        return list({override.split("=")[0]: override for override in chosen}.values())

    def run(self, *overrides):
        return reproduce(load_settings(*self.arguments(*overrides)), self.out)

    def built(self, *overrides):
        finished = self.run(*overrides)
        assert finished.failures == {}
        return sorted({stage.step.name for stage in finished.built})

    def artifact(self, name):
        stages = json.loads((self.out / "manifest.json").read_text())["stages"]
        return self.store / "artifacts" / next(stage["key"] for stage in stages if stage["stage"] == name)

    def table(self):
        return (self.out / "tables" / "table_3.csv").read_bytes()


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "empty")


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("original"))
    workspace.run("target=table_3")
    return workspace


@pytest.fixture
def done(original, tmp_path):
    """A copy, at another path, of a finished run of target=table_3."""
    return Workspace(shutil.copytree(original.root, tmp_path / "done"))


@pytest.fixture
def hydra_here(monkeypatch):
    """For commands in this process, whose arguments, logging and signals Hydra and the command take over."""
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
