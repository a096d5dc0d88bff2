"""Each of some representations against each of some others, doing every one's own work only once."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from pnka.measures import linear
from pnka.measures.memory import block_length, spans
from pnka.measures.precision import full_precision
from pnka.measures.rbf import CenteredKernel, rbf_kernels, require_affordable
from pnka.measures.rows import Placement, RowLengths, RowProducts
from pnka.measures.side import Side

KernelRows = Callable[[slice], tuple[Tensor, RowLengths]]
Table = list[list[RowProducts]]  # a row for each of the first representations
# Storing an entry of a kernel and reading it back takes about as long as this many multiplications.
_ENTRY_COST = 150


@torch.no_grad()
def product_table(ys: Sequence[Side], zs: Sequence[Side], kernel: str, bandwidth: float) -> Table:
    """All the sides hold the same points in the same order, and have the same reference."""
    points, reference = ys[0].matrix, ys[0].reference
    if kernel == "rbf":
        require_affordable(len(points), len(points if reference is None else reference))
    with full_precision(points.device):
        placements = [side.placement for side in (*ys, *zs)]
        if kernel == "rbf":
            kernels = rbf_kernels([placement.reference for placement in placements], bandwidth)
            sources = [partial(_rbf_rows, *pair) for pair in zip(placements, kernels, strict=True)]
            return _through_kernel_rows(sources[: len(ys)], sources[len(ys) :], placements[0])
        table = _linear(placements[: len(ys)], placements[len(ys) :])
    for side, lengths in zip((*ys, *zs), [row[0].first for row in table] + [c.second for c in table[0]], strict=True):
        side.lengths = lengths
    return table


def _linear(ys: list[Placement], zs: list[Placement]) -> Table:
    if len(ys) == len(zs) == 1:  # nothing to share, and one pair's passes can be fused
        return [[linear.linear_products(ys[0], zs[0])]]
    count = len(ys[0].reference.matrix)
    widths_y, widths_z = ([side.points.matrix.width for side in sides] for sides in (ys, zs))
    widths = widths_y + widths_z
    gram_cost = sum(width**2 for width in widths) + 2 * sum(widths_y) * sum(widths_z)
    if gram_cost <= count * (sum(widths) + _ENTRY_COST * len(widths)):
        lengths_y, lengths_z = ([linear.gram_lengths(side) for side in sides] for sides in (ys, zs))
        return [
            [linear.gram_products(y, z, first, second) for z, second in zip(zs, lengths_z, strict=True)]
            for y, first in zip(ys, lengths_y, strict=True)
        ]
    first_rows, second_rows = ([partial(linear.accurate_kernel_rows, side) for side in sides] for sides in (ys, zs))
    return _through_kernel_rows(first_rows, second_rows, ys[0])


def _rbf_rows(side: Placement, kernel: CenteredKernel, rows: slice) -> tuple[Tensor, RowLengths]:
    return kernel.rows(side.points.read(torch.float64, rows))


def _through_kernel_rows(ys: Sequence[KernelRows], zs: Sequence[KernelRows], like: Placement) -> Table:
    """A block of rows of every kernel at a time. One batched product then serves all the pairs."""
    count, references = len(like.points.matrix), len(like.reference.matrix)
    device, sources = like.points.matrix.device, [*ys, *zs]
    length = min(count, block_length(8 * references * len(sources), device, at_least=128))
    lengths = [RowLengths.empty(count, device) for _ in sources]
    kernels = torch.empty(length, len(sources), references, dtype=torch.float64, device=device)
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
