"""Reads the columns of a table in any format, telling the format from the content."""

from pathlib import Path

from pnka.errors import require
from pnka.formats.columns import Column
from pnka.formats.foreign import refuse_foreign, refuse_foreign_archive
from pnka.formats.streams import first_bytes, open_decompressed, zip_members
from pnka.formats.tables.arrow import ARROW_MAGIC, PARQUET_MAGIC, read_arrow
from pnka.formats.tables.delimited import read_delimited
from pnka.formats.tables.records import JSON_OPENING, read_records
from pnka.formats.text import read_text


def is_arrow(path: Path) -> bool:
    return path.is_dir() or first_bytes(path).startswith((PARQUET_MAGIC, *ARROW_MAGIC))


def read_table(
    path: Path, header: bool | None = None, id_column: str | None = None, as_text: bool = False
) -> list[Column]:
    """The arguments are those of `read_delimited`; the other formats name and type their columns themselves."""
    if is_arrow(path):
        columns = read_arrow(path)
    else:
        require_known_format(path)
        text = read_text(path)
        is_json = JSON_OPENING.match(text) or {".json", ".jsonl", ".ndjson"} & set(path.suffixes)
        columns = read_records(text, path) if is_json else read_delimited(text, path, header, id_column, as_text)
    require(columns and len(columns[0]), f"{path} has no rows")
    return columns


def require_known_format(path: Path) -> None:
    refuse_foreign_archive(zip_members(path), path)
    with open_decompressed(path) as stream:
        refuse_foreign(stream.read(512), path)
