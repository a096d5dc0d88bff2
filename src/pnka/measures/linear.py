"""The linear kernel's row products, by whichever of two exact routes is cheaper. See docs/mathematics.md."""

from collections.abc import Callable

import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.products import for_column_products, matmul
from pnka.measures.rows import Placement, RowLengths, RowProducts, row_dots
from pnka.measures.symmetric import Gram, QuadraticForm, bilinear

# How far rounding errors may be amplified before float32 (6e-8) no longer promises 1e-5.
MAX_AMPLIFICATION = 8.0


def linear_products(y: Placement, z: Placement) -> RowProducts:
    """Work in float32 where the inputs are float32 and that is accurate; otherwise in float64."""
    route = _cheaper_route(y, z)
    if all(centered.matrix.dtype == torch.float32 for centered in (*y, *z)):
        products = route(y, z, torch.float32)
        if not products.fragile.any():
            return products
    return route(y, z, torch.float64)


def linear_alignment(y: Placement, z: Placement) -> Tensor:
    """CKA. From Gram matrices it is a ratio of sums of squares, so it needs no second pass and nothing can cancel."""
    if _cheaper_route(y, z) is through_kernel_rows:
        return linear_products(y, z).alignment()
    dtype = torch.promote_types(y.points.matrix.dtype, z.points.matrix.dtype)
    gram_y, gram_z, cross = _gram_matrices(y.points, z.points, dtype)
    return (cross.square().sum() / gram_y.norm() / gram_z.norm()).clamp(max=1)


def _cheaper_route(y: Placement, z: Placement) -> Callable[[Placement, Placement, torch.dtype], RowProducts]:
    count, references = len(y.points.matrix), len(y.reference.matrix)
    first, second = y.points.matrix.width, z.points.matrix.width
    gram_cost = (count + references) * (first + second) ** 2 / 2
    if gram_cost > count * references * (first + second):
        return through_kernel_rows
    _require_room(y.points, z.points)
    return through_gram_matrices


def _require_room(*sides: Centered) -> None:
    widths = [side.matrix.width for side in sides]
    work = f"PNKA on {' and '.join(map(str, widths))} features"
    require_memory(16 * sum(widths) ** 2, sides[0].matrix.device, work, "Pool or project the features first.")


def _gram_blocks(*sides: Centered) -> list[slice]:
    matrix, width = sides[0].matrix, sum(side.matrix.width for side in sides)
    # The cap keeps float32 sums short; the blocks are then added up in float64.
    return list(spans(len(matrix), min(block_length(16 * width, matrix.device, at_least=512), 8192)))


def through_gram_matrices(y: Placement, z: Placement, dtype: torch.dtype) -> RowProducts:
    """K_i . L_i = y_i' (Y'Z) z_i: time N d^2, memory d^2."""
    gram_y, gram_z, cross = _gram_matrices(y.reference, z.reference, dtype)
    side_y, side_z = _GramSide(y, gram_y, dtype), _GramSide(z, gram_z, dtype)
    cross = cross.to(dtype)
    products = RowProducts.empty(len(y.points.matrix), cross.device)
    for rows in _gram_blocks(y.points, z.points):
        block_y, block_z = y.points.read(dtype, rows), z.points.read(dtype, rows)
        products.fill(rows, bilinear(block_y, cross, block_z), side_y.lengths(block_y), side_z.lengths(block_z))
    return products


def _gram_matrices(y: Centered, z: Centered, dtype: torch.dtype) -> tuple[Gram, Gram, Tensor]:
    """Y'Y, Z'Z and Y'Z."""
    device, widths = y.matrix.device, (y.matrix.width, z.matrix.width)
    gram_y, gram_z = (Gram(width, device) for width in widths)
    cross = torch.zeros(widths, dtype=torch.float64, device=device)
    for rows in _gram_blocks(y, z):
        block_y, block_z = for_column_products(y.read(dtype, rows)), for_column_products(z.read(dtype, rows))
        gram_y.add(block_y)
        gram_z.add(block_z)
        cross += matmul(block_y.T, block_z)
    return gram_y, gram_z, cross


def gram_lengths(side: Placement) -> RowLengths:
    """One model's half of `through_gram_matrices`, to share between several pairs."""
    _require_room(side.points)
    matrix = side.points.matrix

    def lengths_in(dtype: torch.dtype) -> RowLengths:
        gram, lengths = Gram(matrix.width, matrix.device), RowLengths.empty(len(matrix), matrix.device)
        for rows in _gram_blocks(side.reference):
            gram.add(for_column_products(side.reference.read(dtype, rows)))
        form = _GramSide(side, gram, dtype)
        for rows in _gram_blocks(side.points):
            lengths.fill(rows, form.lengths(side.points.read(dtype, rows)))
        return lengths

    lengths = lengths_in(matrix.dtype)
    return lengths_in(torch.float64) if matrix.dtype == torch.float32 and lengths.fragile.any() else lengths


