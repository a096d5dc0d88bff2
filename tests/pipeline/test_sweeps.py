import subprocess
import sys

import pandas as pd
import pytest

from pnka.engine.executors import local
from pnka.pipeline.config import load_settings

LAUNCHERS = {
    "basic": [],
    "joblib": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "executor=local"],
    "submitit": ["hydra/launcher=submitit_local"],
}


def command(workspace, *overrides):
    arguments = [sys.executable, "-m", "pnka", "reproduce", *workspace.arguments(*overrides)]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_sweep_shares_its_models_and_ends_with_a_table(launcher, empty):
    kernels = "linear,poly,rbf" if launcher == "basic" else "linear,rbf"
    result = command(empty, f"kernel.name={kernels}", "-m", "target=table_3", *LAUNCHERS[launcher])
    (sweep,) = (empty.root / "sweeps").iterdir()
    table = pd.read_csv(sweep / "sweep.csv").set_index("kernel.name")
    assert table.status.to_dict() == {name: "failed" if name == "poly" else "ok" for name in kernels.split(",")}
    assert table.mean_pnka["linear"] != table.mean_pnka["rbf"]
    assert result.returncode == (launcher == "basic")
    assert "mean_pnka" in result.stdout
    assert "Traceback" not in result.stdout + result.stderr
    assert "".join(log.read_text() for log in sweep.glob("*/pnka.log")).count("seed 0: epoch 1 of") == 1
    assert len(list(sweep.glob("*/tables/table_3.csv"))) == 2


def test_a_misspelt_key_gives_one_line(empty):
    result = command(empty, "training.epoch=2")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert result.stderr.startswith("error: Could not override 'training.epoch'")


def test_workers_divide_the_cores(monkeypatch):
    monkeypatch.setattr(local, "available_cores", lambda: 16)
    places = local.placements(load_settings("device=cpu", "executor.workers=4"))
    assert [(place.device, place.threads) for place in places] == [("cpu", 4)] * 4


def test_workers_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert [place.device for place in local.placements(load_settings())] == ["cuda:0", "cuda:1"] * 3
