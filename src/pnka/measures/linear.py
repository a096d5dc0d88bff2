"""The linear kernel's row products, by whichever of two exact routes is cheaper. See docs/mathematics.md.

Few points have their kernel rows multiplied out. Many need no rows, since K_i . L_i = y_i' (Y'Z) z_i: through such
Gram matrices the time is N d^2, and the memory d^2.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.centering import Centered
from pnka.measures.matrix import Rows
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.products import Gram, QuadraticForm, bilinear, for_column_products, matmul
from pnka.measures.rows import (
    Block,
    Form,
    Lengths,
    PlacedPoints,
    Products,
    RowLengths,
    RowProducts,
    products_of_rows,
    row_dots,
)

FLOAT64_NOISE = 64 * torch.finfo(torch.float64).eps  # a sum this small beside its terms is 0
KEPT_WIDTH = 1024  # up to here a Gram matrix is small, and is kept for the spectrum


def linear_products(
    y: PlacedPoints, z: PlacedPoints, forms: Sequence[Form], known: tuple[Lengths, Lengths] = ({}, {})
) -> Products:
    """Work in float32 where the inputs are float32 and that is accurate; otherwise in float64.

    Args:
        known: Each model's lengths, if another pair has found them.
    """
    dtype = torch.promote_types(y.dtype, z.dtype)
    if not gram_is_cheaper(y, z):
        return _through_kernel_rows(y, z, forms, dtype)
    require_room(y.points, z.points)
    is_known_to_be_fragile = any(lengths.fragile.any() for side in known for lengths in side.values())
    if dtype == torch.float32 and not is_known_to_be_fragile:
        products = _through_gram_matrices(y, z, forms, known, dtype)
        if not any(found.fragile.any() for found in products.values()):
            return products
    return _through_gram_matrices(y, z, forms, known, torch.float64)


def whole_kernels(y: PlacedPoints, z: PlacedPoints, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """K . L, |K| and |L|, for points that are their own reference. CKA is the first over the other two."""
    if not gram_is_cheaper(y, z):
        cross, first, second = _through_kernel_rows(y, z, ["pnka"], dtype)["pnka"]
        return cross.sum(), first.squares.sum().sqrt(), second.squares.sum().sqrt()
    # These are sums of squares, so they need no second pass and nothing can cancel.
    require_room(y.points, z.points)
    grams = [Gram(side.points.matrix.width, side.points.matrix.device) for side in (y, z)]
    cross = _add_up(y.points, z.points, grams, None, dtype)
    return cross.square().sum(), grams[0].norm(), grams[1].norm()


def gram_is_cheaper(y: PlacedPoints, z: PlacedPoints) -> bool:
    count, references = len(y.points.matrix), len(y.reference.matrix)
    mean_width = (y.points.matrix.width + z.points.matrix.width) / 2
    return (count + references) * mean_width <= count * references


def require_room(*sides: Centered) -> None:
    widths = [side.matrix.width for side in sides]
    work = f"PNKA on {' and '.join(map(str, widths))} features"
    require_memory(16 * sum(widths) ** 2, sides[0].matrix.device, work, "Pool or project the features first.")


def _through_kernel_rows(y: PlacedPoints, z: PlacedPoints, forms: Sequence[Form], dtype: torch.dtype) -> Products:
    first, second = (partial(linear_rows, side, forms, dtype) for side in (y, z))
    length = block_length(8 * len(y.reference.matrix), y.points.matrix.device, at_least=512)
    [[products]] = products_of_rows([first], [second], forms, y, length)
    return products


def linear_rows(side: PlacedPoints, forms: Sequence[Form], dtype: torch.dtype, rows: Rows) -> Block:
    """Some rows of one model's kernel, multiplied out again in float64 if float32 was not accurate."""
    kernel, own, diagonal = multiplied_out(side.points, side.reference, rows, dtype)
    noise = (own * diagonal.max()).detach().sqrt()  # no entry of the row has larger terms
    block: Block = {}
    if "pnka" in forms:
        squares = row_dots(kernel, kernel)
        amplification = noise / squares.detach().sqrt()
        vanishes = amplification * FLOAT64_NOISE >= 1
        undefined = vanishes | side.points.is_centroid(own, diagonal.mean())
        block["pnka"] = kernel, RowLengths.judged(squares, own.detach(), amplification, undefined)
    if "unbiased" in forms:
        block["unbiased"] = unbiased.u_centered(kernel, unbiased.offsets_from(diagonal), side.columns[rows], noise)
    if dtype == torch.float32 and any(lengths.fragile.any() for _, lengths in block.values()):
        return linear_rows(side, forms, torch.float64, rows)
    return block