def gram_products(side_y: Placement, side_z: Placement, first: RowLengths, second: RowLengths) -> RowProducts:
    """What is left to do for a pair, given each one's `gram_lengths`."""
    y, z = side_y.points, side_z.points
    device, widths = y.matrix.device, (y.matrix.width, z.matrix.width)
    products = RowProducts(torch.empty_like(first.squares), first, second)
    dtype = torch.float64 if products.fragile.any() else torch.promote_types(y.matrix.dtype, z.matrix.dtype)
    cross = torch.zeros(widths, dtype=torch.float64, device=device)
    for rows in _gram_blocks(side_y.reference, side_z.reference):
        cross += matmul(side_y.reference.read(dtype, rows).T, side_z.reference.read(dtype, rows))
    cross = cross.to(dtype)
    for rows in _gram_blocks(y, z):
        products.cross[rows] = bilinear(y.read(dtype, rows), cross, z.read(dtype, rows))
    return products


class _GramSide:
    def __init__(self, side: Placement, gram: Gram, dtype: torch.dtype) -> None:
        self._points, self._form = side.points, QuadraticForm(gram, dtype)
        diagonal = gram.diagonal()
        self._weights = torch.stack([diagonal, torch.ones_like(diagonal)]).to(dtype)
        self._mean_square = diagonal.sum() / len(side.reference.matrix)

    def lengths(self, block: Tensor) -> RowLengths:
        squares = self._form(block)
        # y' G y is a sum of terms of about this size, so a much smaller result means that they canceled.
        uncanceled, own = (self._weights @ block.detach().square().T).double()
        vanishes = squares <= 64 * torch.finfo(torch.float64).eps * uncanceled
        at_centroid = self._points.is_centroid(own, self._mean_square)
        return _judged(squares, own, uncanceled / squares, at_centroid, vanishes)


def through_kernel_rows(y: Placement, z: Placement, dtype: torch.dtype) -> RowProducts:
    """Blocks of kernel rows, summed over blocks of columns: time N^2 d."""
    device, count = y.points.matrix.device, len(y.points.matrix)
    products = RowProducts.empty(count, device)
    for rows in spans(count, block_length(8 * len(y.reference.matrix), device, at_least=512)):
        (kernel_y, lengths_y), (kernel_z, lengths_z) = _kernel_rows(y, rows, dtype), _kernel_rows(z, rows, dtype)
        products.fill(rows, row_dots(kernel_y, kernel_z), lengths_y, lengths_z)
    return products


def accurate_kernel_rows(side: Placement, rows: slice) -> tuple[Tensor, RowLengths]:
    """Some rows of one model's kernel, multiplied out again in float64 if float32 was not accurate."""
    kernel, lengths = _kernel_rows(side, rows, side.points.matrix.dtype)
    if side.points.matrix.dtype == torch.float32 and lengths.fragile.any():
        return _kernel_rows(side, rows, torch.float64)
    return kernel, lengths


def _kernel_rows(side: Placement, rows: slice, dtype: torch.dtype) -> tuple[Tensor, RowLengths]:
    points, reference = side
    count, references, device = rows.stop - rows.start, len(reference.matrix), points.matrix.device
    column_spans = spans(points.matrix.width, min(block_length(16 * references, device, at_least=128), 8192))
    if points is reference and count == references:
        gram = Gram(count, device)
        for columns in column_spans:
            gram.add(points.read(dtype, columns=columns).T)
        kernel = gram.total()
        own = others = kernel.detach().diagonal()
    else:
        kernel = torch.zeros(count, references, dtype=torch.float64, device=device)
        own, others = kernel.new_zeros(count), kernel.new_zeros(references)
        for columns in column_spans:
            block, against = points.read(dtype, rows, columns), reference.read(dtype, columns=columns)
            kernel += matmul(block, against.T)
            own += block.detach().norm(dim=1).square()
            others += against.detach().norm(dim=1).square()
    squares = row_dots(kernel, kernel)
    amplification = (own * others.max() / squares).sqrt()
    vanishes = amplification * torch.finfo(torch.float64).eps >= 1 / 64
    return kernel, _judged(squares, own, amplification, points.is_centroid(own, others.mean()), vanishes)


def _judged(squares: Tensor, own: Tensor, amplification: Tensor, at_centroid: Tensor, vanishes: Tensor) -> RowLengths:
    # Written so that a NaN or an infinity, which is how an overflow shows, counts as fragile.
    sound = (amplification > 0) & (amplification <= MAX_AMPLIFICATION)
    return RowLengths(squares, own, at_centroid | vanishes, at_centroid | ~sound)
