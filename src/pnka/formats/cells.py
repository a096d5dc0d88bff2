"""What a cell of text holds: a number, a whole vector, or neither."""

import math
import re
from collections.abc import Sequence
from os.path import commonprefix

import numpy as np

MINUS = "\N{MINUS SIGN}"
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "?", "-", "."}  # in lower case
RAW_BYTES = "(raw bytes)"  # stands for the cells of a column that holds neither text nor numbers
_TRUTH = {"true": "1", "false": "0"}
_NUMBER = rf"[+{MINUS}-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+{MINUS}-]?\d+)?|nan|inf(?:inity)?)"
_PLAIN_NUMBER = re.compile(_NUMBER, re.IGNORECASE | re.ASCII)
_DRESSED_NUMBER = re.compile(rf"\W?[+{MINUS}-]?\d+(?:[\s.,']\d{{3}})*(?:[.,]\d+)?(?:[eE][+-]?\d+)?\W*")
# How Python, NumPy, torch and R print a list: tensor([...], device='cuda:0'), [np.float32(0.5), ...], c(...).
_PRINTED_AROUND_NUMBERS = re.compile(r",\s*[a-z_]+=.*|\b(?:tensor|array|c|n(?:um)?py?\.\w+)\(", re.DOTALL)
_PUNCTUATION = str.maketrans(dict.fromkeys("[](){},;|", " ") | {MINUS: "-"})
_NUMBERS = re.compile(rf"\s*(?:(?:{_NUMBER}|\.\.\.)(?:\s+|\Z))++", re.IGNORECASE | re.ASCII)
_LEADING_COUNT = re.compile(r"\d{1,18}(?![A-Za-z\d])", re.ASCII)


def to_number(cell: str, decimal: str = ".") -> float:
    """NaN if the cell holds none."""
    cell = _unwrapped(cell.strip())
    if not is_number(cell) or ("," if decimal == "." else ".") in cell:
        return math.nan
    return float(cell.replace(",", ".").replace(MINUS, "-"))


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return _PLAIN_NUMBER.fullmatch(cell.replace(",", ".")) is not None


def is_fraction(cell: str) -> bool:
    return ("." in cell or "," in cell) and is_number(cell)


def looks_numeric(cell: str) -> bool:
    """Also true of numbers that cannot be used as they stand, such as 5% and 1.234,5."""
    return is_number(_unwrapped(cell)) or _DRESSED_NUMBER.fullmatch(cell) is not None


def is_vector(cell: str) -> bool:
    if cell.startswith("[") and cell.endswith("]") and is_number(cell[1:-1]):
        return True
    numbers = _bare(cell)
    return not looks_numeric(cell) and _NUMBERS.fullmatch(numbers) is not None and len(numbers.split()) > 1


def is_data(cell: str) -> bool:
    return looks_numeric(cell) or is_vector(cell)


def to_vector(cell: object) -> np.ndarray | None:
    """The numbers of a cell that holds a list, or the text of one. None if it holds anything else."""
    if isinstance(cell, str):
        cell = _bare(cell).split()
    elif not isinstance(cell, list | np.ndarray):
        return None
    elif isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return cell.ravel()
    try:
        return np.array(list(cell), dtype=np.float64).ravel()
    except (TypeError, ValueError):
        return None


def common_start(names: Sequence[str]) -> str:
    return commonprefix(list(names))  # noqa: RUF071, as characters are meant


def numbering(names: Sequence[str]) -> list[int] | None:
    """The numbers that follow the names' common start, as in doc_7 or part-00012.csv. None if a name has none."""
    start = len(common_start(names).rstrip("0123456789"))
    numbers = []
    for name in names:
        found = _LEADING_COUNT.match(name, start)
        if found is None:
            return None
        numbers.append(int(found[0]))
    return numbers


def encodable(text: str) -> str:
    """A lone surrogate, from JSON or from a file name that is not UTF-8, becomes its escape. pandas cannot hold one."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _unwrapped(cell: str) -> str:
    """True is 1, and tensor(0.5) is 0.5."""
    if cell[:1].isalpha() and cell.endswith(")") and "[" not in cell:
        return _bare(cell).strip()
    return _TRUTH.get(cell.lower(), cell) if len(cell) <= 5 else cell


def _bare(cell: str) -> str:
    return (_PRINTED_AROUND_NUMBERS.sub(" ", cell) if "(" in cell else cell).translate(_PUNCTUATION)
