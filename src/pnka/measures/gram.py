"""The linear kernel's row products without its rows: K_i . L_i = y_i' (Y'Z) z_i, in time N d^2 and memory d^2."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.centering import Centered
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.products import for_column_products, matmul
from pnka.measures.rows import Form, Lengths, PlacedPoints, Products, RowLengths, RowProducts
from pnka.measures.symmetric import Gram, QuadraticForm, bilinear


def through_gram_matrices(
    y: PlacedPoints, z: PlacedPoints, forms: Sequence[Form], known: tuple[Lengths, Lengths], dtype: torch.dtype
) -> Products:
    """One pass over the reference to add up the matrices, and one over the points."""
    sides = [_GramSide(side, lengths, dtype) for side, lengths in zip((y, z), known, strict=True)]
    diagonals = _Diagonals(y, z) if "unbiased" in forms else None
    cross = _add_up(y.reference, z.reference, [side.gram for side in sides], diagonals, dtype).to(dtype)
    dots = torch.empty(len(y.points.matrix), dtype=torch.float64, device=cross.device)
    for rows in _blocks(y.points, z.points):
        blocks = [side.points.read(dtype, rows) for side in (y, z)]
        dots[rows] = bilinear(blocks[0], cross, blocks[1])
        for side, block in zip(sides, blocks, strict=True):
            side.measure(rows, block)
        if diagonals:
            diagonals.measure(rows, blocks)
    products: Products = {"pnka": RowProducts(dots, *(side.lengths() for side in sides))}
    if diagonals:
        products["unbiased"] = diagonals.left_out_of(products["pnka"], sides)
    return {form: products[form] for form in forms}


def gram_alignment(y: Centered, z: Centered) -> Tensor:
    """CKA is a ratio of sums of squares, so it needs no second pass and nothing can cancel."""
    require_room(y, z)
    grams = [Gram(side.matrix.width, side.matrix.device) for side in (y, z)]
    cross = _add_up(y, z, grams, None, torch.promote_types(y.matrix.dtype, z.matrix.dtype))
    return (cross.square().sum() / grams[0].norm() / grams[1].norm()).clamp(max=1)


def require_room(*sides: Centered) -> None:
    widths = [side.matrix.width for side in sides]
    work = f"PNKA on {' and '.join(map(str, widths))} features"
    require_memory(16 * sum(widths) ** 2, sides[0].matrix.device, work, "Pool or project the features first.")


def _blocks(*sides: Centered) -> list[slice]:
    matrix, width = sides[0].matrix, sum(side.matrix.width for side in sides)
    # The cap keeps float32 sums short; the blocks are then added up in float64.
    length = min(block_length(16 * width, matrix.device, at_least=512), 8192)
    # An odd multiple of 16: at a power of two, the rows of a transposed block compete for the same cache lines.
    return list(spans(len(matrix), length // 32 * 32 - 16))


def _add_up(
    y: Centered, z: Centered, grams: Sequence[Gram | None], diagonals: "_Diagonals | None", dtype: torch.dtype
) -> Tensor:
    """Return Y'Z, and add Y'Y and Z'Z to those of `grams` that are wanted."""
    cross = torch.zeros(y.matrix.width, z.matrix.width, dtype=torch.float64, device=y.matrix.device)
    for rows in _blocks(y, z):
        blocks = [side.read(dtype, rows) for side in (y, z)]
        if diagonals:
            diagonals.add(rows, blocks)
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
        # y' G y is a sum of terms of about `size`, so a much smaller result means that they canceled.
        self._squares, self.size, self._own = (
            torch.empty(0 if known else len(matrix), dtype=torch.float64, device=matrix.device) for _ in range(3)
        )

    def measure(self, rows: slice, block: Tensor) -> None:
        if self.gram:
            self._form = self._form or QuadraticForm(self.gram, self._dtype)
            squared = block.square()
            self._squares[rows], self._own[rows] = self._form(block), squared.sum(dim=1)
            self.size[rows] = squared.detach() @ self.gram.diagonal().to(self._dtype)

    def lengths(self) -> RowLengths:
        if not self.gram:
            return self.known["pnka"]
        squares, mean_square = self._squares.detach(), self.gram.diagonal().sum() / len(self.placement.reference.matrix)
        vanishes = squares <= 64 * torch.finfo(torch.float64).eps * self.size
        undefined = vanishes | self.placement.points.is_centroid(self._own, mean_square)
        return RowLengths.judged(self._squares, self._own, self.size / squares, undefined)


class _Diagonals:
    """What the unbiased form needs besides: both kernels' offsets, and every row's products with them."""

    def __init__(self, *sides: PlacedPoints) -> None:
        count, references = len(sides[0].points.matrix), len(sides[0].reference.matrix)
        self._own = torch.empty(2, references, dtype=torch.float64, device=sides[0].points.matrix.device)
        self._images = [self._own.new_zeros(2, side.points.matrix.width) for side in sides]
        self._pulls = self._own.new_empty(2, 2, count)  # by the kernel, and by whose offsets

    def add(self, rows: slice, blocks: list[Tensor]) -> None:
        own = torch.stack([block.norm(dim=1).square() for block in blocks])
        self._own[:, rows] = own
        for image, block in zip(self._images, blocks, strict=True):
            # The columns are centered, so the mean that `offsets` subtracts would add nothing.
            image += (own / (self._own.shape[1] - 2)) @ block

    def measure(self, rows: slice, blocks: list[Tensor]) -> None:
        for index, (image, block) in enumerate(zip(self._images, blocks, strict=True)):
            self._pulls[index, :, rows] = image.to(block.dtype) @ block.T

    def left_out_of(self, plain: RowProducts, sides: list[_GramSide]) -> RowProducts:
        shifts = [unbiased.offsets(own) for own in self._own]
        lengths = [
            side.known.get("unbiased")
            or unbiased.lengths_from(own, side.size, self._pulls[index, index], shifts[index], side.placement.columns)
            for index, (side, own) in enumerate(zip(sides, plain[1:], strict=True))
        ]
        return unbiased.products_from(plain.cross, self._pulls[0, 1] + self._pulls[1, 0], shifts, lengths)
