import pandas as pd
import pytest
import submitit
from submitit.core.utils import FailedJobError

from pnka.cli import main
from pnka.engine.executors import machine
from pnka.pipeline.config import load_settings

LAUNCHERS = {
    "joblib": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "executor=local"],
    "submitit": ["hydra/launcher=submitit_local"],
}


@pytest.fixture
def command(hydra_here, monkeypatch):
    monkeypatch.setattr("pnka.report.sweep.write_figure", lambda *arguments: None)  # tests/report looks at them
    return lambda *arguments: main(["reproduce", *arguments])


def sweep_of(workspace):
    (folder,) = (workspace.root / "sweeps").iterdir()
    return folder, pd.read_csv(folder / "sweep.csv")


def test_a_sweep_over_two_keys_shares_its_models_and_reports_a_failed_job(empty, command, capsys):
    assert command(*empty.arguments("kernel.name=linear,poly,rbf", "weights=best,last", "-m", "target=table_3")) == 1
    folder, table = sweep_of(empty)
    assert table["kernel.name"].tolist() == ["linear", "linear", "poly", "poly", "rbf", "rbf"]
    assert table.status.tolist() == ["ok", "ok", "failed", "failed", "ok", "ok"]
    assert table.mean_pnka[0] != table.mean_pnka[4]
    printed = "".join(capsys.readouterr())
    assert "mean_pnka" in printed
    assert "Traceback" not in printed
    assert "".join(log.read_text() for log in folder.glob("*/pnka.log")).count("seed 0: epoch 1 of") == 1
    assert len(list(folder.glob("*/tables/table_3.csv"))) == 4

    claims = pd.read_csv(folder / "claims.csv").query("statistic == 'CKA' and verdict != 'not run'")
    assert claims[["job", "kernel.name", "weights"]].to_numpy().tolist() == [
        [0, "linear", "best"],
        [1, "linear", "last"],
        [4, "rbf", "best"],
        [5, "rbf", "last"],
    ]
    assert claims.value.tolist() == pytest.approx(table.cka.dropna().tolist())
    assert (claims.low < claims.high).all()
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert '<a href="2/pnka.log">Job 2</a> (kernel.name=poly, weights=best): failed.</b> kernel.name must' in page


def test_a_swept_key_does_not_hide_a_column_of_the_claims(done, command):
    assert command(*done.arguments("-m", "model=resnet18,vgg16", "target=data")) == 0
    claims = pd.read_csv(sweep_of(done)[0] / "claims.csv")
    assert claims.groupby("job")["model (setting)"].first().tolist() == ["resnet18", "vgg16"]
    assert "inception_v3" in set(claims.model)


def test_a_folder_that_is_used_again_shows_no_earlier_job(done, command, tmp_path):
    place = f"hydra.sweep.dir={tmp_path / 'again'}"
    assert command(*done.arguments("-m", "weights=best,last,best", "target=table_3", place)) == 0
    assert command(*done.arguments("-m", "weights=worst,best", "target=table_3", place)) == 1
    assert pd.read_csv(tmp_path / "again" / "sweep.csv").status.tolist() == ["failed", "ok"]
    assert set(pd.read_csv(tmp_path / "again" / "claims.csv").job) == {1}


def test_a_mistyped_key_ends_a_sweep_before_it_has_a_report(empty, command, capsys):
    assert command(*empty.arguments("-m", "training.epoch=1,2")) == 1
    assert "Could not override 'training.epoch'" in capsys.readouterr().err
    assert not list(empty.root.rglob("report.html"))


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_killed_job_ends_no_other_and_is_in_the_table(launcher, done, command, tmp_path, monkeypatch):
    (tmp_path / "fatal.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 1)
    assert command(*done.arguments("-m", "plugins=[fatal],[]", "target=table_3", *LAUNCHERS[launcher])) == 1
    folder, table = sweep_of(done)
    assert table.status.tolist() == ["killed", "ok"]
    assert (folder / "1" / "tables" / "table_3.csv").read_bytes() == done.table()


def test_a_sweep_that_its_launcher_refuses_lists_its_jobs(empty, command, monkeypatch, capsys):
    def refuse(*arguments):
        raise FailedJobError("invalid partition")

    monkeypatch.setattr(submitit.AutoExecutor, "map_array", refuse)
    assert command(*empty.arguments("-m", "seed=0,2", *LAUNCHERS["submitit"])) == 1
    assert "error: The sweep was refused: invalid partition" in capsys.readouterr().err
    assert sweep_of(empty)[1].status.tolist() == ["never started"] * 2


def test_an_interrupted_sweep_keeps_its_table(done, command, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("pnka.pipeline.command.reproduce", interrupted)
    assert command(*done.arguments("-m", "seed=0,2")) == 130
    assert sweep_of(done)[1].status.tolist() == ["unfinished", "never started"]


def test_a_cpu_user_hears_of_the_workstation_profile(command, capsys, tmp_path):
    assert command("device=cpu", "target=word_lists", "dry_run=true", f"output_dir={tmp_path}") == 0
    assert "Using the laptop profile" in (printed := capsys.readouterr().out) and "profile=workstation" in printed


@pytest.mark.parametrize(
    ("override", "message"),
    [("training.epoch=2", "Could not override 'training.epoch'"), ("runs=0", "runs must be above 0")],
)
def test_a_bad_setting_gives_one_line(override, message, empty, command, capsys):
    assert command(*empty.arguments(override)) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(f"error: {message}")


@pytest.mark.parametrize("mode", [[], ["-m"]])
def test_a_run_writes_to_a_folder_with_accents_and_brackets(mode, empty, command, tmp_path):
    folder = tmp_path / "résultats [1]"
    assert command(*empty.arguments(f"output_dir={folder}", "target=data", *mode)) == 0
    assert len(list(folder.rglob("manifest.json"))) == 1


@pytest.mark.parametrize("path", ["résultats", "run[1]", "[old]/a", "[a]", "a (copy)", "l'été", "数据", "a=b", "a&b"])
def test_a_path_needs_no_quotes(path):
    assert load_settings(f"output_dir={path}").output_dir == path


@pytest.mark.parametrize("override", ["output_dir=é,è", "model.names=[resnet18", "+dataset.folders={a:é}"])
def test_what_could_be_a_list_or_a_sweep_gets_a_hint(override):
    with pytest.raises(ValueError, match="in quotes"):
        load_settings(override)


def test_workers_divide_the_cores(monkeypatch):
    monkeypatch.setattr(machine, "available_cores", lambda: 16)
    places = machine.placements(load_settings("device=cpu", "executor.workers=4"))
    assert [(place.device, place.threads) for place in places] == [("cpu", 4)] * 4
