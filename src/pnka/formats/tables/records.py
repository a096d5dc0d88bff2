"""Reads the columns of JSON: records on lines or in a list, or one object of lists."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Column, as_columns

JSON_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[-+.,\deE ]+\]\s*\n\s*\[)')
Record = dict[str, Any]
_NEXT_VALUE = re.compile(r"\S")


def read_json(text: str, path: Path, header: bool | None) -> list[Column]:
    """`header` says whether the keys of one object name columns or points, if its lists do not."""
    values = list(_values(text, path))
    require(values, f"{path} is empty")
    if len(values) == 1 and isinstance(values[0], dict):
        return as_columns(_of_object(values[0], path, header), path)
    return as_columns(_of_records(values[0] if len(values) == 1 and _is_list(values[0]) else values), path)


def _of_records(records: list[Any]) -> dict[str, Any]:
    flat = [_flat(record) if isinstance(record, dict) else {"vector": record} for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    return {name: [record.get(name) for record in flat] for name in names}


def _of_object(content: Record, path: Path, header: bool | None) -> dict[str, Any]:
    # Chroma lists the names of its other lists under "included".
    lists = {name: cells for name, cells in content.items() if _is_list(cells) and name != "included"}
    require(
        lists,
        f"{path} holds one JSON object without lists. Give each point a record of its own: in pandas, save the table "
        'with reset_index().to_json(orient="records").',
    )
    if all(map(_is_list, content.values())) and not header and _are_vectors(list(content.values())):
        points, width = len(content), len(next(iter(content.values())))
        if header is None and (points < width or all(name[-1:].isdigit() for name in content)):
            warn(
                f"{path} is read as {points:,} points by their keys. Say so with --no-header, or --header for columns."
            )
        return {"id": list(content), "vector": list(content.values())}
    if lists.keys() - {"index"} == {"columns", "data"}:  # pandas' orient="split"
        index = {"Unnamed: 0": lists["index"]} if "index" in lists else {}
        return index | _of_records([dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]])
    table: dict[str, Any] = {}
    for name, cells in lists.items():
        if any(isinstance(cell, dict) for cell in cells):
            inner = _of_records([cell or {} for cell in cells])
            table |= {f"{name}.{own}" if own in lists or own in table else own: inner[own] for own in inner}
        else:
            table[name] = cells
    return table


def _are_vectors(lists: list[Any]) -> bool:
    """A table's columns differ in kind, such as ids and fractions, and vectors do not."""
    if not all(isinstance(own, np.ndarray) or set(map(type, own)) <= {int, float} for own in lists):
        return False
    return len({isinstance(own, np.ndarray) or float in map(type, own) for own in lists if any(own)}) == 1


def _values(text: str, path: Path) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=lambda pairs: {name: _compact(own) for name, own in pairs}), 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: the JSON is truncated or damaged ({error.msg})") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path} holds JSON that is nested too deeply, or an endless number") from None
        yield _compact(value)


def _flat(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def _compact(value: Any) -> Any:
    """As an array, a list of floats takes a quarter of the memory."""
    return np.array(value) if isinstance(value, list) and set(map(type, value)) == {float} else value
