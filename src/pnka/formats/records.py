"""Reads the columns of JSON, and finds the vectors that the records of any format hold at some depth."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pnka.errors import InputError, require
from pnka.formats.cells import common_start, to_vector
from pnka.formats.columns import Cell, Column, as_columns, without

JSON_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[-+.,\deE ]+\]\s*\n\s*\[)')
Record = dict[str, Any]
Table = dict[str, Any]  # the cells of each column
_NEXT_VALUE = re.compile(r"\S")


def read_json(text: str, path: Path, header: bool | None) -> list[Column]:
    """Records on lines or in lists, or one object.

    `header` says whether the keys of one object name columns or points, if its lists do not.
    """
    values = list(_values(text, path))
    require(values, f"{path} is empty")
    if len(values) == 1 and isinstance(values[0], dict):
        return as_columns(_of_object(values[0], path, header), path)
    if (len(values) == 1 and _is_list(values[0])) or all(map(_is_list_of_records, values)):
        values = [record for batch in values for record in batch]
    return as_columns(_of_records(values), path)


def with_nested_vectors(columns: list[Column], path: Path) -> list[Column]:
    """Cells that hold records with vectors, as an API's answers do, give a column for each field: `data.embedding`.

    A cell with several such records gives a row for each, unless the table has longer vectors of its own.
    """
    own_widths = [own.vector_width for own in columns if own.kind is Cell.VECTOR and own.has_fractional_vectors]
    for column in columns:
        width = max(map(_nested_width, column.sample), default=0) if column.cells.dtype == object else 0
        if not width:
            continue
        records = list(map(_records_in, column.cells))
        counts = list(map(len, records))
        if max(counts) > 1 and width <= max(own_widths, default=0):
            continue
        fields = as_columns(_of_records([{column.name: record} for own in records for record in own]), path)
        outer = without(columns, [column])
        if max(counts) > 1:
            outer = [replace(own, cells=np.repeat(own.cells, counts)) for own in outer if not own.is_implied]
        return with_nested_vectors([*outer, *fields], path)
    return columns


def _nested_width(cell: Any) -> int:
    """The length of the longest vector inside the cell's records; 0 if it has no records, or they have no vector."""
    widths = [0]
    for record in _records_in(cell):
        for value in _flat(record).values():
            vector = to_vector(value) if _is_list(value) else None
            widths.append(_nested_width(value) if vector is None else len(vector))
    return max(widths)


def _records_in(cell: Any) -> list[Record]:
    """At least one, so that no row is lost. An API numbers its answers, and need not send them in order."""
    if isinstance(cell, dict):
        return [cell]
    if not _is_list_of_records(cell):
        return [{}]
    is_numbered = all(isinstance(record.get("index"), int) for record in cell)
    return sorted(cell, key=lambda record: record["index"]) if is_numbered else list(cell)


def _of_records(records: list[Any]) -> Table:
    flat = [_flat(record) if isinstance(record, dict) else {"vector": record} for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    return {name: [record.get(name) for record in flat] for name in names}


def _of_object(content: Record, path: Path, header: bool | None) -> Table:
    """One object has a record or a vector under each point's key, or else a list for each column."""
    values = list(content.values())
    are_alike = len(values) > 1 and all(isinstance(own, dict) and own.keys() == values[0].keys() for own in values)
    if are_alike and _is_one_points_record(values[0]):
        return {"id": list(content)} | _of_records(values)
    lists = _lists_in(content)
    require(
        lists and not are_alike,
        f"{path} holds one JSON object without lists of its rows. Give each point a record of its own: in pandas, save "
        'the table with reset_index().to_json(orient="records").',
    )
    if not header and _are_vectors(list(lists.values())):
        return _of_keyed_vectors(lists, content, path, header)
    if lists.keys() - {"index"} == {"columns", "data"}:
        return _of_split(lists, path)
    table: Table = {}
    for name, cells in lists.items():
        if any(isinstance(cell, dict) for cell in cells):
            inner = _of_records([cell or {} for cell in cells])
            table |= {f"{name}.{own}" if own in lists or own in table else own: inner[own] for own in inner}
        else:
            table[name] = cells
    return table


def _is_one_points_record(record: Record) -> bool:
    """It has one vector, and perhaps some plain values. A column, as pandas saves it, has one kind of value."""
    lists = [value for value in record.values() if _is_list(value) and len(value)]
    return len(lists) == 1 and not _holds_rows(lists[0])


def _lists_in(content: Record) -> Table:
    """The lists at any depth, but for those that only describe the file."""
    lists = {name: cells for name, cells in _flat(content).items() if _is_list(cells) and len(cells)}
    rows = max(map(len, lists.values()), default=0)
    kept = {}
    for name, cells in lists.items():
        is_chromas_contents = name == "included" and isinstance(cells[0], str)
        is_setting = name not in content and len(cells) != rows and isinstance(cells[0], str | int)  # such as a shape
        if not (is_chromas_contents or is_setting):
            kept[name] = cells
    return kept


def _of_keyed_vectors(lists: Table, content: Record, path: Path, header: bool | None) -> Table:
    width = len(next(iter(lists.values())))
    could_be_columns = len(lists) < width or all(name[-1:].isdigit() for name in lists)
    require(
        header is False or not could_be_columns,
        f"{path} has {len(lists):,} keys with {width:,} numbers each. Pass --no-header if the keys name points, "
        "or --header if they name columns.",
    )
    outer_keys = "" if lists.keys() <= content.keys() else common_start(list(lists))
    start = outer_keys.rfind(".") + 1
    return {"id": [name[start:] for name in lists], "vector": list(lists.values())}


def _of_split(lists: Table, path: Path) -> Table:
    """What pandas saves with orient="split"."""
    names = list(map(str, lists["columns"]))
    fits = len(set(names)) == len(names) and all(_is_list(row) and len(row) == len(names) for row in lists["data"])
    require(fits, f"{path} does not have a name of its own under 'columns' for each value of a row")
    index = {"Unnamed: 0": lists["index"]} if "index" in lists else {}
    return index | _of_records([dict(zip(names, row, strict=True)) for row in lists["data"]])


def _are_vectors(lists: list[Any]) -> bool:
    """A table's columns differ in kind, such as ids and fractions, and vectors do not."""
    if not all(isinstance(own, np.ndarray) or set(map(type, own)) <= {int, float} for own in lists):
        return False
    return len({isinstance(own, np.ndarray) or float in map(type, own) for own in lists if any(own)}) == 1


def _values(text: str, path: Path) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: _record(pairs, path))
    end = 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except InputError:
            raise
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: the JSON is truncated or damaged ({error.msg})") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path} holds JSON that is nested too deeply, or an endless number") from None
        yield _compact(value)


def _record(pairs: list[tuple[str, Any]], path: Path) -> Record:
    record = {name: _compact(value) for name, value in pairs}
    if len(record) < len(pairs):
        repeated, times = Counter(name for name, _ in pairs).most_common(1)[0]
        raise InputError(f"{path} has the key {repeated[:60]!r} {times} times in one object. Keep one of them.")
    return record


def _flat(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def _is_list_of_records(value: Any) -> bool:
    return _is_list(value) and len(value) > 0 and all(isinstance(item, dict) for item in value)


def _holds_rows(cells: Any) -> bool:
    return _is_list(cells[0]) or isinstance(cells[0], dict)


def _compact(value: Any) -> Any:
    """As an array, a list of floats takes a quarter of the memory."""
    return np.array(value) if isinstance(value, list) and set(map(type, value)) == {float} else value
