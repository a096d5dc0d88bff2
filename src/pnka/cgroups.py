"""The limits that a container, Slurm or systemd puts on this process, through Linux's control groups."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIPS = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")
UNLIMITED = 1 << 62


def memory_limit() -> int:
    """In bytes."""
    limits = [UNLIMITED]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max")  # version 2
        limits += _numbers(group / "memory.limit_in_bytes")  # version 1
    return min(limits)


def core_limit() -> int:
    """How many cores the quota of processor time can keep busy."""
    limits = [UNLIMITED]
    for group in _groups("cpu"):
        version_2 = _numbers(group / "cpu.max")
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match version_2 or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of all above it. Slurm limits a job, and runs its tasks further down."""
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 1 has a tree for each set of controllers. Version 2 has one tree, and names none.
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                yield MOUNT / controllers / group


def _numbers(path: Path) -> list[int]:
    """Leaves out "max" and -1, which both stand for no limit."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # another version, a group outside the container, or not Linux
        return ""