def multiplied_out(points: Centered, reference: Centered, rows: Rows, dtype: torch.dtype) -> list[Tensor]:
    """The kernel's rows in float64, and the squared lengths of their points and of the reference points."""
    references, device = len(reference.matrix), points.matrix.device
    count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    column_spans = spans(points.matrix.width, min(block_length(16 * references, device, at_least=128), 8192))
    is_whole_kernel = points is reference and isinstance(rows, slice) and count == references
    if is_whole_kernel:
        gram = Gram(count, device)
        for columns in column_spans:
            gram.add(points.read(dtype, columns=columns).T)
        kernel = gram.total()
        return [kernel, kernel.diagonal(), kernel.diagonal()]
    kernel = torch.zeros(count, references, dtype=torch.float64, device=device)
    own, diagonal = kernel.new_zeros(count), kernel.new_zeros(references)
    for columns in column_spans:
        block, against = points.read(dtype, rows, columns), reference.read(dtype, columns=columns)
        kernel += matmul(block, against.T)
        own += block.norm(dim=1).square()
        diagonal += against.norm(dim=1).square()
    return [kernel, own, diagonal]


def _through_gram_matrices(
    y: PlacedPoints, z: PlacedPoints, forms: Sequence[Form], known: tuple[Lengths, Lengths], dtype: torch.dtype
) -> Products:
    """One pass over the reference to add up the matrices, and one over the points."""
    sides = [_GramSide(side, lengths, dtype) for side, lengths in zip((y, z), known, strict=True)]
    offsets = _OffsetTerms(y, z) if "unbiased" in forms else None
    cross = _add_up(y.reference, z.reference, [side.gram for side in sides], offsets, dtype).to(dtype)
    for side in sides:
        if side.gram and side.placement.points.matrix.width <= KEPT_WIDTH:
            side.placement.reference.grams[dtype] = side.gram

    dots = torch.empty(len(y.points.matrix), dtype=torch.float64, device=cross.device)
    for rows in gram_spans(y.points, z.points):
        blocks = [side.points.read(dtype, rows) for side in (y, z)]
        dots[rows] = bilinear(blocks[0], cross, blocks[1])
        for side, block in zip(sides, blocks, strict=True):
            side.measure(rows, block)
        if offsets:
            offsets.measure(rows, blocks)

    products: Products = {"pnka": RowProducts(dots, sides[0].lengths(), sides[1].lengths())}
    if offsets:
        products["unbiased"] = offsets.applied_to(products["pnka"], sides)
    return {form: products[form] for form in forms}


