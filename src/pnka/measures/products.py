"""Matrix products, by the back end that suits the processor.

torch's default on x86 is MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which torch also ships, uses it.
The choice follows from the processor alone and never from a timing, so a machine always gives the same bits.
"""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from pnka.errors import require_choice

BACKENDS = ("blas", "onednn")
MIN_SIDE = 32  # oneDNN builds a kernel for each shape, which a thin product does not repay


@cache
def backend() -> str:
    """What float32 products on the CPU use. The environment variable PNKA_MATMUL overrides it."""
    chosen = os.environ.get("PNKA_MATMUL") or ("onednn" if _mkl_holds_back() else "blas")
    require_choice("PNKA_MATMUL", chosen, BACKENDS)
    return chosen if has_onednn() else "blas"


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _mkl_holds_back() -> bool:
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and torch.backends.mkl.is_available() and "AuthenticAMD" in _processor()


def _processor() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as description:
        return description.read(256)
    return platform.processor()


def matmul(left: Tensor, right: Tensor) -> Tensor:
    if not _suit_onednn(left, right):
        return left @ right
    # With gaps between its rows, an operand would send oneDNN to a reference kernel that is hundreds of times slower.
    weights = right.T if right.is_contiguous() else right.T.contiguous()
    return torch.ops.mkldnn._linear_pointwise(left.contiguous(), weights, None, "none", [], "")


def for_column_products(block: Tensor) -> Tensor:
    """The same values, stored so that products of the form block[:, some].T @ block[:, others] copy nothing."""
    return block.T.contiguous().T if _suit_onednn(block) else block


def _suit_onednn(*operands: Tensor) -> bool:
    """oneDNN's product has no float64 and no gradient."""
    plain = all(x.device.type == "cpu" and x.dtype == torch.float32 and not x.requires_grad for x in operands)
    thick = all(min(x.shape) >= MIN_SIDE for x in operands)
    return plain and thick and bool(torch.backends.mkldnn.enabled) and backend() == "onednn"
