"""Finds which rows of several files are the same point. Position is used only if no column can join them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column
from pnka.formats.format import NamedRows
from pnka.formats.reading import NO_ID
from pnka.formats.tables.roles import find_id

MIN_SHARED = 3


class Evidence(IntEnum):
    """How surely equal values in some columns mean the same point."""

    POSITION = 0
    NUMBERS = 1  # distinct whole numbers, under a name that does not say what they are
    INDEX = 2
    TEXT = 3
    ID = 4


def evidence_of(keys: Sequence[Column]) -> Evidence:
    if len(keys) < 2 or _only_count_rows(keys):
        return Evidence.POSITION
    if all(key.kind is not Cell.WHOLE for key in keys):
        return Evidence.ID if any(key.is_named_as_id for key in keys) else Evidence.TEXT
    if any(key.is_row_number for key in keys):
        return Evidence.INDEX if all(key.is_row_number for key in keys) else Evidence.NUMBERS
    return Evidence.ID if any(key.is_named_as_id or key.is_index for key in keys) else Evidence.NUMBERS


def _only_count_rows(keys: Sequence[Column]) -> bool:
    if not all(key.is_counter for key in keys):
        return False
    starts = {key.numbers[0] for key in keys}
    # R counts rows from 1 and pandas from 0.
    return len(starts) == 1 or (starts == {0, 1} and any(key.is_row_number for key in keys))


@dataclass(frozen=True, eq=False)
class Pairing:
    """One way to pair the rows.

    Attributes:
        keys: For each file, the column whose values name its rows; None if its rows are taken in order.
        lengths: The number of rows in each file.
    """

    keys: list[Column | None]
    lengths: list[int]

    @property
    def present(self) -> list[Column]:
        return [key for key in self.keys if key is not None]

    @property
    def evidence(self) -> Evidence:
        return evidence_of(self.present)

    @property
    def strength(self) -> tuple[Evidence, bool]:
        """Among equal evidence, columns of one name are the better."""
        return self.evidence, len({key.name for key in self.present}) == 1

    @cached_property
    def ids(self) -> list[list[str]]:
        """Each file's ids. A file without any takes those of the first that has them."""
        borrowed = self.present[0].text if self.present else [str(row) for row in range(self.lengths[0])]
        in_order = self.evidence is Evidence.POSITION and len(set(self.lengths)) == 1
        return [borrowed if key is None or in_order else key.text for key in self.keys]

    @cached_property
    def rows(self) -> np.ndarray:
        """(files, points): where each file has the points that all have, in the first file's order."""
        indices = [dict(zip(ids, range(len(ids)), strict=True)) for ids in self.ids]
        rows = np.array([[index.get(value, -1) for value in self.ids[0]] for index in indices])
        return rows[:, (rows >= 0).all(axis=0)]

    @property
    def missing(self) -> int:
        """How many of the first file's points another file lacks, and so are not scored."""
        return self.lengths[0] - self.rows.shape[1]

    def agrees_with(self, other: "Pairing") -> bool:
        """Whether every pair of `other` is one of ours."""
        ours = np.full((len(self.keys), self.lengths[0]), -1)
        ours[:, self.rows[0]] = self.rows
        return np.array_equal(ours[:, other.rows[0]], other.rows)

    @property
    def titles(self) -> str:
        return " and ".join(dict.fromkeys(key.title for key in self.present))

    def __str__(self) -> str:
        if self.evidence is Evidence.POSITION:
            return "by position"
        return f"joined by {self.titles}" + (", and by position where a file has no ids" if None in self.keys else "")


def pair_rows(files: list[NamedRows], paths: list[str], id_column: str | None = None) -> Pairing:
    """Join the files by their own ids, unless a column that is better evidence contradicts those.

    `id_column` is the user's choice, which is never overruled.
    """
    own = Pairing([file.id_column for file in files], [len(file.values) for file in files])
    _require_distinct([key if key and not key.is_index else None for key in own.keys], paths)
    is_named = [key is not None and key.name == id_column for key in own.keys]
    rivals = [] if id_column == NO_ID else _rivals(files, is_named)
    rival = max(rivals, key=lambda pairing: (pairing.strength, pairing.rows.shape[1]), default=None)
    pairing = rival if rival and _overrules(rival, own) else own

    _require_usable(pairing, paths)
    _warn_of_unpaired(pairing, paths)
    if id_column == NO_ID:
        _warn_of_ignored_ids(files, paths)
    elif id_column is None:
        if pairing is not own and pairing.evidence is Evidence.NUMBERS:
            warn(
                f"The rows are {pairing}, which holds the same distinct numbers in another order. "
                f"If those are not ids, name the right column with --id-column ({NO_ID} pairs rows by position)."
            )
        for number in range(1, len(files)):
            _warn_of_disagreement(pairing, files, paths, number)
    return pairing


def _require_distinct(keys: list[Column | None], paths: list[str]) -> None:
    for key, path in zip(keys, paths, strict=True):
        if key is not None and key.distinct_share < 1:
            repeated, count = Counter(key.text).most_common(1)[0]
            is_in_order = all(other is None or other.text == key.text for other in keys)
            raise InputError(
                f"{path} has the id {repeated[:60]!r} {count} times in {key.title}. Keep one row for each id (a "
                "DistributedSampler pads with repeats), or name another column with --id-column"
                + (f" ({NO_ID} pairs rows by position)." if is_in_order or not key.could_be_ids else ".")
            )


