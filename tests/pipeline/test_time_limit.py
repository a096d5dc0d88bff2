import json
import time

import pytest

from pnka.engine import runtime
from pnka.engine.scheduler import Scheduler
from pnka.models.training import loop
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_workers_are_stopped_and_resuming_gives_the_unbroken_tables(empty, original, monkeypatch, caplog):
    """The parent's clock jumps to the deadline once an epoch is saved, so that no wait depends on the machine."""
    clock, submit = time.time, Scheduler._submit

    def submit_and_watch(scheduler, deadline):
        if time.time is clock and any(empty.store.glob("work/*/checkpoint/checkpoint.json")):
            jump = deadline - clock()
            monkeypatch.setattr(time, "time", lambda: clock() + jump)
        else:
            submit(scheduler, deadline)

    monkeypatch.setattr(Scheduler, "_submit", submit_and_watch)
    monkeypatch.setattr("pnka.engine.scheduler._TICK", 0.01)
    stopped = empty.run("target=table_3", "executor=local", "executor.workers=1", "time_limit=60")
    monkeypatch.undo()
    assert stopped.failures == {}
    assert "train cifar10/resnet18/seed1" in map(str, stopped.postponed)
    assert (manifest(empty.out)["status"], empty.table()) == ("stopped", b"result,profile,data\nnot run,smoke,none\n")
    assert "run the same command again" in caplog.text

    caplog.set_level("INFO")
    assert empty.run("target=table_3", "time_limit=60").complete
    assert "seed 0: resuming after epoch" in caplog.text
    assert empty.table() == original.table()


def test_inline_training_stops_itself_and_keeps_its_last_epoch(empty, monkeypatch, caplog):
    epochs, train_epoch = [], loop.train_epoch

    def counted(*arguments):
        epochs.append(arguments)
        return train_epoch(*arguments)

    monkeypatch.setattr(loop, "train_epoch", counted)
    monkeypatch.setattr(loop, "SHARE_SPENT_SAVING", 1e-9)
    monkeypatch.setattr(runtime.Runtime, "seconds_left", lambda self: 1e-9 if len(epochs) < 5 else -1)
    options = ["target=train", "training.epochs=9", "training.snapshots=1", "training.validate_every=9"]
    monkeypatch.setattr(loop, "_lasting_epochs", lambda history, recipe: set())
    assert len(empty.run(*options, "time_limit=60").postponed) == 2
    assert [loop.saved_epochs(folder) for folder in empty.store.glob("work/*/checkpoint")] == [4]


def test_a_limit_that_is_already_over_still_gives_a_report(empty):
    finished = empty.run("time_limit=1e-6")
    assert finished.built == set()
    assert "This run stopped at time_limit=1e-06 minutes" in (empty.out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("trouble", ["time_limit=1e-6", "training.learning_rate=1e30"])
def test_an_incomplete_run_never_replaces_complete_results(trouble, done, original):
    before = (done.out / "manifest.json").read_bytes()
    assert not done.run("target=table_3", "seed=2", trouble).complete
    assert (done.table(), (done.out / "manifest.json").read_bytes()) == (original.table(), before)
    assert manifest(done.out / "incomplete")["status"] != "ok"
    done.built("target=table_3", "kernel.name=rbf")
    assert done.table() != original.table()
    assert not (done.out / "incomplete").exists()


def test_the_main_texts_figures_are_on_disk_before_the_appendixs_models_train(empty, monkeypatch):
    class Enough(BaseException):
        pass

    def training(data, architecture, *rest, train=loop.train):
        if architecture.name != "resnet18" or len(data.classes) != 10:
            raise Enough
        return train(data, architecture, *rest)

    monkeypatch.setattr(loop, "train", training)
    monkeypatch.setattr("pnka.studies.statistics.RESAMPLES", 10)
    monkeypatch.setattr("pnka.pipeline.drawing.write_figure", lambda own, *rest: (rest[2] / f"{own.name}.png").touch())
    quick = ["training.epochs=1", "ablation.random_draws=1", "ablation.probe_iterations=2"]
    with pytest.raises(Enough):
        reproduce(load_settings(*empty.arguments("dataset=all", "model=all", *quick)), empty.out)
    written = {path.stem for path in empty.out.glob("*/*")}
    assert {"figure_01", "figure_02", "figure_03", "table_1"} <= written
