"""Reads the columns of JSON lines, or of a JSON list of records."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.formats.columns import Column, as_columns

JSON_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[-+.,\deE ]+\]\s*\n\s*\[)')
_NEXT_VALUE = re.compile(r"\S")


def read_records(text: str, path: Path) -> list[Column]:
    records = list(_values(text, path))
    require(records, f"{path} is empty")
    if len(records) == 1:
        require(
            isinstance(records[0], list),
            f"{path} holds one JSON object, where each point needs its own. "
            'In pandas, save it with to_json(orient="records", lines=True).',
        )
        records = records[0]
    return as_columns(pd.DataFrame([own if isinstance(own, dict) else {"vector": own} for own in records]), path)


def _values(text: str, path: Path) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_flat_record), 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: the JSON is truncated or damaged ({error.msg})") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path} holds JSON that is nested too deeply, or an endless number") from None
        yield _compact(value)


def _flat_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        if isinstance(value, dict):
            record |= {f"{name}.{inner}": cell for inner, cell in value.items()}
        else:
            record[name] = _compact(value)
    return record


def _compact(value: Any) -> Any:
    """As an array, a list of floats takes a quarter of the memory."""
    return np.array(value) if isinstance(value, list) and set(map(type, value)) == {float} else value