def _rivals(files: list[NamedRows], is_named: list[bool]) -> list[Pairing]:
    """Every way to join the files by columns that hold the same values."""
    candidates = [
        file.labels[:1] if named else [key for key in file.labels if _could_join(key)]
        for file, named in zip(files, is_named, strict=True)
    ]
    anchor = next((keys for keys in candidates if keys), [])
    lengths = [len(file.values) for file in files]
    rivals = []
    for key in anchor:
        keys = [key if others is anchor else _partner(key, others) for others in candidates]
        # A file that has ids of its own is never reduced to its order.
        unjoined = [file for file, partner in zip(files, keys, strict=True) if partner is None]
        if all(
            len(file.values) == len(key) and (not file.id_column or file.id_column.is_position) for file in unjoined
        ):
            rivals.append(Pairing(keys, lengths))
    return [rival for rival in rivals if rival.evidence > Evidence.POSITION and rival.rows.shape[1] >= MIN_SHARED]


def _could_join(key: Column) -> bool:
    return key.could_be_ids and key.distinct_share == 1 and not (key.is_named_as_label and key.kind is Cell.WHOLE)


def _partner(key: Column, others: list[Column]) -> Column | None:
    """The column of another file that holds the values of `key`."""
    values = set(key.text)
    for other in sorted(others, key=lambda other: other.name != key.name):
        share = len(values.intersection(other.text)) / min(len(key), len(other))
        # Small whole numbers coincide by chance.
        if key.kind is not Cell.WHOLE or all(column.is_named_as_id or column.is_index for column in (key, other)):
            fits = share >= 0.5
        else:
            fits = share == 1 and (other.name == key.name or not (key.is_position or other.is_position))
        if fits:
            return other
    return None


def _overrules(rival: Pairing, own: Pairing) -> bool:
    lengths_fit = list(map(len, own.ids)) == own.lengths
    if any(key.distinct_share < 1 for key in own.present) or not lengths_fit or own.rows.shape[1] < MIN_SHARED:
        return True
    return rival.strength > own.strength and (None in own.keys or not own.agrees_with(rival))


def _require_usable(pairing: Pairing, paths: list[str]) -> None:
    _require_distinct(pairing.keys, paths)
    lender = next((number for number, key in enumerate(pairing.keys) if key), 0)
    for number, key in enumerate(pairing.keys):
        first, second = sorted((lender, number))
        require(
            key is not None or pairing.lengths[first] == pairing.lengths[second],
            f"{paths[first]} has {pairing.lengths[first]} rows and {paths[second]} has {pairing.lengths[second]}. "
            "Without ids to join them by, both need one row for each point, in the same order.",
        )
    for length, path in zip(pairing.lengths, paths, strict=True):
        require(length >= MIN_SHARED, f"{path} has {length} rows, and at least {MIN_SHARED} are needed")
    starts = "; ".join(f"{path} starts with {ids[0][:60]!r}" for path, ids in zip(paths, pairing.ids, strict=True))
    require(
        pairing.rows.shape[1] >= MIN_SHARED,
        f"The files have {pairing.rows.shape[1]} ids in common, and at least {MIN_SHARED} are needed ({starts}). "
        f"Name the column to join by with --id-column ({NO_ID} pairs rows by position).",
    )


def _warn_of_unpaired(pairing: Pairing, paths: list[str]) -> None:
    has_real_ids = any(not key.is_position for key in pairing.present)
    for key, ids, rows, path in zip(pairing.keys, pairing.ids, pairing.rows, paths, strict=True):
        if key is None and has_real_ids:
            warn(f"{path} has no ids, so its rows are paired by position")
        if len(ids) > len(rows):
            example = ids[np.setdiff1d(np.arange(len(ids)), rows)[0]][:60]
            warn(f"{len(ids) - len(rows):,} ids of {path} are not in every file and are left out, such as {example!r}")


def _warn_of_ignored_ids(files: list[NamedRows], paths: list[str]) -> None:
    """Rows are paired by position as the user asked, but the same ids in other places show that to be wrong."""
    first, *others = (find_id(file.others, None) for file in files)
    for other, path in zip(others, paths[1:], strict=True):
        if first is None or other is None or evidence_of([first, other]) is Evidence.POSITION:
            continue
        shared = set(first.text) & set(other.text)
        if moved := sum(own != theirs and own in shared for own, theirs in zip(first.text, other.text, strict=True)):
            warn(
                f"The ids in {first.title} disagree with the positions: {moved:,} stand in other rows of {path} than "
                f"of {paths[0]}. To join by them, keep one row for each id and drop --id-column."
            )


def _warn_of_disagreement(pairing: Pairing, files: list[NamedRows], paths: list[str], number: int) -> None:
    """A column that cannot join the rows, such as a label, can still show that they are paired wrongly."""
    theirs = {column.name: column for column in files[number].others if column.name}
    for column in files[0].others:
        other = theirs.get(column.name)
        if other is None or column.kind not in (Cell.TEXT, Cell.WHOLE) or column.name.lower().startswith("pred"):
            continue
        left, right = [column.text[row] for row in pairing.rows[0]], [other.text[row] for row in pairing.rows[number]]
        differing = sum(map(str.__ne__, left, right))
        names_points = column.kind is Cell.TEXT and column.could_be_ids
        is_reordered = Counter(left) == Counter(right) and not (column.is_counter and other.is_counter)
        if pairing.evidence >= Evidence.TEXT:
            is_suspect = is_reordered and names_points
        else:
            is_suspect = is_reordered or ((names_points or column.is_named_as_label) and 4 * differing > len(left))
        if differing and is_suspect:
            warn(
                f"The rows are paired {str(pairing).removeprefix('joined ')}, but then {column.title} differs between "
                f"{paths[0]} and {paths[number]} for {differing:,} points. If the files are not in the same order, "
                "give them a column of distinct ids, or name it with --id-column."
            )
            return
