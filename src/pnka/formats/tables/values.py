"""Stacks feature columns into a matrix, and names the cell that prevents it."""

from pathlib import Path
from typing import NoReturn

import numpy as np

from pnka.errors import InputError, require
from pnka.formats.cells import to_vector
from pnka.formats.columns import Cell, Column


def stacked(features: list[Column], ids: Column | None, path: Path) -> np.ndarray:
    """(N, d), all finite."""
    blocks = [_vectors(column, ids, path) if column.kind is Cell.VECTOR else column.numbers for column in features]
    for column, block in zip(features, blocks, strict=True):
        if not np.isfinite(block).all():
            _refuse_cell(column, int(np.argwhere(~np.isfinite(block))[0, 0]), ids, path)
    values = blocks[0] if len(blocks) == 1 and blocks[0].ndim == 2 else np.column_stack(blocks)
    require(not _ends_in_totals(values), f"{path}: the last row is the sum of the others, not a point. Remove it.")
    return values


def vector_width(column: Column) -> int:
    """The length that most of a column's vectors have; 0 if there is none."""
    lengths = [len(vector) for vector in column.sample_vectors]
    usual = max(set(lengths), key=lengths.count, default=0)
    return usual if 2 * lengths.count(usual) > len(lengths) else 0


def _vectors(column: Column, ids: Column | None, path: Path) -> np.ndarray:
    sample = column.sample_vectors
    width = vector_width(column) or max(map(len, sample), default=0)
    values = np.empty((len(column), width), np.result_type(np.float32, *(vector.dtype for vector in sample)))
    for row, cell in enumerate(column.cells):
        vector = to_vector(cell)
        if vector is None or not len(vector):
            _refuse_cell(column, row, ids, path)
        if len(vector) != width:
            raise InputError(
                f"{_place(column, row, ids, path)}: the vector has {len(vector)} numbers, where others have {width}."
            )
        values[row] = vector
    return values


def _refuse_cell(column: Column, row: int, ids: Column | None, path: Path) -> NoReturn:
    cell, place = column.text[row], _place(column, row, ids, path)
    if column.kind is Cell.VECTOR and "..." in cell:
        raise InputError(
            f"{place}: the vector was printed with '...' for most of its numbers, which are lost. "
            "Save the vectors as lists, or in Parquet."
        )
    wanted = "a list of finite numbers" if column.kind is Cell.VECTOR else "a finite number"
    fault = f"{cell[:40]!r} is not {wanted}" if cell else "the cell is empty or NaN, or the row is cut short"
    raise InputError(f"{place}: {fault}. Fix or remove that row, or leave the column out with --exclude.")


def _place(column: Column, row: int, ids: Column | None, path: Path) -> str:
    return f"{path}, data row {row + 1}{f' ({ids.text[row][:60]!r})' if ids else ''}, {column.title}"


def _ends_in_totals(values: np.ndarray) -> bool:
    """A spreadsheet's total row would be a huge outlier, and change every score."""
    if len(values) <= 3 or np.count_nonzero(values[-1]) <= 1:
        return False
    return np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3, atol=0)
