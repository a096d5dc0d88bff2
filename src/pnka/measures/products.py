"""Fast matrix products: by the back end that suits the processor, and at half the work for a symmetric matrix.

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
from pnka.measures.memory import spans

BACKENDS = ("blas", "onednn")
MIN_SIDE = 32  # oneDNN builds a kernel for each shape, which a thin product does not repay
PANEL = 128  # narrower panels save more arithmetic, but BLAS runs them slower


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


class Gram:
    """The sum of block.T @ block over blocks, added up in float64, as panels of rows from the diagonal on.

    That leaves out most of the lower triangle, for which torch has no routine of its own.
    """

    def __init__(self, size: int, device: torch.device) -> None:
        # A GPU would lose more on the extra launches than it gains.
        panels = spans(size, max(PANEL, size // 8) if device.type == "cpu" else size)
        self.strips = [
            (panel, torch.zeros(panel.stop - panel.start, size - panel.start, dtype=torch.float64, device=device))
            for panel in panels
        ]

    def add(self, block: Tensor) -> None:
        for panel, strip in self.strips:
            strip += matmul(block[:, panel].T, block[:, panel.start :])

    def diagonal(self) -> Tensor:
        return torch.cat([strip.detach().diagonal() for _, strip in self.strips])

    def norm(self) -> Tensor:
        squares = [2 * strip.square().sum() - strip[:, : len(strip)].square().sum() for _, strip in self.strips]
        return torch.stack(squares).sum().sqrt()

    def total(self) -> Tensor:
        size = self.strips[-1][0].stop
        whole = self.strips[0][1].new_empty(size, size)
        for panel, strip in self.strips:
            whole[panel.start :, panel] = strip.T
            whole[panel, panel.start :] = strip
        return whole


class QuadraticForm:
    """x' G x for each row x. What lies right of a panel's own square counts twice, for its mirror image too."""

    def __init__(self, gram: Gram, dtype: torch.dtype) -> None:
        self._panels = [
            (panel, torch.cat([strip[:, : len(strip)], 2 * strip[:, len(strip) :]], dim=1).to(dtype).T.contiguous())
            for panel, strip in gram.strips
        ]

    def __call__(self, block: Tensor) -> Tensor:
        parts = [bilinear(block[:, panel.start :], weights, block[:, panel]) for panel, weights in self._panels]
        return torch.stack(parts).sum(dim=0)


def bilinear(left: Tensor, weights: Tensor, right: Tensor) -> Tensor:
    """x' W y in float64, for each row x of `left` and the same row y of `right`."""
    return matmul(left, weights).mul_(right).sum(dim=1).double()
