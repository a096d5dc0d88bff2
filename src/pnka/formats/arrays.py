"""Arrays in .npy, .npz, .pt and .safetensors files. Nothing in a file is ever executed."""

import io
import json
import math
import pickle
import textwrap
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import safetensors
import torch
from numpy.lib.format import MAGIC_PREFIX

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column
from pnka.formats.format import NamedRows, register_format
from pnka.formats.limits import require_expansion
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.streams import SEVERAL_FILES, first_bytes, is_archive_clutter, zip_members

Shape = tuple[int, ...]
_ID_ARRAYS = ("ids", "id", "words")
_ABOUT, _EMBEDDED_FORMAT = "pnka", 1  # the array in which `pnka embed` keeps its JSON, and its newest layout
_PICKLED = "holds pickled Python objects, which are never loaded because they can run code. Save a plain array instead."
_DAMAGE = (ValueError, EOFError, RuntimeError, OverflowError, TokenError, zipfile.BadZipFile, zlib.error)


def _has_member(path: Path, ending: str) -> bool:
    return any(name.endswith(ending) for name in zip_members(path))


@register_format("npy", lambda path: first_bytes(path).startswith(MAGIC_PREFIX), memory=0, position=10)
def read_npy(path: Path, reading: Reading) -> NamedRows:
    with _explained(path):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        size = path.stat().st_size
        if mapped.offset + mapped.nbytes == size:
            return NamedRows(_as_array(mapped, path))
        # np.save was called several times on one open file.
        batches = []
        with path.open("rb") as stream:
            while stream.tell() < size:
                batches.append(_as_array(np.lib.format.read_array(stream), path))
        return NamedRows(concatenated(batches, path), f"{len(batches):,} arrays, one after another")


@register_format("npz", lambda path: _has_member(path, ".npy"), position=30)
def read_npz(path: Path, reading: Reading) -> NamedRows:
    with _explained(path), np.load(path, allow_pickle=False) as archive:
        members = _npz_members(archive.zip, path)

        def load(name: str) -> np.ndarray:
            require_expansion(path, members[name].file_size)
            return archive[name]

        headers = {name: _npy_header(archive.zip, member, path) for name, member in members.items()}
        shapes = {name: shape for name, (shape, _) in headers.items()}
        pickled = tuple(name for name, (_, dtype) in headers.items() if dtype.hasobject)
        rows = _choose(path, shapes, load, reading, pickled)
        return _as_embedded(rows, load(_ABOUT).item(), path) if shapes.get(_ABOUT) == () else rows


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
        # Of a plain pickle, torch warns before it refuses.
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            content = torch.load(stream, map_location="cpu", weights_only=True)
            require(zip_members(path) or stream.tell() == path.stat().st_size, f"{path} {SEVERAL_FILES}")
        if not isinstance(content, Mapping):
            return NamedRows(_as_array(content, path))
        named = _flat(content)
        return _choose(path, {name: _shape(value) for name, value in named.items()}, named.__getitem__, reading)


def concatenated(parts: list[np.ndarray], path: Path) -> np.ndarray:
    """Batches of rows, or single vectors, as one array."""
    are_vectors = all(part.ndim == 1 for part in parts)
    row_shapes = [part.shape if are_vectors else part.shape[1:] for part in parts]
    for part, row_shape in zip(parts, row_shapes, strict=True):
        require(
            row_shape == row_shapes[0] and part.dtype.kind == parts[0].dtype.kind,
            f"{path} holds arrays that are not batches of one kind: {parts[0].shape} of {parts[0].dtype} and "
            f"{part.shape} of {part.dtype}. Save the features by themselves.",
        )
    return np.stack(parts) if are_vectors else np.concatenate(parts)


def _choose(
    path: Path, shapes: dict[str, Shape], load: Callable[[str], Any], reading: Reading, pickled: tuple[str, ...] = ()
) -> NamedRows:
    """The features, with the arrays beside them that hold a name or a whole number for each point as their columns."""
    key = _key_of_features(path, shapes, reading)
    values = _as_array(load(key), path)
    beside = _arrays_beside(key, shapes)
    id_name = next((name for name in (reading.id_column, *_ID_ARRAYS) if name in beside), None)
    if reading.id_column == NO_ID:
        id_name = None
    elif id_name is not None:
        id_key = beside[id_name]
        require(
            shapes[id_key] == values.shape[:1],
            f"{path}: {id_key} has shape {shapes[id_key]}, but {key} has {values.shape}",
        )
        require(id_key not in pickled, f"{path}: {id_key} {_PICKLED} Text needs dtype=str.")

    columns = {}
    for name, own_key in beside.items():
        if shapes[own_key] != values.shape[:1]:
            continue
        if own_key in pickled:
            require(
                id_name or reading.id_column == NO_ID,
                f"{path}: {name!r} is pickled, which is never loaded, and may name the rows. To use it, save it with "
                f"dtype=str. To pair the rows by position without it, pass --id-column {NO_ID}.",
            )
            warn(f"{path.name}: {name!r} is pickled and is left out. To keep it, save it with dtype=str.")
        elif (column := _column(name, load(own_key))).kind is not Cell.FRACTION or name == id_name:
            columns[name] = column
    id_column = columns.pop(id_name) if id_name else None
    return NamedRows(values, f"array {key!r}", id_column, list(columns.values()), [*shapes, *beside])


