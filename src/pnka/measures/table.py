"""Each of some models against each of some others, doing every one's own work only once."""

from collections.abc import Sequence

import torch

from pnka.measures.kernel_rows import table_of
from pnka.measures.linear import linear_products
from pnka.measures.memory import block_length
from pnka.measures.precision import full_precision
from pnka.measures.rows import FORMS, Products
from pnka.measures.side import Side

# Storing an entry of a kernel and reading it back takes about as long as this many multiplications.
_ENTRY_COST = 150


@torch.no_grad()
def product_table(ys: Sequence[Side], zs: Sequence[Side]) -> list[list[Products]]:
    """A row for each of `ys`. All the sides hold the same points, and have the same options."""
    like, sides = ys[0].placement, dict.fromkeys([*ys, *zs])
    with full_precision(ys[0].matrix.device):
        if not through_kernel_rows(ys, zs):
            return [[_linear(y, z) for z in zs] for y in ys]
        length = block_length(16 * len(like.reference.matrix) * len(sides), ys[0].matrix.device, at_least=128)
        table = table_of([y.kernel_rows for y in ys], [z.kernel_rows for z in zs], FORMS, like, length)
    return [[_noted(y, z, cell) for z, cell in zip(zs, row, strict=True)] for y, row in zip(ys, table, strict=True)]


def through_kernel_rows(ys: Sequence[Side], zs: Sequence[Side]) -> bool:
    """Whether to take all pairs from blocks of every kernel at once, and not one pair after another."""
    widths = [side.matrix.width for side in dict.fromkeys([*ys, *zs])]
    by_pairs = sum(width**2 for width in widths) + 2 * sum(y.matrix.width * z.matrix.width for y in ys for z in zs)
    at_once = len(ys[0].placement.reference.matrix) * (sum(widths) + _ENTRY_COST * len(widths))
    return ys[0].kernel == "rbf" or (len(widths) > 2 and at_once < by_pairs)


def _linear(y: Side, z: Side) -> Products:
    products = linear_products(y.placement, z.placement, FORMS, (y.lengths, z.lengths))
    return _noted(y, z, products)


def _noted(y: Side, z: Side, products: Products) -> Products:
    y.lengths = {form: found.first for form, found in products.items()}
    z.lengths = {form: found.second for form, found in products.items()}
    return products
