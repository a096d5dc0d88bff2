"""Reads the columns of a Parquet or Arrow file."""

import mmap
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from pyarrow import types

from pnka.errors import InputError, require
from pnka.formats.cells import RAW_BYTES
from pnka.formats.columns import Column, named_column
from pnka.formats.format import register_format
from pnka.formats.limits import USE_NPY, require_expansion, require_shape
from pnka.formats.reading import Reading
from pnka.formats.streams import SEVERAL_FILES, first_bytes

_ARROW_FILE, _ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_SPARK_VECTOR = {"type", "size", "indices", "values"}
_LONGEST_BINARY_ID = 64


def _is_arrow(path: Path) -> bool:
    return first_bytes(path).startswith((b"PAR1", _ARROW_FILE, _ARROW_STREAM))


@register_format("arrow", _is_arrow, position=2)
def read_arrow(path: Path, reading: Reading) -> list[Column]:
    try:
        table = _read_parquet(path) if first_bytes(path).startswith(b"PAR1") else _read_ipc(path)
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated or damaged ({str(error).splitlines()[0][:120]})") from None

    indices = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # pandas describes an index that is a range, and does not store it.
    ranges = [_range_column(index) for index in indices if isinstance(index, dict)]
    columns = [column for column in ranges if len(column) == len(table)]
    for name, values in zip(table.column_names, table.columns, strict=True):
        columns += [named_column(*field, is_index=name in indices) for field in _fields(name, values)]
    return columns


def _require_no_seam(path: Path, seam: bytes) -> None:
    """A reader starts from the last file's footer, and would not notice the others."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        require(content.find(seam) < 0, f"{path} {SEVERAL_FILES}")


def _read_ipc(path: Path) -> pyarrow.Table:
    source = pyarrow.memory_map(str(path))
    if first_bytes(path).startswith(_ARROW_FILE):
        _require_no_seam(path, b"\0ARROW1ARROW1\0")
        return pyarrow.ipc.open_file(source).read_all()
    table = pyarrow.ipc.open_stream(source).read_all()
    require(source.tell() == source.size(), f"{path} {SEVERAL_FILES}")
    return table


def _read_parquet(path: Path) -> pyarrow.Table:
    _require_no_seam(path, b"\0PAR1PAR1")
    # With threads and reading ahead, each column of a wide file holds buffers of its own.
    with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream, pre_buffer=False) as file:
        about = file.metadata
        require_shape(path, about.num_rows, about.num_columns)
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        chunks = (group.column(number) for group in groups for number in range(about.num_columns))
        size = sum(max(4 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        require_expansion(path, size, advice=USE_NPY)  # Parquet shortens repeats even without compression
        return file.read(use_threads=False)


def _range_column(index: dict) -> Column:
    rows = range(index["start"], index["stop"], index["step"])
    is_default = index["name"] is None and (rows.start, rows.step) == (0, 1)
    return Column(str(index["name"] or ""), np.array(rows), is_index=True, is_implied=is_default)


def _fields(name: str, values: pyarrow.ChunkedArray) -> list[tuple[str, np.ndarray]]:
    """A column's name and cells; for a struct, those of each field."""
    kind = values.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _fields(name, pyarrow.chunked_array([chunk.storage for chunk in values.chunks], kind.storage_type))
    if types.is_dictionary(kind):
        return _fields(name, values.cast(kind.value_type))
    if types.is_struct(kind) and {field.name for field in kind} == _SPARK_VECTOR:
        return [(name, np.fromiter(map(_spark_vector, values.to_pylist()), object))]
    if types.is_struct(kind):
        inner = zip(kind, values.flatten(), strict=True)
        return [column for field, part in inner for column in _fields(f"{name}.{field.name}", part)]
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return _bytes_as_text(name, values)
    if types.is_decimal(kind):
        values = values.cast(pyarrow.float64())
    elif types.is_temporal(kind):
        values = values.cast(pyarrow.string())
    return [(name, values.to_numpy())]


def _spark_vector(cell: dict | None) -> np.ndarray | None:
    if cell is None:
        return None
    if cell["indices"] is None:
        return np.array(cell["values"])
    dense = np.zeros(cell["size"])
    dense[cell["indices"]] = cell["values"]
    return dense


def _bytes_as_text(name: str, values: pyarrow.ChunkedArray) -> list[tuple[str, np.ndarray]]:
    """Short byte strings can be ids. Of long ones only a note stays, in case they are the vectors."""
    if values.nbytes <= (_LONGEST_BINARY_ID + 16) * len(values):
        cells = [cell and cell.decode(errors="backslashreplace") for cell in values.to_pylist()]
        return [(name, np.array(cells, dtype=object))]
    if name.endswith(".bytes"):  # an image or a recording of a Hugging Face data set
        return []
    return [(name, np.full(len(values), RAW_BYTES, dtype=object))]
