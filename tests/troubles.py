"""Steps that fail as they would on a GPU. Worker processes import them, so they have a module of their own."""

import os
import time
from pathlib import Path

import torch

from pnka.engine.stage import step

poisoned = False


def first_time(path):
    if path.exists():
        return False
    path.touch()
    return True


@step(version=1, heavy=True)
def troubled(job, number, trouble, notes):
    """Saves where and when it ran. Its trouble strikes once."""
    global poisoned
    strikes = trouble and first_time(Path(notes, f"struck-{number}"))
    poisoned = poisoned or (strikes and trouble == "poison")
    if poisoned:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    if strikes and trouble == "death":
        os._exit(1)
    if strikes:
        raise torch.OutOfMemoryError("CUDA out of memory")
    started = time.time()
    time.sleep(0.1)
    job.save_json("ran", {"process": os.getpid(), "from": started, "to": time.time()})
