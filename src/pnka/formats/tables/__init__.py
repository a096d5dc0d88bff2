"""Reads the columns of a table in any format. A file that no other format claims is a table of text."""

from pathlib import Path

from pnka.errors import require
from pnka.formats.columns import Column, as_columns
from pnka.formats.format import NamedRows, format_of, register_format
from pnka.formats.reading import Reading
from pnka.formats.tables.delimited import read_delimited
from pnka.formats.tables.records import JSON_OPENING, read_records
from pnka.formats.text import read_text
from pnka.registry import LAST


def is_text(path: Path) -> bool:
    return format_of(path, unless="embedding").name == "text"


def read_table(path: Path, header: bool | None = None, as_text: bool = False) -> list[Column]:
    """The arguments are those of `read_delimited`; the other formats name and type their columns themselves."""
    reading = Reading(header=header)
    table = _read_text(path, reading, as_text) if is_text(path) else format_of(path).read(path, reading)
    require(not isinstance(table, NamedRows), f"{path} holds arrays, where a table is needed. Save them as CSV.")
    return as_columns(table, path)


@register_format("text", lambda path: True, position=LAST)
def _read_text(path: Path, reading: Reading, as_text: bool = False) -> list[Column]:
    require(path.suffix not in (".npy", ".npz", ".pt", ".safetensors", ".parquet"), f"{path} is truncated or damaged")
    text = read_text(path)
    if JSON_OPENING.match(text) or {".json", ".jsonl", ".ndjson"} & set(path.suffixes):
        return read_records(text, path)
    return read_delimited(text, path, reading.header, reading.id_column, as_text)


def is_arrow(path: Path) -> bool:
    return not is_text(path)


def require_known_format(path: Path) -> None:
    if not is_text(path):
        read_table(path)
