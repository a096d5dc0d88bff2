"""Each of some representations against each of some others, doing every one's own work only once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from pnka.measures import linear
from pnka.measures.alignment import require_kernel
from pnka.measures.centering import Centered
from pnka.measures.dominance import Dominance, dominance
from pnka.measures.matrix import Matrix, on_one_device, require_paired
from pnka.measures.memory import block_length, spans
from pnka.measures.precision import full_precision
from pnka.measures.rbf import CenteredKernel, rbf_kernels, require_affordable
from pnka.measures.rows import Placement, RowLengths, RowProducts

KernelRows = Callable[[slice], tuple[Tensor, RowLengths]]
Table = list[list[RowProducts]]  # a row for each of the first representations
# Storing an entry of a kernel and reading it back takes about as long as this many multiplications.
_ENTRY_COST = 150


class Scored(NamedTuple):
    products: Table
    first: list[Dominance]
    second: list[Dominance]


@torch.no_grad()
def score_pairs(ys: Sequence[Matrix], zs: Sequence[Matrix], kernel: str = "linear", bandwidth: float = 1.0) -> Scored:
    """All the matrices hold the same points in the same order. A matrix may be on both sides."""
    require_kernel(kernel, bandwidth)
    matrices = on_one_device(*ys, *zs)
    for matrix in matrices:
        require_paired(matrices[0], matrix)
    if kernel == "rbf":
        require_affordable(len(ys[0]), len(ys[0]))
    with full_precision(matrices[0].device):
        sides = [Centered.of(matrix).checked() for matrix in matrices]
        if kernel == "linear":
            products = _linear(sides[: len(ys)], sides[len(ys) :])
            lengths = [row[0].first for row in products] + [cell.second for cell in products[0]]
        else:
            sources = [partial(_rbf_rows, *pair) for pair in zip(sides, rbf_kernels(sides, bandwidth), strict=True)]
            products = _through_kernel_rows(sources[: len(ys)], sources[len(ys) :], matrices[0])
            lengths = [_linear([side], [side])[0][0].first for side in sides]
        shares = [dominance(*pair) for pair in zip(sides, lengths, strict=True)]
    return Scored(products, shares[: len(ys)], shares[len(ys) :])


def _linear(ys: list[Centered], zs: list[Centered]) -> Table:
    if len(ys) == len(zs) == 1:  # nothing to share, and one pair's passes can be fused
        return [[linear.linear_products(Placement(ys[0], ys[0]), Placement(zs[0], zs[0]))]]
    count, widths_y, widths_z = len(ys[0].matrix), [y.matrix.width for y in ys], [z.matrix.width for z in zs]
    widths = widths_y + widths_z
    gram_cost = sum(width**2 for width in widths) + 2 * sum(widths_y) * sum(widths_z)
    if gram_cost <= count * (sum(widths) + _ENTRY_COST * len(widths)):
        lengths_y, lengths_z = ([linear.gram_lengths(side) for side in sides] for sides in (ys, zs))
        return [
            [linear.gram_products(y, z, first, second) for z, second in zip(zs, lengths_z, strict=True)]
            for y, first in zip(ys, lengths_y, strict=True)
        ]
    first_rows, second_rows = ([partial(linear.accurate_kernel_rows, side) for side in sides] for sides in (ys, zs))
    return _through_kernel_rows(first_rows, second_rows, ys[0].matrix)


def _rbf_rows(side: Centered, kernel: CenteredKernel, rows: slice) -> tuple[Tensor, RowLengths]:
    return kernel.rows(side.read(torch.float64, rows))


def _through_kernel_rows(ys: Sequence[KernelRows], zs: Sequence[KernelRows], points: Matrix) -> Table:
    """A block of rows of every kernel at a time. One batched product then serves all the pairs."""
    count, device, sources = len(points), points.device, [*ys, *zs]
    length = min(count, block_length(8 * count * len(sources), device, at_least=128))
    lengths = [RowLengths.empty(count, device) for _ in sources]
    kernels = torch.empty(length, len(sources), count, dtype=torch.float64, device=device)
    cross = kernels.new_empty(len(ys), len(zs), count)
    for rows in spans(count, length):
        block = kernels[: rows.stop - rows.start]
        for index, source in enumerate(sources):
            block[:, index], block_lengths = source(rows)
            lengths[index].fill(rows, block_lengths)
        cross[:, :, rows] = (block[:, : len(ys)] @ block[:, len(ys) :].mT).permute(1, 2, 0)
    return [
        [RowProducts(cross[i, j], first, second) for j, second in enumerate(lengths[len(ys) :])]
        for i, first in enumerate(lengths[: len(ys)])
    ]
