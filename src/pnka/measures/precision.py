"""Keeps a caller's speed settings from costing digits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch off autocast, TF32 and bfloat16 products, and leave torch's flags as they were found."""
    backends: Any = torch.backends
    # A flag that inherits reads as its parent does, and writing that value back would cut it off from the parent.
    # So parents go first, and a flag is only written if it did not follow them.
    parents_first = [backends, backends.cudnn, backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul]
    with ExitStack() as restore:
        for flags in parents_first:
            if flags.fp32_precision != "ieee":
                restore.callback(setattr, flags, "fp32_precision", flags.fp32_precision)
                flags.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