def _arrays_beside(key: str, shapes: dict[str, Shape]) -> dict[str, str]:
    """Their keys, by the names that they have as columns. test.ids goes with test.features, and train.ids does not."""
    parents = {name: name[: name.rfind(".") + 1] for name in shapes}
    have_features = {parents[name] for name, shape in shapes.items() if len(shape) > 1}
    beside = {}
    for name, parent in parents.items():
        if name != key and key.startswith(parent):
            beside[name.removeprefix(parent)] = name
        elif name != key and parent not in have_features:
            beside[name] = name
    return beside


def _key_of_features(path: Path, shapes: dict[str, Shape], reading: Reading) -> str:
    """The user's choice, or else the only array that has a vector for each point."""
    listed = textwrap.shorten(", ".join(shapes), 1000, placeholder=" ...") or "nothing"
    key = reading.key or (reading.column if reading.column in shapes else None)
    if key is not None:
        require(key in shapes, f"{path} has no array named {key!r}. It holds: {listed}.")
        return key
    others = [name for name in shapes if name not in (reading.id_column, *_ID_ARRAYS)]
    candidates = [name for name in others if len(shapes[name]) > 1] or others
    require(len(candidates) == 1, f"{path} holds these arrays: {listed}. Name one with --key.")
    return candidates[0]


def embedded_npz(
    features: np.ndarray,
    ids: list[str],
    columns: dict[str, list[str]],
    model_columns: dict[str, list[str]],
    facts: dict[str, str],
    unit: str | None,
) -> bytes:
    """The file that `pnka embed` saves.

    Args:
        features: (N, d).
        columns: What describes the points, such as their texts.
        model_columns: What another model may give otherwise, such as their lengths in tokens.
        facts: How the features were made.
        unit: The column whose equal values mark rows that belong together.
    """
    about = {"format": _EMBEDDED_FORMAT, "facts": facts, "unit": unit}
    about_text = json.dumps(about | {"columns": columns, "model_columns": model_columns})
    stream = io.BytesIO()
    # As bytes, since an array of text takes four for each character.
    np.savez(stream, features=features, ids=np.array(ids), pnka=np.array(about_text.encode()))
    return stream.getvalue()


def _as_embedded(rows: NamedRows, about_text: bytes, path: Path) -> NamedRows:
    """With what `pnka embed` stores beside the features: columns, and how they were made."""
    try:
        about = json.loads(about_text)
        require(about["format"] <= _EMBEDDED_FORMAT, f"{path} was written by a newer pnka. Upgrade to read it.")
        columns = []
        for group, is_output in (("columns", False), ("model_columns", True)):
            for name, cells in about.get(group, {}).items():
                require(len(cells) == len(rows.values), f"{path} is damaged: {name!r} lacks a value for some points")
                text = ["" if cell is None else str(cell) for cell in cells]
                columns.append(Column.of_text(name, text, is_output=is_output))
        made = {name: str(fact) for name, fact in about["facts"].items()}
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged: its array {_ABOUT!r} is not what pnka embed writes") from None
    names = [*rows.names, *(column.name for column in columns)]
    return replace(rows, source="", others=[*rows.others, *columns], names=names, made=made, unit=about.get("unit"))


def _flat(content: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """The entries of nested dicts, under names such as test.features."""
    flat: dict[str, Any] = {}
    for name, value in content.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def _column(name: str, cells: Any) -> Column:
    items = cells if isinstance(cells, list | tuple) else cells.tolist()
    items = [item.tolist() if isinstance(item, torch.Tensor) else item for item in items]
    text = [item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items]
    return Column.of_text(name, text)


def _shape(value: Any) -> Shape:
    if isinstance(value, list | tuple):
        return (len(value), *(_shape(value[0]) if value else ()))
    return tuple(getattr(value, "shape", ()))


def _npz_members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for member in archive.infolist():
        name = member.filename
        if name.endswith(".npy") and not name.startswith("__MACOSX/"):
            members[name.removesuffix(".npy")] = member
        else:
            require(is_archive_clutter(name), f"{path} holds {name} beside its arrays. Unzip the one you want.")
    return members


def _npy_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> tuple[Shape, np.dtype]:
    with archive.open(member) as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(stream)
        end = stream.tell() + math.prod(shape) * dtype.itemsize
    require(dtype.hasobject or end >= member.file_size, f"{path}: {member.filename} {SEVERAL_FILES}")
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
