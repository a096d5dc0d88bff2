"""Finds ids in a column, also where the two spell a file's name differently."""

import re
import unicodedata
from collections import Counter, defaultdict

FoundRows = list[int | None]  # for each id, the row that holds it
_EXTENSION = re.compile(r"\.[a-z]\w{1,4}$", re.IGNORECASE)


def look_up(ids: list[str], cells: list[str]) -> FoundRows:
    index = {_composed(cell): row for row, cell in enumerate(cells)} | {cell: row for row, cell in enumerate(cells)}
    rows = [index.get(value, index.get(_composed(value))) for value in ids]
    if None in rows and any("/" in name or "\\" in name or _EXTENSION.search(name) for name in (ids[0], cells[0])):
        as_files = _look_up_files(ids, cells)
        return as_files if as_files.count(None) < rows.count(None) else rows
    return rows


def _look_up_files(ids: list[str], cells: list[str]) -> FoundRows:
    """Two names match if one ends with the other, extensions aside. A name that matches several matches none."""
    whole, by_tail = defaultdict(set), defaultdict(set)
    for row, cell in enumerate(cells):
        tails = _tails(cell)
        whole[tails[0]].add(row)
        for tail in tails:
            by_tail[tail].add(row)
    rows: FoundRows = []
    for name in ids:
        # What follows the dot in St.Louis is no extension, if there is a St.Louis.png.
        tails = _tails(f"{name}.png" if by_tail.get(name) else name)
        found = whole.get(tails[0]) or by_tail[tails[0]].union(*(whole.get(tail, ()) for tail in tails))
        rows.append(min(found) if len(found) == 1 else None)
    uses = Counter(rows)
    return [row if uses[row] == 1 else None for row in rows]


def _tails(name: str) -> list[str]:
    """a/b/c.png gives a/b/c, b/c and c."""
    parts = _EXTENSION.sub("", _composed(name)).replace("\\", "/").removeprefix("./").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)