def gram_spans(*sides: Centered) -> list[slice]:
    """The blocks of rows in which Gram matrices are added up and applied."""
    matrix, width = sides[0].matrix, sum(side.matrix.width for side in sides)
    # The cap keeps float32 sums short; the blocks are then added up in float64.
    length = min(block_length(16 * width, matrix.device, at_least=512), 8192)
    # An odd multiple of 16: at a power of two, the rows of a transposed block compete for the same cache lines.
    return list(spans(len(matrix), length // 32 * 32 - 16))


def _add_up(
    y: Centered, z: Centered, grams: Sequence[Gram | None], offsets: "_OffsetTerms | None", dtype: torch.dtype
) -> Tensor:
    """Return Y'Z, and add Y'Y and Z'Z to those of `grams` that are wanted."""
    cross = torch.zeros(y.matrix.width, z.matrix.width, dtype=torch.float64, device=y.matrix.device)
    for rows in gram_spans(y, z):
        blocks = [side.read(dtype, rows) for side in (y, z)]
        if offsets:
            offsets.add(rows, blocks)
        for index, gram in enumerate(grams):
            if gram:
                blocks[index] = for_column_products(blocks[index])
                gram.add(blocks[index])
        cross += matmul(blocks[0].T, blocks[1])
    return cross


class _GramSide:
    """Finds one model's row lengths, unless they are known."""

    def __init__(self, placement: PlacedPoints, known: Lengths, dtype: torch.dtype) -> None:
        matrix = placement.points.matrix
        self.placement, self.known, self._dtype = placement, known, dtype
        self.gram = None if known else Gram(matrix.width, matrix.device)
        self._form: QuadraticForm | None = None
        count = 0 if known else len(matrix)
        self._squares = torch.empty(count, dtype=torch.float64, device=matrix.device)
        self._own = torch.empty_like(self._squares)
        # y' G y is a sum of terms of about this size, so a much smaller result means that they canceled.
        self.size = torch.empty_like(self._squares)

    def measure(self, rows: slice, block: Tensor) -> None:
        if not self.gram:
            return
        self._form = self._form or QuadraticForm(self.gram, self._dtype)
        self._squares[rows] = self._form(block)
        squared = block.square()
        self._own[rows] = squared.sum(dim=1)
        self.size[rows] = squared.detach() @ self.gram.diagonal().to(self._dtype)

    def lengths(self) -> RowLengths:
        if not self.gram:
            return self.known["pnka"]
        squares = self._squares.detach()
        mean_own = self.gram.diagonal().sum() / len(self.placement.reference.matrix)
        vanishes = squares <= FLOAT64_NOISE * self.size
        undefined = vanishes | self.placement.points.is_centroid(self._own, mean_own)
        return RowLengths.judged(self._squares, self._own, self.size / squares, undefined)


class _OffsetTerms:
    """What the unbiased form needs besides: both kernels' offsets w, and every row's products with them.

    K_i . w is y_i . (Y'w), so the first pass adds up Y'w, and the second multiplies each point with it.
    """

    def __init__(self, y: PlacedPoints, z: PlacedPoints) -> None:
        count, references = len(y.points.matrix), len(y.reference.matrix)
        self._diagonals = torch.empty(2, references, dtype=torch.float64, device=y.points.matrix.device)
        # Both are indexed by the model, and then by whose offsets it is multiplied with.
        self._weighted_sums = [self._diagonals.new_zeros(2, side.points.matrix.width) for side in (y, z)]
        self._with_offsets = self._diagonals.new_empty(2, 2, count)

    def add(self, rows: slice, blocks: list[Tensor]) -> None:
        own = torch.stack([block.norm(dim=1).square() for block in blocks])
        self._diagonals[:, rows] = own
        # The columns are centered, so the mean that `offsets_from` subtracts would add nothing.
        offsets = own / (self._diagonals.shape[1] - 2)
        for total, block in zip(self._weighted_sums, blocks, strict=True):
            total += offsets @ block

    def measure(self, rows: slice, blocks: list[Tensor]) -> None:
        for model, block in enumerate(blocks):
            self._with_offsets[model, :, rows] = self._weighted_sums[model].to(block.dtype) @ block.T

    def applied_to(self, plain: RowProducts, sides: list[_GramSide]) -> RowProducts:
        """Turn equation 1's products into the unbiased ones."""
        offsets = [unbiased.offsets_from(diagonal) for diagonal in self._diagonals]
        lengths = []
        for model, (side, own) in enumerate(zip(sides, (plain.first, plain.second), strict=True)):
            if side.known:
                lengths.append(side.known["unbiased"])
            else:
                with_own, columns = self._with_offsets[model, model], side.placement.columns
                lengths.append(unbiased.lengths_from(own, side.size, with_own, offsets[model], columns))
        with_others = self._with_offsets[0, 1] + self._with_offsets[1, 0]
        return unbiased.products_from(plain.cross, with_others, offsets, lengths)
