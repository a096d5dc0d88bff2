"""Reads features from any supported file, telling the format from the content."""

import re
from pathlib import Path
from typing import Any

from pnka.errors import InputError, require
from pnka.formats import arrays
from pnka.formats.cells import is_number
from pnka.formats.embeddings import HEADER, read_embedding
from pnka.formats.foreign import refuse_foreign_archive
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.rows import NamedRows
from pnka.formats.streams import first_bytes, open_decompressed, zip_members
from pnka.formats.tables import is_arrow, read_table, require_known_format
from pnka.formats.tables.roles import named_rows

_WORD_AND_NUMBERS = re.compile(rb"(?P<word>[^\r]{1,200}?)(?P<numbers>(?:[ \t][-+]?\.?\d[-+.\deE]*+)++)")


def read_features(path: Path, **choices: Any) -> NamedRows:
    """`choices` are the fields of `Reading`."""
    try:
        return _read(path, Reading(**choices))
    except MemoryError:
        raise InputError(f"{path} does not fit in memory, or its header is damaged. {USE_NPY}") from None


def bytes_to_load(path: Path) -> int:
    """Roughly the memory that reading takes. A table is parsed whole, an embedding streamed, and .npy only mapped."""
    is_plain = not (is_arrow(path) or zip_members(path))
    if is_plain and _array_reader(path) is arrays.read_npy:
        return 0
    return path.stat().st_size * (1 if is_plain and _is_embedding(path) else 2)


def _read(path: Path, reading: Reading) -> NamedRows:
    if not is_arrow(path):
        refuse_foreign_archive(zip_members(path), path)
        if read_array := _array_reader(path):
            return read_array(path, reading)
        require_known_format(path)
        is_binary = path.suffix in (".npy", ".npz", ".pt", ".safetensors", ".parquet")
        require(not is_binary, f"{path} is truncated or damaged")
        if _is_embedding(path):
            rows = read_embedding(path)
            return NamedRows(rows.values, others=rows.labels) if reading.id_column == NO_ID else rows
    return named_rows(read_table(path, reading.header, reading.id_column), path, reading)


def _array_reader(path: Path) -> arrays.Reader | None:
    head, members = first_bytes(path), zip_members(path)
    if head.startswith(b"\x93NUMPY"):
        return arrays.read_npy
    if head[4:9] == b"\0\0\0\0{":
        return arrays.read_safetensors
    if head[0] == 0x80 or any(name.endswith("/data.pkl") for name in members):
        return arrays.read_torch
    return arrays.read_npz if any(name.endswith(".npy") for name in members) else None


def _is_embedding(path: Path) -> bool:
    """Whether each line is a word and its numbers. Such a file is streamed, and its words may hold anything."""
    if {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    with open_decompressed(path) as stream:
        head = stream.read(1 << 20)
    if HEADER.match(head):
        return True
    lines = [line.rstrip(b"\r ") for line in head.split(b"\n")[:-1][:100] if line.strip()]
    found = [_WORD_AND_NUMBERS.fullmatch(line) for line in lines]
    entries = [(entry["word"], entry["numbers"].split()) for entry in found if entry]
    if 2 * len(entries) <= len(lines):
        return False

    # Each of these calls for the rules of tables.
    first, last = entries[0][1], entries[-1][1]
    is_numbered = all(map(bytes.isdigit, first)) and len(set(first)) == len(first) and not all(map(bytes.isdigit, last))
    has_header = found[0] is None or is_numbered
    has_no_words = all(is_number(word.decode(errors="replace")) for word, _ in entries)
    has_cells = all(re.search(rb'[\t,;|"]', word) for word, _ in entries)
    whole_ends = [all(numbers[end].lstrip(b"-").isdigit() for _, numbers in entries) for end in (0, -1)]
    has_label = any(whole_ends) and any(b"." in number for _, numbers in entries for number in numbers)
    return not (has_header or has_no_words or has_cells or has_label)
