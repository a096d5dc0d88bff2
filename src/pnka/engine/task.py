"""One stage, ready to run in any process."""

import errno
import logging
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import threadpoolctl
import torch

from pnka.engine.gpus import release_memory
from pnka.engine.job import Job
from pnka.engine.provenance import describe_device, versions
from pnka.engine.runtime import Runtime, tune_process
from pnka.engine.stage import Step
from pnka.engine.store import Store
from pnka.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where and how an executor runs a task."""

    device: str
    threads: int
    compile: bool | None
    progress: bool
    own_process: bool = True  # false inside a user's program, whose global settings are not ours to change


@dataclass(frozen=True)
class Outcome:
    built: bool = False  # false if it failed, or if another process got there first
    error: str | None = None
    bad_input: bool = False


@dataclass(frozen=True)
class Task:
    store: Store
    step: Step
    label: str
    key: str
    settings: dict[str, Any]
    arguments: dict[str, Any]

    def __call__(self, placement: Placement) -> Outcome:
        """A failure is returned rather than raised, so that it crosses any process boundary as plain text."""
        outcome = self._attempt(placement)
        if placement.device != "cpu":
            release_memory()  # only now, since a failure's traceback holds its tensors
        return outcome

    def _attempt(self, placement: Placement) -> Outcome:
        try:
            return Outcome(self.store.build(self.key, lambda *folders: self._write(placement, *folders)))
        except InputError as error:
            return Outcome(error=str(error), bad_input=True)
        except Exception as error:
            if is_full_disk(error):
                return Outcome(error=f"The disk that holds {self.store.root} is full. Free some space and run again.")
            if not isinstance(error, OSError | MemoryError | torch.OutOfMemoryError):
                log.error("%s %s:\n%s", self.step.name, self.label, traceback.format_exc())
            return Outcome(error=f"{type(error).__name__}: {error}")

    def _write(self, placement: Placement, folder: Path, checkpoints: Path) -> dict[str, Any]:
        runtime = Runtime.choose(placement.device, placement.compile, placement.progress)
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


def is_full_disk(error: Exception) -> bool:
    # safetensors reports it in an exception of its own.
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error)
