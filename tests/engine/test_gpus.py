"""Machines whose GPU cannot be used, how many workers the others get, and the memory that a run leaves on one."""

import logging
import pickle
import weakref
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pynvml
import pytest
import torch
from pretend_gpu import pretend_driver, pretend_gpu
from samples import recipe

from pnka.cli import main
from pnka.engine.executors import machine
from pnka.engine.executors.local import LocalExecutor, Worker
from pnka.engine.executors.machine import placements
from pnka.engine.resolver import Resolver
from pnka.engine.runtime import Runtime
from pnka.engine.stage import step
from pnka.engine.store import Store
from pnka.engine.task import Placement, Task
from pnka.gpus import gpu_problem, usable_gpus
from pnka.models.architectures.architecture import Architecture
from pnka.pipeline import estimate
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce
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


def test_the_advice_for_old_cards_stays_with_the_last_torch_that_has_their_build(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.15.0+cu132")
    with pretend_driver(capability=(7, 0)):
        assert "pip install torch==2.14.1+cu126 torchvision==0.29.1+cu126" in gpu_problem()


def test_a_machine_without_a_card_has_no_problem():
    absent = RuntimeError("Found no NVIDIA driver on your system.")
    with pretend_driver(cards=0, is_available=False), patch.object(torch.cuda, "init", side_effect=absent):
        assert gpu_problem() is None


@contextmanager
def rented(*free_gigabytes, exclusive=False, taken=(), host_gigabytes=256, cores=64):
    """A machine with a card for each number, where whatever would take a CUDA context fails the test."""
    mode = pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS if exclusive else pynvml.NVML_COMPUTEMODE_DEFAULT
    driver = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": lambda uuid: int(uuid.removeprefix("GPU-")),
        "nvmlDeviceGetComputeMode": lambda card: mode,
        "nvmlDeviceGetComputeRunningProcesses": lambda card: ["another's"] if card in taken else [],
        "nvmlDeviceGetMemoryInfo": lambda card: SimpleNamespace(free=free_gigabytes[card] << 30),
    }
    cuda = {
        "get_device_properties": lambda index: SimpleNamespace(uuid=index, total_memory=80 << 30),
        "mem_get_info": lambda *_: pytest.fail("the parent took a context"),
    }
    with (
        pretend_driver(cards=len(free_gigabytes)),
        patch.multiple(torch.cuda, **cuda),
        patch.multiple(pynvml, **driver),
        patch.multiple(machine, allotted_cores=lambda: cores, free_memory=lambda device: host_gigabytes << 30),
    ):
        yield


def cards_of_workers(*overrides):
    return [torch.device(place.device).index for place in placements(load_settings(*overrides))]


@pytest.mark.parametrize(
    ("gigabytes", "traits", "cards"),
    [
        ([80, 80], {}, [0, 1] * 3),
        ([8, 8], {}, [0, 1] * 2),
        ([2, 2], {}, [0, 1]),
        ([1, 80], {}, [1] * 3),
        ([80] * 4, {"host_gigabytes": 4}, [0]),
        ([80] * 4, {"host_gigabytes": 16}, [0, 1, 2, 3, 0]),
        ([80] * 4, {"cores": 2}, [0, 1]),
        ([80, 80], {"exclusive": True}, [0, 1]),
        ([80, 80], {"exclusive": True, "taken": [0]}, [1]),
        ([80, 80], {"taken": [0]}, [0, 1] * 3),
    ],
)
def test_workers_spread_over_the_gpus_as_the_cards_and_the_host_allow(gigabytes, traits, cards, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as many clusters set it; it limits threads, and not a GPU's workers
    with rented(*gigabytes, **traits):
        assert cards_of_workers() == cards


def test_a_card_that_the_management_library_does_not_know_counts_as_free():
    unknown = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
    with rented(1), patch.object(pynvml, "nvmlDeviceGetHandleByUUID", side_effect=unknown):
        assert cards_of_workers() == [0] * 3


def test_a_quota_limits_the_workers_and_their_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr(machine, "core_limit", lambda: 4)
    monkeypatch.setattr(machine, "free_memory", lambda device: 7 << 30)
    assert [place.threads for place in placements(load_settings("device=cpu"))] == [2, 2]


def test_the_parent_leaves_an_exclusive_card_to_its_worker(tmp_path, monkeypatch, caplog):
    """The plan, the timed trial and the needs of the first training and attack, with the two other processes faked."""

    class Enough(BaseException):
        pass

    @contextmanager
    def elsewhere(*options):
        def submit(*call):
            assert pickle.loads(pickle.dumps(call)) == call
            trial = Future()
            trial.set_result(7200)
            return trial

        yield SimpleNamespace(submit=submit)

    def on_the_cpu(worker, task):
        if task.step.name == "attack":
            raise Enough(task.card_bytes)
        future = Future()
        future.set_result(task(Placement("cpu", 1, False, False, own_process=False)))
        return future

    monkeypatch.setattr(estimate, "WORTH_ESTIMATING", 0)
    monkeypatch.setattr(estimate, "ProcessPoolExecutor", elsewhere)
    monkeypatch.setattr(Worker, "submit", on_the_cpu)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: None)
    caplog.set_level(logging.INFO)
    small = [
        "profile=smoke",
        "dataset=cifar10",
        "model=resnet18",
        "runs=1",
        "training.epochs=1",
        "dataset.train_size=20",
    ]
    with rented(80, exclusive=True), pytest.raises(Enough) as raised:
        reproduce(load_settings(*small, "target=attack", f"output_dir='{tmp_path}'"), tmp_path)
    assert "roughly 2.0 hours" in caplog.text
    assert raised.value.args[0] > 0


@pytest.fixture(scope="module")
def need(tmp_path_factory):
    """Of the paper profile's training of an architecture."""
    workload = Workload(Resolver(Store(tmp_path_factory.mktemp("store"))))
    trainings = {subject.name: subject.members[0].source for subject in trained_subjects(load_settings())}
    return lambda name, compile=None: workload.card_bytes(
        trainings[name], replace(ON_GPU, compile=compile, card_bytes=0)
    )


def test_a_compiled_training_also_needs_room_for_its_short_last_batch(need):
    assert (round(need("inception_v3", compile=False) / 1e9), round(need("inception_v3") / 1e9)) == (7, 11)


@pytest.mark.parametrize(("gigabytes", "inceptions", "resnets"), [(80, 3, 3), (24, 2, 3), (16, 1, 3), (6, 1, 2)])
def test_a_card_takes_as_many_trainings_as_fit(gigabytes, inceptions, resnets, need, monkeypatch):
    monkeypatch.setattr(Worker, "submit", lambda worker, task: setattr(worker, "task", task))
    for name, expected in (("inception_v3", inceptions), ("resnet18", resnets)):
        with rented(gigabytes):
            executor, started = LocalExecutor(placements(load_settings())), 0
        task = Task(None, None, "", "", {}, {}, need(name))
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
