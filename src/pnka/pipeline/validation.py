"""Config values as checked dataclasses. Their annotations give the ranges, and pydantic enforces them."""

import functools
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pnka.errors import InputError

Checked = TypeVar("Checked")
_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
_PLAIN_WORDS = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "greater than": "above",
    "less than": "below",
}


def validated(kind: type[Checked], values: Any, *path: str) -> Checked:
    """`values` as a `kind`. An error names the key in full, after `path`."""
    try:
        return _adapter(kind).validate_python([values])[0]  # type: ignore[arg-type]
    except ValidationError as failure:
        error = failure.errors()[0]
    keys = [*path, *map(str, error["loc"][1:])]
    if error["type"] == "value_error":  # from a __post_init__, whose messages begin with the field
        raise InputError(".".join([*keys, str(error["ctx"]["error"])]))
    problem = {"unexpected_keyword_argument": "is not a setting", "missing": "must be set"}.get(error["type"])
    if problem is None:
        problem = error["msg"].partition(", unable")[0]
        for theirs, ours in _PLAIN_WORDS.items():
            problem = problem.replace(theirs, ours)
        problem += f", not {error['input']!r}"
    raise InputError(f"{'.'.join(keys)} {problem}")


@functools.cache
def _adapter(kind: type) -> TypeAdapter:
    """Of a list, since pydantic takes rules for a plain dataclass only from a container around it."""
    return TypeAdapter(list[kind], config=_RULES)  # type: ignore[valid-type]
