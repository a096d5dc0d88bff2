"""Arrays in .npy, .npz, .pt and .safetensors files. Nothing in a file is ever executed."""

import pickle
import textwrap
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import safetensors
import torch

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column
from pnka.formats.format import NamedRows, register_format
from pnka.formats.limits import require_expansion
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.streams import first_bytes, zip_members

Shape = tuple[int, ...]
_ID_ARRAYS = ("ids", "id", "words")
_PICKLED = "holds pickled Python objects, which are never loaded because they can run code. Save a plain array instead."
_DAMAGE = (ValueError, EOFError, RuntimeError, OverflowError, TokenError, zipfile.BadZipFile, zlib.error)


def _has_member(path: Path, ending: str) -> bool:
    return any(name.endswith(ending) for name in zip_members(path))


@register_format("npy", lambda path: first_bytes(path).startswith(b"\x93NUMPY"), memory=0, position=10)
def read_npy(path: Path, reading: Reading) -> NamedRows:
    with _explained(path):
        return NamedRows(_as_array(np.load(path, mmap_mode="r", allow_pickle=False), path))


@register_format("npz", lambda path: _has_member(path, ".npy"), position=30)
def read_npz(path: Path, reading: Reading) -> NamedRows:
    with _explained(path), np.load(path, allow_pickle=False) as archive:
        members = {info.filename[:-4]: info for info in archive.zip.infolist() if info.filename.endswith(".npy")}

        def load(name: str) -> np.ndarray:
            require_expansion(path, members[name].file_size)
            return archive[name]

        headers = {name: _npy_header(archive.zip, member) for name, member in members.items()}
        pickled = tuple(name for name, (_, dtype) in headers.items() if dtype.hasobject)
        return _choose(path, {name: shape for name, (shape, _) in headers.items()}, load, reading, pickled)


@register_format("safetensors", lambda path: first_bytes(path)[4:9] == b"\0\0\0\0{", position=10)
def read_safetensors(path: Path, reading: Reading) -> NamedRows:
    with _explained(path), safetensors.safe_open(path, "pt") as archive:
        names = archive.keys()
        shapes = {name: tuple(archive.get_slice(name).get_shape()) for name in names}
        return _choose(path, shapes, archive.get_tensor, reading)


@register_format("torch", lambda path: first_bytes(path)[0] == 0x80 or _has_member(path, "/data.pkl"), position=10)
def read_torch(path: Path, reading: Reading) -> NamedRows:
    with _explained(path):
        if zip_members(path):
            with zipfile.ZipFile(path) as archive:
                require_expansion(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # of a plain pickle, torch warns before it refuses
            content = torch.load(path, map_location="cpu", weights_only=True)
        if not isinstance(content, Mapping):
            return NamedRows(_as_array(content, path))
        named = {str(name): value for name, value in content.items()}
        return _choose(path, {name: _shape(value) for name, value in named.items()}, named.__getitem__, reading)


def _choose(
    path: Path, shapes: dict[str, Shape], load: Callable[[str], Any], reading: Reading, pickled: tuple[str, ...] = ()
) -> NamedRows:
    """The features, with the arrays that hold a name or a whole number for each point as their columns."""
    key = reading.key or (reading.column if reading.column in shapes else None)
    id_key = next((name for name in (reading.id_column, *_ID_ARRAYS) if name in shapes and name != key), None)
    listed = textwrap.shorten(", ".join(shapes), 1000, placeholder=" ...") or "nothing"
    if key is None:
        candidates = [name for name in shapes if name != id_key]
        require(len(candidates) == 1, f"{path} holds these arrays: {listed}. Name one with --key.")
        key = candidates[0]
    require(key in shapes, f"{path} has no array named {key!r}. It holds: {listed}.")
    values = _as_array(load(key), path)
    id_key = None if reading.id_column == NO_ID else id_key
    if id_key is not None:
        require(
            shapes[id_key] == values.shape[:1],
            f"{path}: {id_key} has shape {shapes[id_key]}, but {key} has {values.shape}",
        )
        require(id_key not in pickled, f"{path}: {id_key} {_PICKLED} Text needs dtype=str.")

    columns = {}
    for name in (name for name, shape in shapes.items() if shape == values.shape[:1] and name != key):
        if name in pickled:
            warn(f"{path}: {name!r} is pickled and is left out. If it names the rows, save it with dtype=str.")
        elif (column := _column(name, load(name))).kind is not Cell.FRACTION or name == id_key:
            columns[name] = column
    id_column = columns.pop(id_key) if id_key else None
    return NamedRows(values, f"array {key!r}", id_column, list(columns.values()), list(shapes))


def _column(name: str, cells: Any) -> Column:
    items = cells if isinstance(cells, list | tuple) else cells.tolist()
    items = [item.tolist() if isinstance(item, torch.Tensor) else item for item in items]
    text = [item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items]
    return Column.of_text(name, text)


def _shape(value: Any) -> Shape:
    return (len(value),) if isinstance(value, list | tuple) else tuple(getattr(value, "shape", ()))


def _npy_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[Shape, np.dtype]:
    with archive.open(member) as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(stream)
    return shape, dtype


def _as_array(values: Any, path: Path) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().dequantize() if values.is_quantized else values.detach().to_dense()
        values = (values.float() if values.is_floating_point() and values.itemsize < 4 else values).numpy()
    advice = " Join its parts with torch.stack or torch.cat." if isinstance(values, list | tuple) else ""
    require(isinstance(values, np.ndarray), f"{path} holds a {type(values).__name__} where an array is needed.{advice}")
    require(values.ndim, f"{path} holds a single number, but needs one row for each point")
    return values


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except pickle.UnpicklingError:
        raise InputError(f"{path} {_PICKLED}") from None
    except (*_DAMAGE, safetensors.SafetensorError) as error:
        pickled = "allow_pickle" in str(error) or "Python objects" in str(error)
        raise InputError(f"{path} {_PICKLED if pickled else 'is truncated or damaged. Save it again.'}") from None
