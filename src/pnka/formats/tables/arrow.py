"""Reads the columns of a Parquet or Arrow file, or of a folder of them as Spark and Hugging Face write it."""

import json
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from pyarrow import types

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Column, named_column
from pnka.formats.format import register_format
from pnka.formats.limits import USE_NPY, require_expansion, require_shape
from pnka.formats.reading import Reading
from pnka.formats.streams import first_bytes

_ARROW_FILE, _ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_LONGEST_BINARY_ID = 64


def _is_arrow(path: Path) -> bool:
    return path.is_dir() or first_bytes(path).startswith((b"PAR1", _ARROW_FILE, _ARROW_STREAM))


@register_format("arrow", _is_arrow, position=1)
def read_arrow(path: Path, reading: Reading) -> list[Column]:
    parts = _parts(path, reading.key) if path.is_dir() else [path]
    try:
        table = pyarrow.concat_tables([_read_part(part) for part in parts], promote_options="permissive")
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError) as error:
        cause = "holds files that do not make one table" if path.is_dir() else "is truncated or damaged"
        raise InputError(f"{path} {cause} ({str(error).splitlines()[0][:120]})") from None

    indices = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # pandas describes an index that is a range, and does not store it.
    ranges = [_range_column(index) for index in indices if isinstance(index, dict)]
    columns = [column for column in ranges if len(column) == len(table) and len(parts) == 1]
    for name, values in zip(table.column_names, table.columns, strict=True):
        columns += [named_column(*field, is_index=name in indices) for field in _fields(name, values, path)]
    return columns


def _parts(folder: Path, key: str | None) -> list[Path]:
    """`datasets.save_to_disk` lists a folder's splits in one JSON file, and a split's parts in another."""
    try:
        if (folder / "dataset_dict.json").exists():
            splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
            require(
                key in splits or len(splits) == 1,
                f"{folder} holds the splits {', '.join(splits)}. Name one, such as {folder / splits[-1]}.",
            )
            folder /= str(key) if key in splits else splits[0]
        if (folder / "dataset_info.json").exists() and (folder / "state.json").exists():
            state = json.loads((folder / "state.json").read_bytes())
            return [folder / part["filename"] for part in state["_data_files"]]
    except (json.JSONDecodeError, LookupError, TypeError):
        raise InputError(f"{folder} is a damaged data set. Save it again.") from None
    parts = sorted(folder.rglob("*.parquet"))
    require(parts, f"{folder} is a folder without Parquet files, and not one that datasets.save_to_disk wrote")
    return parts


def _read_part(path: Path) -> pyarrow.Table:
    if (head := first_bytes(path)).startswith((_ARROW_FILE, _ARROW_STREAM)):
        reader = pyarrow.ipc.open_file if head.startswith(_ARROW_FILE) else pyarrow.ipc.open_stream
        return reader(pyarrow.memory_map(str(path))).read_all()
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


def _fields(name: str, values: pyarrow.ChunkedArray, path: Path) -> list[tuple[str, np.ndarray]]:
    """A column's name and cells; for a struct, those of each field."""
    kind = values.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _fields(name, pyarrow.chunked_array([chunk.storage for chunk in values.chunks], kind.storage_type), path)
    if types.is_dictionary(kind):
        return _fields(name, values.cast(kind.value_type), path)
    if types.is_struct(kind) and [field.name for field in kind] == _SPARK_VECTOR:
        return [(name, np.fromiter(map(_spark_vector, values.to_pylist()), object))]
    if types.is_struct(kind):
        inner = zip(kind, values.flatten(), strict=True)
        return [column for field, part in inner for column in _fields(f"{name}.{field.name}", part, path)]
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return _short_bytes(name, values, path)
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


def _short_bytes(name: str, values: pyarrow.ChunkedArray, path: Path) -> list[tuple[str, np.ndarray]]:
    """Short byte strings can be ids. Long ones are left out."""
    if values.nbytes <= (_LONGEST_BINARY_ID + 16) * len(values):
        cells = [cell and cell.decode(errors="backslashreplace") for cell in values.to_pylist()]
        return [(name, np.array(cells, dtype=object))]
    if not name.endswith(".bytes"):  # an image or a recording of a Hugging Face data set
        warn(f"{path}: column {name!r} holds raw bytes and is left out. If they are vectors, save them as lists.")
    return []
