"""Reads features or a table from a file of any format. One that no other format claims is a table of text."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pnka.errors import InputError, require
from pnka.formats.columns import Column, as_columns
from pnka.formats.format import NamedRows, format_of, register_format
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import Reading
from pnka.formats.tables.delimited import read_delimited
from pnka.formats.tables.records import JSON_OPENING, read_json
from pnka.formats.tables.roles import named_rows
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


def is_text(path: Path) -> bool:
    return format_of(path, unless="embedding").name == "text"


def guessed_encoding(path: Path, encoding: str | None) -> str:
    """To follow the file's name: words on the encoding, if it is a text file and that was guessed."""
    if not is_text(path):
        return ""
    with decoded(path, encoding) as (_, guess):
        return guess


def read_table(path: Path, header: bool | None = None, encoding: str | None = None) -> list[Column]:
    """A text file's cells stay as written. The options are for text; other formats name and type their own columns."""
    reading = Reading(header=header)
    if is_text(path):
        with decoded(path, encoding) as (text, _):
            return _columns(text, path, reading, as_text=True)
    table = format_of(path).read(path, reading)
    require(not isinstance(table, NamedRows), f"{path} holds arrays, where a table is needed. Save them as CSV.")
    return as_columns(table, path)


@register_format("text", lambda path: True, position=LAST)
def _read_text(path: Path, reading: Reading) -> NamedRows:
    require(path.suffix not in (".npy", ".npz", ".pt", ".safetensors", ".parquet"), f"{path} is truncated or damaged")
    with decoded(path, reading.encoding, AMONG_NUMBERS) as (text, guess):
        columns = _columns(text, path, reading)
    del text
    return replace(named_rows(columns, path, reading), guess=guess)


def _columns(text: str, path: Path, reading: Reading, as_text: bool = False) -> list[Column]:
    if JSON_OPENING.match(text) or {".json", ".jsonl", ".ndjson"} & set(path.suffixes):
        return read_json(text, path, reading.header)
    return as_columns(read_delimited(text, path, reading.header, reading.id_column, as_text), path)
