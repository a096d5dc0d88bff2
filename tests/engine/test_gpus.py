"""Machines whose GPU cannot be used, and the memory that a run leaves on one."""

import weakref
from unittest.mock import patch

import pytest
import torch
from pretend_gpu import GPU, pretend_driver, pretend_gpu
from samples import recipe

from pnka.cli import main
from pnka.engine.executors.local import LocalExecutor
from pnka.engine.executors.machine import placements
from pnka.engine.executors.worker import Worker
from pnka.engine.resolver import Resolver
from pnka.engine.runtime import Runtime
from pnka.engine.stage import step
from pnka.engine.store import Store
from pnka.engine.task import Placement, Task
from pnka.gpus import gpu_problem, usable_gpus
from pnka.models.architectures.architecture import Architecture
from pnka.pipeline import estimate
from pnka.pipeline.config import load_settings
from pnka.pipeline.trained import trained_subjects
from pnka.pipeline.workload import SizedModel, Work, Workload

ON_GPU = Placement("cuda:0", 1, False, False, own_process=False)
TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver."


@pytest.fixture(autouse=True)
def cuda_13(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


@pytest.fixture
def old_driver():
    with pretend_driver(is_available=False), patch.object(torch.cuda, "init", side_effect=RuntimeError(TOO_OLD)):
        yield


def test_an_old_driver_stops_a_run_that_names_no_profile(old_driver, capsys):
    assert main(["reproduce"]) == 1
    message = capsys.readouterr().err
    assert all(part in message for part in ("found version 12040", "driver 580", "+cu126", "profile=laptop"))


def test_a_card_that_is_counted_but_cannot_start_is_not_chosen(old_driver, caplog):
    assert {place.device for place in placements(load_settings())} == {"cpu"}
    assert "driver 580" in caplog.text
    with pytest.raises(ValueError, match="driver 580"):
        Runtime.choose("cuda:0")


@pytest.mark.parametrize(("capability", "build"), [((7, 0), "cu126"), ((6, 1), "cu126"), ((7, 5), ""), ((8, 9), "")])
def test_a_card_needs_kernels_for_its_compute_capability(capability, build):
    with pretend_driver(capability=capability):
        assert usable_gpus() == ([] if build else [0])
        assert f"+{build}" in gpu_problem() if build else gpu_problem() is None


def test_a_card_that_is_newer_than_the_build_needs_portable_code():
    with pretend_driver(capability=(12, 0), get_arch_list=["sm_50", "sm_90a"]):
        assert "compute capability 12.0, and torch" in gpu_problem()
    with pretend_driver(capability=(12, 0), get_arch_list=["sm_50", "compute_90"]):
        assert usable_gpus() == [0]


def test_a_machine_without_a_card_has_no_problem():
    absent = RuntimeError("Found no NVIDIA driver on your system.")
    with pretend_driver(cards=0, is_available=False), patch.object(torch.cuda, "init", side_effect=absent):
        assert gpu_problem() is None


def card(gigabytes, **changes):
    return pretend_driver(mem_get_info=(gigabytes << 30, gigabytes << 30), **changes)


@pytest.mark.parametrize(("gigabytes", "workers"), [(80, 3), (8, 2), (2, 1)])
def test_workers_spread_over_the_gpus_as_their_memory_allows(gigabytes, workers):
    with card(gigabytes, cards=2):
        assert [place.device for place in placements(load_settings())] == ["cuda:0", "cuda:1"] * workers


@pytest.fixture(scope="module")
def needs(tmp_path_factory):
    """Of the paper profile's trainings, by architecture."""
    workload, subjects = Workload(Resolver(Store(tmp_path_factory.mktemp("store")))), trained_subjects(load_settings())
    return {own.name: workload.card_bytes(own.members[0].source, GPU) for own in subjects[:3]}


@pytest.mark.parametrize(("gigabytes", "inceptions", "resnets"), [(80, 3, 3), (16, 2, 3), (14, 1, 3), (6, 1, 2)])
def test_a_card_takes_as_many_trainings_as_fit(gigabytes, inceptions, resnets, needs, monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda worker, task: setattr(worker, "task", task))
    for name, expected in (("inception_v3", inceptions), ("resnet18", resnets)):
        with card(gigabytes):
            executor, started = LocalExecutor(placements(load_settings())), 0
        task = Task(None, None, "", "", {}, {}, needs[name])
        while executor.has_room(task):
            executor.submit(task)
            started += 1
        assert started == expected


@pytest.fixture
def memory(monkeypatch):
    """Objects put into `held` stand for GPU memory. `releases` has how many were alive at each `empty_cache`."""
    held, releases = weakref.WeakSet(), []
    with pretend_gpu(), monkeypatch.context() as patches:
        patches.setattr(torch.cuda, "is_initialized", lambda: True)
        patches.setattr(torch.cuda, "empty_cache", lambda: releases.append(len(held)))
        yield held, releases


def test_a_failed_stage_gives_its_memory_back(memory, tmp_path):
    held, releases = memory

    @step(version=1)
    def greedy(job):
        model = torch.nn.Linear(2, 2)
        model.cycle = [model]
        held.add(model)
        raise torch.OutOfMemoryError("CUDA out of memory")

    assert "out of memory" in Task(Store(tmp_path), greedy, "", "key", {}, {})(ON_GPU).error
    assert releases == [0]


def test_the_time_estimate_gives_its_memory_back(memory, monkeypatch):
    held, releases = memory

    class Learner:
        def __init__(self, model, *rest):
            self.cycle = self
            held.add(self)

        def step(self, pixels, labels, rate):
            return pixels.sum()

    monkeypatch.setattr(estimate, "Learner", Learner)
    monkeypatch.setattr(estimate, "TIMED_SECONDS", 0.01)
    estimate.projected_seconds([Work(SizedModel(Architecture("vgg16", 1 / 64, 4), (3, 32, 32)), 1)], recipe(), [ON_GPU])
    assert releases == [0]
