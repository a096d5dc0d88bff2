"""Keeps a caller's speed settings from costing digits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch off autocast, TF32 and bfloat16 products, and leave torch's flags as they were found."""
    backends: Any = torch.backends
    flags = [backends.mkldnn.matmul, backends.mkldnn.conv]
    with ExitStack() as restore:
        if device.type == "cuda" or torch.cuda.is_initialized():
            flags += [backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul]
            # A model may read the older flags, which raise if they disagree with the newer ones.
            with suppress(RuntimeError):
                if backends.cudnn.allow_tf32:
                    backends.cudnn.allow_tf32 = False
                    restore.callback(setattr, backends.cudnn, "allow_tf32", True)
            with suppress(RuntimeError):
                if (products := torch.get_float32_matmul_precision()) != "highest":
                    torch.set_float32_matmul_precision("highest")
                    restore.callback(torch.set_float32_matmul_precision, products)
        for flag in flags:
            if (before := flag.fp32_precision) not in ("ieee", "none"):
                # A flag that inherits reads as its parent does, and must go back to inheriting.
                flag.fp32_precision = "none"
                restore.callback(setattr, flag, "fp32_precision", "none" if flag.fp32_precision == before else before)
                flag.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
