"""The linear kernel's row products, by whichever of two exact routes is cheaper. See docs/mathematics.md."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.centering import Centered
from pnka.measures.gram import gram_alignment, require_room, through_gram_matrices
from pnka.measures.kernel_rows import Block, table_of
from pnka.measures.memory import block_length, spans
from pnka.measures.products import matmul
from pnka.measures.rows import Form, Lengths, PlacedPoints, Products, RowLengths, row_dots
from pnka.measures.symmetric import Gram


def linear_products(
    y: PlacedPoints, z: PlacedPoints, forms: Sequence[Form], known: tuple[Lengths, Lengths] = ({}, {})
) -> Products:
    """Work in float32 where the inputs are float32 and that is accurate; otherwise in float64.

    Args:
        known: Each model's lengths, if another pair has found them.
    """
    dtype = torch.promote_types(y.dtype, z.dtype)
    if not _gram_is_cheaper(y, z):
        sources = [[partial(linear_rows, side, forms, dtype)] for side in (y, z)]
        length = block_length(8 * len(y.reference.matrix), y.points.matrix.device, at_least=512)
        return table_of(sources[0], sources[1], forms, y, length)[0][0]
    require_room(y.points, z.points)
    if dtype == torch.float32 and not any(lengths.fragile.any() for side in known for lengths in side.values()):
        products = through_gram_matrices(y, z, forms, known, dtype)
        if not any(found.fragile.any() for found in products.values()):
            return products
    return through_gram_matrices(y, z, forms, known, torch.float64)


def linear_alignment(y: PlacedPoints, z: PlacedPoints, form: Form) -> Tensor:
    """CKA."""
    if form == "pnka" and _gram_is_cheaper(y, z):
        return gram_alignment(y.points, z.points)
    return linear_products(y, z, [form])[form].alignment()


def _gram_is_cheaper(y: PlacedPoints, z: PlacedPoints) -> bool:
    count, references = len(y.points.matrix), len(y.reference.matrix)
    return (count + references) * (y.points.matrix.width + z.points.matrix.width) / 2 <= count * references


def linear_rows(side: PlacedPoints, forms: Sequence[Form], dtype: torch.dtype, rows: slice) -> Block:
    """Some rows of one model's kernel, multiplied out again in float64 if float32 was not accurate."""
    kernel, own, others = _multiplied_out(side.points, side.reference, rows, dtype)
    noise = (own * others.max()).detach().sqrt()
    block: Block = {}
    if "pnka" in forms:
        squares = row_dots(kernel, kernel)
        amplification = noise / squares.detach().sqrt()
        vanishes = amplification * torch.finfo(torch.float64).eps >= 1 / 64
        undefined = vanishes | side.points.is_centroid(own, others.mean())
        block["pnka"] = kernel, RowLengths.judged(squares, own.detach(), amplification, undefined)
    if "unbiased" in forms:
        block["unbiased"] = unbiased.u_centered(kernel, unbiased.offsets(others), side.columns[rows], noise)
    if dtype == torch.float32 and any(lengths.fragile.any() for _, lengths in block.values()):
        return linear_rows(side, forms, torch.float64, rows)
    return block


def _multiplied_out(points: Centered, reference: Centered, rows: slice, dtype: torch.dtype) -> list[Tensor]:
    """The kernel's rows, and the squared lengths of their points and of the reference points."""
    count, references, device = rows.stop - rows.start, len(reference.matrix), points.matrix.device
    column_spans = spans(points.matrix.width, min(block_length(16 * references, device, at_least=128), 8192))
    if points is reference and count == references:
        gram = Gram(count, device)
        for columns in column_spans:
            gram.add(points.read(dtype, columns=columns).T)
        kernel = gram.total()
        return [kernel, kernel.diagonal(), kernel.diagonal()]
    kernel = torch.zeros(count, references, dtype=torch.float64, device=device)
    own, others = kernel.new_zeros(count), kernel.new_zeros(references)
    for columns in column_spans:
        block, against = points.read(dtype, rows, columns), reference.read(dtype, columns=columns)
        kernel += matmul(block, against.T)
        own += block.norm(dim=1).square()
        others += against.norm(dim=1).square()
    return [kernel, own, others]
