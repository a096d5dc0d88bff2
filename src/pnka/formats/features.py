"""Reads features from a file of any format."""

from pathlib import Path
from typing import Any

from pnka.errors import InputError
from pnka.formats.columns import as_columns
from pnka.formats.format import NamedRows, format_of
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import Reading
from pnka.formats.tables.roles import named_rows


def read_features(path: Path, **choices: Any) -> NamedRows:
    """`choices` are the fields of `Reading`."""
    reading = Reading(**choices)
    try:
        content = format_of(path).read(path, reading)
        return content if isinstance(content, NamedRows) else named_rows(as_columns(content, path), path, reading)
    except MemoryError:
        raise InputError(f"{path} does not fit in memory, or its header is damaged. {USE_NPY}") from None


def bytes_to_load(path: Path) -> int:
    return format_of(path).memory * path.stat().st_size
