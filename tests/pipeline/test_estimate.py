"""The time estimate, with the clock replaced by a known pace."""

import logging
import threading

import pytest
from samples import recipe

from pnka.engine.stage import Load
from pnka.engine.task import Placement
from pnka.models.architectures import Architecture
from pnka.models.training import loop
from pnka.pipeline import estimate

WORKER = Placement("cpu", 1, False, False)
TRAINING = Load(Architecture("vgg16", 1 / 64, 4), 1000)


@pytest.mark.parametrize(("workers", "trainings", "together", "seconds"), [(1, 4, 1, 40), (2, 4, 2, 20), (3, 1, 1, 10)])
def test_workers_that_will_run_together_are_timed_together(workers, trainings, together, seconds, monkeypatch):
    meeting, threads = threading.Barrier(together, timeout=60), []

    def pace(*arguments):
        meeting.wait()
        threads.append(threading.current_thread())
        return 0.01

    monkeypatch.setattr(estimate, "_seconds_an_image", pace)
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
    monkeypatch.setattr(estimate, "_seconds_an_image", lambda *arguments: 1)  # a minute an epoch
    caplog.set_level(logging.INFO)
    assert len(empty.run(*options).failures) == 2
    assert "roughly 10 minutes" in caplog.text
    empty.run(*options, "dry_run=true")
    assert "roughly 6 minutes" in caplog.text
