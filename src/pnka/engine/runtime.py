"""The one place that chooses device and precision."""

import ctypes
import math
import platform
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import torch

from pnka.errors import InputError, require
from pnka.gpus import gpu_problem, usable_gpus
from pnka.measures.memory import CPU


class OutOfTime(Exception):
    """A step stops, since its run's time is up."""


@dataclass(frozen=True)
class Runtime:
    """How work is run. Nothing here enters an artifact's key."""

    device: torch.device = CPU
    compile: bool = False
    progress: bool = False
    deadline: float = math.inf  # as time.time()
    # What really happened, for the record: training notes here whether it ran compiled.
    observed: dict[str, bool] = field(default_factory=dict, compare=False)

    @classmethod
    def choose(
        cls, device: str = "auto", compile: bool | None = None, progress: bool = False, deadline: float = math.inf
    ) -> "Runtime":
        if device == "auto":
            device = "cuda" if usable_gpus() else "cpu"
        try:
            chosen = torch.device(device)
        except RuntimeError:
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}") from None
        require(chosen.type in ("cpu", "cuda"), f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
        on_cuda = chosen.type == "cuda"
        if on_cuda:
            usable = usable_gpus()
            if not usable or chosen.index not in (None, *usable):
                cause = gpu_problem() or f"torch sees {len(usable)} GPUs."
                raise InputError(f"device={device} cannot be used. {cause}\nTo run without a GPU, use device=cpu.")
        return cls(chosen, on_cuda if compile is None else compile, progress, deadline)

    def seconds_left(self) -> float:
        return self.deadline - time.time()

    def stop_if_late(self) -> None:
        """For long steps to call often. A worker is killed at the deadline, but a step that runs inline cannot be."""
        if self.seconds_left() < 0:
            raise OutOfTime

    def training_dtype(self, precision: str) -> torch.dtype:
        if precision != "auto":
            return getattr(torch, precision)
        if self.device.type == "cuda":
            return torch.bfloat16 if torch.cuda.get_device_capability(self.device) >= (8, 0) else torch.float16
        # Emulated bfloat16 is slower than float32.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        return torch.bfloat16 if native else torch.float32

    def autocast(self, dtype: torch.dtype) -> AbstractContextManager[object]:
        mixed = dtype != torch.float32
        return torch.autocast(self.device.type, dtype=dtype if mixed else None, enabled=mixed)


def tune_process(threads: int) -> None:
    """Set the process-wide flags. A sweep runs many jobs in one process, so each job calls this."""
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default malloc returns each step's activations to the kernel, and faulting them back in costs up to a fifth
        # of a CPU training step.
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)
