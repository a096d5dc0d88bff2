"""What a result was made with."""

import functools
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import torch

from pnka.version import __version__

_PACKAGES = ("torch", "torchvision", "robustness", "numpy", "scipy", "scikit-learn", "numba", "pandas", "matplotlib")


@functools.cache
def versions() -> dict[str, str]:
    return {"pnka": __version__, "python": platform.python_version()} | {p: metadata.version(p) for p in _PACKAGES}


def commit() -> str | None:
    """The checkout's commit; None for an installed package, whatever repository it happens to lie in."""
    root = Path(__file__).resolve().parents[3]
    if not ((root / ".git").exists() and (root / "src" / "pnka").is_dir()):
        return None
    try:
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


@functools.cache
def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{named[1] if named else platform.machine()} CPU, {torch.backends.cpu.get_cpu_capability()}"
