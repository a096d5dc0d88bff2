"""The time estimate, with the clock replaced by a known pace."""

import logging
import threading

import pytest
from samples import recipe

from pnka.engine.task import Placement
from pnka.models.architectures.architecture import Architecture
from pnka.models.training import loop
from pnka.pipeline import estimate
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
