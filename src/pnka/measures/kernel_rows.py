"""Row products from blocks of kernel rows, for any kernel and any number of models. The time is quadratic."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pnka.measures.memory import spans
from pnka.measures.rows import Form, PlacedPoints, Products, RowLengths, RowProducts, row_dots

Block = dict[Form, tuple[Tensor, RowLengths]]
KernelRows = Callable[[slice], Block]


def table_of(
    ys: Sequence[KernelRows], zs: Sequence[KernelRows], forms: Sequence[Form], like: PlacedPoints, length: int
) -> list[list[Products]]:
    """A row of products for each of `ys`, from `length` rows of every kernel at a time. One may be on both sides."""
    count, device, sources = len(like.points.matrix), like.points.matrix.device, dict.fromkeys([*ys, *zs])
    lengths = {(source, form): RowLengths.empty(count, device) for source in sources for form in forms}
    cross = {form: torch.empty(len(ys), len(zs), count, dtype=torch.float64, device=device) for form in forms}
    for rows in spans(count, length):
        blocks = {source: source(rows) for source in sources}
        for source, form in lengths:
            lengths[source, form].fill(rows, blocks[source][form][1])
        for form in forms:
            cross[form][:, :, rows] = _dots(*([blocks[source][form][0] for source in side] for side in (ys, zs)))

    def products(i: int, j: int) -> Products:
        return {form: RowProducts(cross[form][i, j], lengths[ys[i], form], lengths[zs[j], form]) for form in forms}

    return [[products(i, j) for j in range(len(zs))] for i in range(len(ys))]


def _dots(firsts: list[Tensor], seconds: list[Tensor]) -> Tensor:
    """(firsts, seconds, rows). One batched product serves all the pairs."""
    if len(firsts) == len(seconds) == 1:
        return row_dots(firsts[0], seconds[0])
    return (torch.stack(firsts, dim=1) @ torch.stack(seconds, dim=2)).permute(1, 2, 0)
