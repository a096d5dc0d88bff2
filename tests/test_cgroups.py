"""Limits as Docker, Slurm and systemd lay them out, in both versions of control groups."""

import pytest

from pnka import cgroups
from pnka.cgroups import UNLIMITED

GB = 1 << 30
MACHINES = {
    "docker 2": ("0::/", {"memory.max": 4 * GB, "cpu.max": "150000 100000"}, 4 * GB, 2),
    "docker 1, which names a group that it does not show": (
        "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        {
            "memory/memory.limit_in_bytes": 4 * GB,
            "cpu,cpuacct/cpu.cfs_quota_us": 300000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
        4 * GB,
        3,
    ),
    "slurm 2": (
        "0::/system.slice/job_7/step_0/task_0",
        {
            "system.slice/memory.max": 64 * GB,
            "system.slice/job_7/memory.max": 8 * GB,
            "system.slice/job_7/step_0/task_0/memory.max": "max",
            "system.slice/job_7/cpu.max": "max 100000",
            "system.slice/job_8/memory.max": GB,
        },
        8 * GB,
        UNLIMITED,
    ),
    "slurm 1": (
        "5:cpuset:/other\n4:memory:/slurm/job_7/step_0\n3:cpu:/\n0::/",
        {
            "memory/slurm/job_7/memory.limit_in_bytes": 8 * GB,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": 9223372036854771712,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
        },
        8 * GB,
        UNLIMITED,
    ),
    "a login node": ("0::/user.slice/session:1", {"user.slice/cpu.max": "50000 100000"}, UNLIMITED, 1),
    "not Linux": (None, {}, UNLIMITED, UNLIMITED),
}


@pytest.mark.parametrize(("memberships", "files", "memory", "cores"), MACHINES.values(), ids=MACHINES)
def test_the_tightest_limit_above_this_process_counts(memberships, files, memory, cores, tmp_path, monkeypatch):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    if memberships:
        (tmp_path / "memberships").write_text(f"{memberships}\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    assert (cgroups.memory_limit(), cgroups.core_limit()) == (memory, cores)
