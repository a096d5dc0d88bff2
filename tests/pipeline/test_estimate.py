"""The estimates of time, with the clock replaced by a known pace, and of disk space."""

import logging
import re
import shutil
import threading
from types import SimpleNamespace

import pytest
from samples import recipe

from pnka.engine.task import Placement
from pnka.models.architectures.architecture import Architecture
from pnka.models.training import loop
from pnka.pipeline import estimate
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce
from pnka.pipeline.workload import SizedModel, Work

WORKER = Placement("cpu", 1, False, False)
TRAINING = Work(SizedModel(Architecture("vgg16", 1 / 64, 4), (3, 32, 32)), 1000)


@pytest.mark.parametrize(("workers", "trainings", "together", "seconds"), [(1, 4, 1, 40), (2, 4, 2, 20), (3, 1, 1, 10)])
def test_workers_that_will_run_together_are_timed_together(workers, trainings, together, seconds, monkeypatch):
    meeting, threads = threading.Barrier(together, timeout=60), []

    def pace(*arguments):
        meeting.wait()
        threads.append(threading.current_thread())
        return 0.01

    monkeypatch.setattr(estimate, "seconds_an_image", pace)
    assert estimate.projected_seconds([TRAINING] * trainings, recipe(), [WORKER] * workers) == pytest.approx(seconds)
    assert len(threads) == together
    assert threading.main_thread() in threads


def test_saved_epochs_are_left_out(empty, monkeypatch, caplog):
    options = ["target=train", "training.epochs=5"]
    train_epoch = loop.train_epoch

    def fails_in_the_third(learner, split, recipe, seed, epoch, runtime):
        if epoch == 3:
            raise MemoryError
        return train_epoch(learner, split, recipe, seed, epoch, runtime)

    monkeypatch.setattr(loop, "train_epoch", fails_in_the_third)
    monkeypatch.setattr(loop, "SHARE_SPENT_SAVING", float("inf"))
    monkeypatch.setattr(estimate, "WORTH_ESTIMATING", 0)
    monkeypatch.setattr(estimate, "seconds_an_image", lambda *arguments: 1)  # a minute an epoch
    caplog.set_level(logging.INFO)
    assert len(empty.run(*options).failures) == 2
    assert "roughly 10 minutes" in caplog.text
    empty.run(*options, "dry_run=true")
    assert "roughly 6 minutes" in caplog.text


def test_an_attack_is_timed_as_an_attack_and_counted_by_the_models_size(empty, monkeypatch, caplog):
    monkeypatch.setattr(estimate, "seconds_an_image", lambda model, attacking, *rest: 0.015 * attacking)
    caplog.set_level(logging.INFO)
    options = ["target=attack", "perturbation.attack.steps=2000", "dry_run=true"]
    empty.run(*options)
    assert "roughly" not in caplog.text
    empty.run(*options, "model.resnet18.width=1", "model.resnet18.stem_stride=1")
    assert "roughly 20 minutes" in caplog.text  # 40 images


@pytest.mark.parametrize("attacking", [False, True])
def test_the_steps_that_are_timed_run(attacking, monkeypatch):
    monkeypatch.setattr(estimate, "TIMED_SECONDS", 0.01)
    assert estimate.projected_seconds([Work(TRAINING.model, 10, attacking)], recipe(), [WORKER]) > 0


def test_the_plan_says_what_is_still_to_be_downloaded(empty, caplog):
    caplog.set_level(logging.INFO)
    empty.run("dataset=all", "dataset.source=cifar", "target=data", "dry_run=true")
    assert "cifar10, cifar100 (up to 340 MB)" in caplog.text


def with_free_bytes(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=free))


def test_the_space_that_a_run_asks_for_is_what_it_takes(empty, monkeypatch):
    spaces = []
    monkeypatch.setattr("pnka.pipeline.run.lack_of_space", spaces.extend)
    empty.built("target=features", "training.snapshots=3", "perturbation.attack.steps=1")
    taken = sum(path.stat().st_size for path in empty.store.rglob("*") if path.is_file())
    assert spaces[0].needed == pytest.approx(taken, rel=0.1)


def test_a_run_that_would_fill_the_disk_is_refused_before_any_work(empty, monkeypatch, caplog):
    with_free_bytes(monkeypatch, 6e6)
    empty.run("target=train", "runs=3", "dry_run=true")
    assert "GB are free" in caplog.text
    with pytest.raises(ValueError, match=r"needs about .* point output_dir at another disk, .* runs=1"):
        empty.run("target=train", "runs=3")
    assert not empty.root.exists()
    assert "train" in empty.built("target=train", "runs=1")
    with_free_bytes(monkeypatch, 0)
    assert empty.built("target=train", "runs=1") == []


def test_the_paper_profile_says_how_much_space_it_needs(tmp_path, monkeypatch, caplog):
    with_free_bytes(monkeypatch, 22e9)  # enough for the store or for the downloads
    monkeypatch.setattr(estimate, "WORTH_ESTIMATING", float("inf"))
    caplog.set_level(logging.INFO)
    places = [f"output_dir='{tmp_path}'", f"data_dir='{tmp_path}/data'"]
    reproduce(load_settings("profile=paper", "dry_run=true", "device=cpu", *places), tmp_path)
    store, downloads = map(float, re.findall(r"write about (\S+) GB", caplog.text))
    assert (round(store), round(downloads)) == (20, 4)  # if no model's best epoch is one that is kept anyway
    assert "point output_dir or data_dir at another disk" in caplog.text
