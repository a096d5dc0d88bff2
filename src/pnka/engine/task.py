"""One stage, ready to run in any process."""

import errno
import logging
import math
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import threadpoolctl
import torch

from pnka.engine.job import Job
from pnka.engine.provenance import describe_device, versions
from pnka.engine.runtime import OutOfTime, Runtime, tune_process
from pnka.engine.stage import Step
from pnka.engine.store import Store
from pnka.errors import InputError
from pnka.gpus import release_memory

# Only torch's CUDA allocator has an error of its own for this. The driver, cuBLAS, cuDNN and the CPU's use words.
_LACKS_MEMORY = ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED", "can't allocate memory")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where and how an executor runs a task."""

    device: str
    threads: int
    compile: bool | None
    progress: bool
    own_process: bool = True  # false inside a user's program, whose global settings are not ours to change
    card_bytes: int | None = None  # what the tasks on its GPU may need together


class Fault(Enum):
    INPUT = auto()  # trying again would not help
    MEMORY = auto()
    TIME = auto()
    PREEMPTED = auto()  # the cluster gave its place to another job
    OTHER = auto()


@dataclass(frozen=True)
class Outcome:
    built: bool = False  # false if it failed, or if another process got there first
    error: str = ""
    fault: Fault | None = None


@dataclass(frozen=True)
class Task:
    store: Store
    step: Step
    label: str
    key: str
    settings: dict[str, Any]
    arguments: dict[str, Any]
    card_bytes: int = 0  # of a GPU's memory; 0 if it needs little, or adapts to what is free
    alone: bool = False  # with the device to itself
    eager: bool = False  # without torch.compile, whatever the placement says
    deadline: float = math.inf

    def __call__(self, placement: Placement) -> Outcome:
        """A failure is returned rather than raised, so that it crosses any process boundary as plain text."""
        outcome = self._attempt(placement)
        if placement.device != "cpu":
            with suppress(RuntimeError):  # after a fatal CUDA error this raises too, and would hide the first
                release_memory()  # only now, since a failure's traceback holds its tensors
        return outcome

    def _attempt(self, placement: Placement) -> Outcome:
        try:
            return Outcome(self.store.build(self.key, lambda *folders: self._write(placement, *folders)))
        except Exception as error:
            return outcome_of(error, self)

    def _write(self, placement: Placement, folder: Path, checkpoints: Path) -> dict[str, Any]:
        compile = False if self.eager else placement.compile
        runtime = Runtime.choose(placement.device, compile, placement.progress, self.deadline)
        if placement.own_process:
            tune_process(placement.threads)
        if runtime.device.index is not None and runtime.device.type == "cuda":
            torch.cuda.set_device(runtime.device)
        started = time.perf_counter()
        try:
            with threadpoolctl.threadpool_limits(placement.threads):
                self.step.function(Job(folder, checkpoints, runtime), **self.arguments)
        finally:
            if "compile" in runtime.observed:
                torch.compiler.reset()  # CUDA graphs hold memory of their own
        provenance = {
            "seconds": round(time.perf_counter() - started, 2),
            "device": describe_device(runtime.device),
            "threads": placement.threads,
            "compile": runtime.observed.get("compile", False),
            "auto_precision": str(runtime.training_dtype("auto")).removeprefix("torch."),
            "versions": versions(),
        }
        identity = {"step": self.step.name, "version": self.step.version, "label": self.label}
        return identity | {"settings": self.settings, "provenance": provenance}


def outcome_of(error: Exception, task: Task) -> Outcome:
    """Call it while the error is being handled: one that nobody expected is logged with its traceback."""
    described = f"{type(error).__name__}: {error}"
    if isinstance(error, OutOfTime):
        return Outcome(error="Its time was up.", fault=Fault.TIME)
    if isinstance(error, InputError):
        return Outcome(error=str(error), fault=Fault.MEMORY if isinstance(error, MemoryError) else Fault.INPUT)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(words in described for words in _LACKS_MEMORY):
        return Outcome(error=described, fault=Fault.MEMORY)
    if _is_full_disk(error):
        advice = f"The disk that holds {task.store.root} is full. Free some space and run again."
        return Outcome(error=advice, fault=Fault.INPUT)
    if not isinstance(error, OSError):
        log.error("%s %s:\n%s", task.step.name, task.label, traceback.format_exc())
    return Outcome(error=described, fault=Fault.OTHER)


def _is_full_disk(error: Exception) -> bool:
    # safetensors reports it in an exception of its own.
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error)
