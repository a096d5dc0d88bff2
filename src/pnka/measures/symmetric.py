"""Products with a symmetric matrix, at little over half the multiplications. torch has no syrk."""

import torch
from torch import Tensor

from pnka.measures.memory import spans
from pnka.measures.products import matmul

PANEL = 128  # narrower panels save more arithmetic, but BLAS runs them slower


class Gram:
    """The sum of block.T @ block over blocks, added up in float64, as panels of rows from the diagonal on."""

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
