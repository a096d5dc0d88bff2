"""A caller's array, read in blocks: never modified, and never copied whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from pnka.errors import InputError, require
from pnka.measures.memory import CPU, block_length, spans

Rows = slice | np.ndarray
ALL = slice(None)
MIN_ROWS = 3  # two centered points are mirror images, and always score 1


@dataclass(frozen=True, eq=False)
class Matrix:
    """One row for each point. Further dimensions are flattened as blocks are read."""

    name: str
    source: Any  # a tensor, an array, or something that gives blocks as they do
    device: torch.device
    order: np.ndarray | None = None  # the source's rows to use, when they are not simply all of them
    standardize: bool = False  # whether measures give each column unit variance; `read` is not affected

    @classmethod
    def of(cls, values: Any, name: str) -> "Matrix":
        if isinstance(values, Matrix):
            return values
        if isinstance(values, Tensor):
            require(values.layout == torch.strided, f"{name} is sparse. Pass {name}.to_dense().")
            require(not values.is_complex(), f"{name} is complex. Pass torch.view_as_real({name}).")
            values = values.cpu() if values.device.type == "mps" else values  # which has no float64
            matrix = cls(name, values.dequantize() if values.is_quantized else values, values.device)
        else:
            matrix = cls(name, _numeric_array(values, name), CPU)
        require(matrix.source.ndim > 0, f"{name} is a single number, but must have one row for each point")
        require(matrix.width > 0, f"{name} has no features: its shape is {tuple(matrix.source.shape)}")
        return matrix

    def __len__(self) -> int:
        return len(self.source if self.order is None else self.order)

    @property
    def width(self) -> int:
        return math.prod(self.source.shape[1:])

    @property
    def dtype(self) -> torch.dtype:
        """The narrower of float32 and float64 that holds the values exactly."""
        kind = self.source.dtype
        is_float = kind.is_floating_point if isinstance(kind, torch.dtype) else kind.kind == "f"
        return torch.float32 if kind.itemsize <= (4 if is_float else 2) else torch.float64

    @property
    def epsilon(self) -> float:
        """The relative spacing of the values as they are stored. Whole numbers count as exact."""
        kind = self.source.dtype
        if isinstance(kind, torch.dtype):
            return torch.finfo(kind).eps if kind.is_floating_point else 0.0
        return float(np.finfo(kind).eps) if kind.kind == "f" else 0.0

    def select(self, rows: np.ndarray) -> "Matrix":
        return replace(self, order=rows if self.order is None else self.order[rows])

    def standardized(self, wanted: bool = True) -> "Matrix":
        return replace(self, standardize=True) if wanted else self

    def read(self, rows: Rows = ALL, columns: slice = ALL) -> Tensor:
        """A block in `dtype` on `device`. It may share the caller's memory, so it must not be written to."""
        picked: Any = rows if self.order is None else self.order[rows]
        block: Any = self.source[picked, columns] if self.source.ndim == 2 else self.source[picked]
        if self.source.ndim != 2:
            block = block.reshape(len(block), self.width)[:, columns]
        if isinstance(block, np.ndarray):
            # torch takes neither read-only memory, negative strides nor foreign byte orders.
            native = np.float32 if self.dtype == torch.float32 else np.float64
            has_plain_strides = all(stride >= 0 and stride % block.itemsize == 0 for stride in block.strides)
            shareable = block.flags.writeable and block.flags.aligned and has_plain_strides
            block = torch.from_numpy(np.array(block, dtype=native, copy=None if shareable else True))
        return block.to(self.device, self.dtype)

    def row_spans(self) -> Iterator[slice]:
        """Blocks that are small enough to be turned into float64."""
        return spans(len(self), block_length(32 * self.width, self.device))

    def refuse_non_finite(self) -> NoReturn:
        for rows in self.row_spans():
            block = self.read(rows)
            for row, column in (~block.isfinite()).nonzero()[:1].tolist():
                position = rows.start + row if self.order is None else self.order[rows.start + row]
                raise InputError(
                    f"{self.name} has {block[row, column].item()} in row {position}, column {column} (counted from 0). "
                    "Drop that row from both inputs, or fix what produced it."
                )
        raise InputError(f"{self.name} has values too large to add up in float64. Rescale it.")

    def give_back(self, result: Tensor) -> Any:
        """`result` as the kind of array that the caller passed."""
        return result if isinstance(self.source, Tensor) else result.detach().cpu().numpy()


def _numeric_array(values: Any, name: str) -> np.ndarray:
    require(not hasattr(values, "toarray"), f"{name} is sparse. Pass {name}.toarray().")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None
    require(array.dtype.kind in "biuf", f"{name} must hold real numbers, not {array.dtype}")
    return array


def on_one_device(*matrices: Matrix) -> list[Matrix]:
    """Arrays follow the tensors to their device; tensors are never moved."""
    devices = {matrix.name: matrix.device for matrix in matrices if isinstance(matrix.source, Tensor)}
    places = ", ".join(f"{name} on {device}" for name, device in devices.items())
    require(len(set(devices.values())) <= 1, f"The inputs are on different devices ({places}). Move them to one.")
    return [replace(matrix, device=next(iter(devices.values()), matrix.device)) for matrix in matrices]


def require_paired(first: Matrix, second: Matrix, min_rows: int = MIN_ROWS) -> None:
    require(
        len(first) == len(second),
        f"{first.name} has {len(first)} rows and {second.name} has {len(second)}. "
        "Both need one row for each point, in the same order.",
    )
    require(len(first) >= min_rows, f"{first.name} has {len(first)} rows, and at least {min_rows} are needed")


def paired(Y: Any, Z: Any) -> tuple[Matrix, Matrix]:
    y, z = on_one_device(Matrix.of(Y, "Y"), Matrix.of(Z, "Z"))
    require_paired(y, z)
    return y, z


def give_back(result: Tensor, y: Matrix, z: Matrix) -> Any:
    """float64 if either input needs it, and a tensor if either input was one."""
    result = result.to(torch.promote_types(y.dtype, z.dtype))
    return (y if isinstance(y.source, Tensor) else z).give_back(result)
