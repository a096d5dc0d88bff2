"""Reads features or a table from a file of any format, or from a folder of them.

A file that no other format claims is a table of text.
"""

from collections.abc import Sequence
from dataclasses import replace
from os.path import abspath
from pathlib import Path
from typing import Any

import numpy as np

from pnka.errors import InputError, require
from pnka.formats.columns import Column, as_columns
from pnka.formats.delimited import read_delimited
from pnka.formats.folders import one_array, one_table, parts_of
from pnka.formats.format import NamedRows, format_of, register_format
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import Reading
from pnka.formats.records import JSON_OPENING, read_json
from pnka.formats.roles import named_rows
from pnka.formats.text import AMONG_NUMBERS, decoded
from pnka.registry import LAST


def read_features(path: Path, **choices: Any) -> NamedRows:
    """`choices` are the fields of `Reading`."""
    reading = Reading(**choices)
    try:
        content = format_of(path).read(path, reading)
        return content if isinstance(content, NamedRows) else named_rows(as_columns(content, path), path, reading)
    except MemoryError:
        raise InputError(f"{path} does not fit in memory, or its header is damaged. {USE_NPY}") from None


def read_table(path: Path, header: bool | None = None, encoding: str | None = None) -> list[Column]:
    """A text file's cells stay as written. The options are for text; other formats name and type their own columns."""
    if not _is_folder(path):
        return as_columns(_table_as_written(path, header, encoding), path)
    parts = parts_of(path)
    return one_table([_table_as_written(part, header, encoding) for part in parts.paths], parts)


def is_text(path: Path) -> bool:
    return format_of(path, unless="embedding").name == "text"


def guessed_encoding(path: Path, encoding: str | None) -> str:
    """To follow the file's name: words on the encoding, if it is a text file and that was guessed."""
    if not is_text(path):
        return ""
    with decoded(path, encoding) as (_, guess):
        return guess


def disorder_of(path: Path) -> str:
    """Why the order of a folder's rows is unknown. Empty if it is known, as it is for any file."""
    return parts_of(path).disorder if _is_folder(path) else ""


def memory_to_read(path: Path, key: str | None = None) -> int:
    """About how many bytes it takes."""
    files = parts_of(path, key).paths if _is_folder(path) else [path]
    return format_of(path).memory * sum(file.stat().st_size for file in files if file.exists())


def short_names(paths: Sequence[Path]) -> list[str]:
    """What a result calls its inputs: their file names, behind as few folders as tell them apart."""
    whole = [Path(abspath(path)).parts[1:] for path in paths]  # noqa: PTH100, as resolve() would follow links
    names = []
    for own in whole:
        depth = 1
        while any(other != own and other[-depth:] == own[-depth:] for other in whole):
            depth += 1
        names.append("/".join(own[-depth:]))
    return names


@register_format("text", lambda path: True, position=LAST)
def _read_text(path: Path, reading: Reading) -> NamedRows:
    columns, guess = _text_of_features(path, reading)
    return replace(named_rows(columns, path, reading), guess=guess)


@register_format("folder", Path.is_dir, position=1)
def _read_folder(folder: Path, reading: Reading) -> NamedRows:
    """The parts of a table are put together first, so that the roles of its columns are decided once."""
    parts = parts_of(folder, reading.key)
    arrays, tables, guess = [], [], ""
    for path in parts.paths:
        content, own_guess = _read_part(path, reading)
        guess = guess or own_guess
        if isinstance(content, NamedRows):
            # A mapped array would keep its file open, and a folder may have more files than can be.
            arrays.append(replace(content, values=np.array(content.values)))
        else:
            tables.append(content)
    require(not (arrays and tables), f"{folder} holds both arrays and tables. Name one of the files.")
    rows = one_array(arrays, parts) if arrays else named_rows(one_table(tables, parts), folder, reading)
    source = ", ".join(filter(None, [rows.source, f"{len(parts.paths):,} parts"]))
    return replace(rows, source=source, guess=guess, disorder=parts.disorder)


def _is_folder(path: Path) -> bool:
    """Of parts. A format from outside the package may claim a folder as a whole."""
    return format_of(path).name == "folder"


def _read_part(path: Path, reading: Reading) -> tuple[NamedRows | list[Column], str]:
    """An array, or the columns of a table, which may have no rows; and words on a guessed encoding."""
    own_format = format_of(path)
    if own_format.name == "text":
        return _text_of_features(path, reading)
    content = own_format.read(path, reading)
    return content if isinstance(content, NamedRows | list) else as_columns(content, path), ""


def _text_of_features(path: Path, reading: Reading) -> tuple[list[Column], str]:
    require(path.suffix not in (".npy", ".npz", ".pt", ".safetensors", ".parquet"), f"{path} is truncated or damaged")
    with decoded(path, reading.encoding, AMONG_NUMBERS) as (text, guess):
        return _columns(text, path, reading), guess


def _table_as_written(path: Path, header: bool | None, encoding: str | None) -> list[Column]:
    reading = Reading(header=header)
    if is_text(path):
        with decoded(path, encoding) as (text, _):
            return _columns(text, path, reading, as_text=True)
    table = format_of(path).read(path, reading)
    require(not isinstance(table, NamedRows), f"{path} holds arrays, where a table is needed. Save them as CSV.")
    return table if isinstance(table, list) else as_columns(table, path)


def _columns(text: str, path: Path, reading: Reading, as_text: bool = False) -> list[Column]:
    if JSON_OPENING.match(text) or {".json", ".jsonl", ".ndjson"} & set(path.suffixes):
        return read_json(text, path, reading.header)
    return as_columns(read_delimited(text, path, reading.header, reading.id_column, as_text), path)
