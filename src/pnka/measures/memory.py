"""How much memory a device has to spare, and the block sizes that follow from it."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch

from pnka.cgroups import UNLIMITED, memory_limit
from pnka.errors import InputError

CPU = torch.device("cpu")
# On a CPU, speed comes from staying near the cache, not from filling the memory.
CPU_BLOCK_BYTES = 16 << 20
GPU_BLOCK_BYTES = 1 << 30


class TooLargeError(InputError, MemoryError):
    """Work that would not fit. It may do so later, once other jobs have freed the device."""


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return min(_available_on_host(), memory_limit(), _address_space_left())


def _available_on_host() -> int:
    try:
        fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
        return int(fields["MemAvailable"].split()[0]) * 1024
    except (OSError, KeyError):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else UNLIMITED


def _address_space_left() -> int:
    """What `ulimit -v` still allows."""
    try:
        limits = Path("/proc/self/limits").read_text()
        limit = int(limits.split("Max address space")[1].split()[0])
        return max(0, limit - int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE"))
    except (OSError, ValueError):  # not Linux, or "unlimited"
        return UNLIMITED


def require_memory(needed: int, device: torch.device, work: str, way_out: str) -> None:
    if needed > CPU_BLOCK_BYTES and needed > (free := free_memory(device)):
        raise TooLargeError(f"{work} needs {needed / 1e9:.1f} GB, and {device} has {free / 1e9:.1f} GB free. {way_out}")


def block_length(bytes_each: int, device: torch.device, at_least: int = 1) -> int:
    """How many rows (or columns) of `bytes_each` bytes to work on at once."""
    budget = min(GPU_BLOCK_BYTES, free_memory(device) // 16) if device.type == "cuda" else CPU_BLOCK_BYTES
    return max(at_least, budget // bytes_each)


def spans(total: int, length: int) -> Iterator[slice]:
    return (slice(start, min(start + length, total)) for start in range(0, total, length))
