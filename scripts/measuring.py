"""The time and the peak memory of a call, and a table of them."""

import ctypes
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

STATUS = Path("/proc/self/status")
CPU = torch.device("cpu")
HEADING = "| Work | Baseline | Its time | Our time | Ratio | Our peak memory | Check |\n|---|---|--:|--:|--:|--:|---|"


def row(work: str, baseline: str, theirs: float | None, ours: float, megabytes: float | None, note: str) -> None:
    their_time, ratio = ("", "") if theirs is None else (f"{theirs:.3g} s", f"{theirs / ours:.3g}")
    memory = "" if megabytes is None else f"{megabytes:.0f} MB"
    print(f"| {work} | {baseline} | {their_time} | {ours:.3g} s | {ratio} | {memory} | {note} |", flush=True)


def race(
    work: str, ours: Callable, rivals: dict[str, Callable], check: Callable[[Any, Any], str], device: torch.device
) -> None:
    """A row for each rival. `check` describes our result beside theirs."""
    (seconds, result), megabytes = best_time(ours, device), peak_megabytes(ours, device)
    for name, rival in rivals.items():
        rival_seconds, rival_result = best_time(rival, device)
        row(work, name, rival_seconds, seconds, megabytes, check(result, rival_result))


def best_time(work: Callable[[], Any], device: torch.device, patience: float = 2.0) -> tuple[float, Any]:
    """The quickest of as many calls as start within `patience` seconds, and the result."""
    times: list[float] = []
    while not times or sum(times) < patience:
        started = time.perf_counter()
        result = work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return min(times), result


def time_and_peak(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds, megabytes and the result from a single call on the CPU, for work too long to repeat."""
    timed: list[Any] = []
    megabytes = peak_megabytes(lambda: timed.extend(best_time(work, CPU, patience=0)), CPU, interval=0.05)
    return timed[0], megabytes, timed[1]


def peak_megabytes(work: Callable[[], Any], device: torch.device, interval: float = 0.002) -> float:
    """Memory allocated during one call. Pages of memory-mapped inputs do not count. NaN outside Linux."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6
    if not STATUS.exists():
        work()
        return float("nan")
    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed memory unseen
    samples, finished = [_anonymous_bytes()], threading.Event()

    def sample() -> None:
        while not finished.wait(interval):
            samples.append(_anonymous_bytes())

    threading.Thread(target=sample, daemon=True).start()
    work()
    finished.set()
    return (max(samples) - samples[0]) / 1e6


def _anonymous_bytes() -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", STATUS.read_text())[0])
