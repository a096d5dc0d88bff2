"""Moved to `pnka.gpus`."""

from pnka.gpus import gpu_problem, release_memory, usable_gpus

__all__ = ["gpu_problem", "release_memory", "usable_gpus"]
