"""Finds which rows of several files or tables are the same point.

Rows are joined by their ids, or by a column that is better evidence, and are otherwise paired by position. Whatever
speaks against that pairing refuses it, until the user insists with `id_column`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column, without
from pnka.formats.format import NamedRows
from pnka.formats.reading import NO_ID, id_option
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.points.lookup import Evidence, evidence_of, is_reordered
from pnka.points.metadata import Metadata
from pnka.points.points import Points

_BY_POSITION = f"If the rows are in the same order all the same, pass {id_option(NO_ID)}."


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

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.present)

    @property
    def rests_on_order(self) -> bool:
        """Ids that count 0, 1, 2 are still ids, if every file calls them that. An index that does so is none."""
        if None in self.keys:
            return True
        return self.evidence is Evidence.POSITION and not all(key.is_named_as_real_id for key in self.present)

    @cached_property
    def rows(self) -> np.ndarray:
        """(files, points): where each file has the points that all have, in the first file's order."""
        if not self.present or (self.evidence is Evidence.POSITION and len(set(self.lengths)) == 1):
            return np.tile(np.arange(self.lengths[0]), (len(self.keys), 1))
        # A file without ids takes those of the first that has them.
        ids = [(key or self.present[0]).text for key in self.keys]
        found = []
        for own_ids in ids:
            row_of = {name: row for row, name in enumerate(own_ids)}
            found.append([row_of.get(name, -1) for name in ids[0]])
        rows = np.array(found)
        return rows[:, (rows >= 0).all(axis=0)]

    @property
    def shared(self) -> int:
        """How many points every file has."""
        return self.rows.shape[1]

    @property
    def moves_rows(self) -> bool:
        """Whether it differs from pairing by position."""
        return len(set(self.lengths)) > 1 or not all(np.array_equal(own, range(self.lengths[0])) for own in self.rows)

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

    def aligned(self, matrices: Sequence[Matrix]) -> list[Matrix]:
        """Each with the shared points only, in the first one's order."""
        return [
            matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix.select(rows)
            for matrix, rows in zip(matrices, self.rows, strict=True)
        ]

    def points(self, first: NamedRows, named: Points | None = None) -> Points:
        """The shared points, with the first file's other columns. `named` has other ids for all that file's rows."""
        if named is None and self.present:
            ids = self.present[0]
            named = Points.of([ids], anonymous=ids.is_index and ids.is_position)
        elif named is None:
            named = Points.numbered(self.lengths[0])
        points = named.with_file_columns(without(first.labels, self.keys[:1]))
        points = replace(points, missing=self.lengths[0] - self.shared, disorder=first.disorder)
        return points.select(self.rows[0]) if points.missing else points

    def described(
        self, points: Points, metadata: Metadata | None, id_column: str | None, encoding: str | None = None
    ) -> Points:
        """With the metadata. The option that takes it in order is advised only if it leaves the pairing as it is."""
        insisting = "" if metadata is None or self.moves_rows else f" Or take it in order with {id_option(NO_ID)}."
        return points.described_by(metadata, id_column, encoding, insisting)


def pair_rows(files: list[NamedRows], names: list[str], id_column: str | None = None) -> Pairing:
    """Join the files by their own ids, unless a column that is better evidence contradicts those.

    Args:
        names: What messages call the files.
        id_column: The user's choice, which is never overruled. "none" pairs the rows by position.

    Raises:
        InputError: The rows cannot be paired, or something in the files speaks against the pairing.
    """
    lengths = [len(file.values) for file in files]
    if id_column == NO_ID:
        in_order = Pairing([None] * len(files), lengths)
        _require_usable(in_order, names)
        return in_order

    own = Pairing(_own_keys(files), lengths)
    _require_distinct([key if key and not key.is_index else None for key in own.keys], names)
    rival = max(_rivals(files, id_column), key=_strength, default=None)
    pairing = rival if rival and _overrules(rival, own) else own
    _require_usable(pairing, names)

    is_chosen = len(pairing.present) > 1 and any(key.flag_name == id_column for key in pairing.present)
    if not is_chosen:
        _require_sure_keys(pairing, names, is_guess=pairing is not own)
        for number in range(1, len(files)):
            _require_agreement(pairing, files, names, number)
    if None in pairing.keys or (pairing.rests_on_order and not is_chosen):
        _require_known_order(pairing, files, names)
    _warn_of_unpaired(pairing, names)
    return pairing


def _own_keys(files: list[NamedRows]) -> list[Column | None]:
    """Each file's ids, unless they are an index that can join nothing."""
    keys = [file.id_column for file in files]
    present = [key for key in keys if key is not None]
    return [None if key and key.is_index and _is_idle(key, without(present, [key])) else key for key in keys]


def _is_idle(index: Column, others: list[Column]) -> bool:
    if index.distinct_share < 1:  # as pd.concat leaves it
        return all(other.text == index.text for other in others)
    # One table's rows were numbered afresh, and another's kept the numbers that they had in a larger one.
    kept = [other for other in others if other.is_index and other.kind is Cell.WHOLE and len(other) == len(index)]
    is_fresh = index.is_row_number and index.is_position
    return is_fresh and any(not other.is_position and set(other.text) != set(index.text) for other in kept)


def _rivals(files: list[NamedRows], id_column: str | None) -> list[Pairing]:
    """Every way to join the files by columns that hold the same values."""
    candidates = []
    for file in files:
        is_chosen = file.id_column is not None and file.id_column.flag_name == id_column
        candidates.append(file.labels[:1] if is_chosen else list(filter(_could_join, file.labels)))
    leading = next((columns for columns in candidates if columns), [])

    rivals = []
    for key in leading:
        keys = [key if columns is leading else _partner(key, columns) for columns in candidates]
        unjoined = [file for file, partner in zip(files, keys, strict=True) if partner is None]
        if all(len(file.values) == len(key) and not _has_real_ids(file) for file in unjoined):
            rivals.append(Pairing(keys, [len(file.values) for file in files]))
    return [rival for rival in rivals if rival.evidence > Evidence.POSITION and rival.shared >= MIN_ROWS]


def _has_real_ids(file: NamedRows) -> bool:
    return file.id_column is not None and not file.id_column.is_position


def _could_join(column: Column) -> bool:
    is_class_number = column.is_named_as_label and column.kind is Cell.WHOLE
    return column.could_be_ids and column.distinct_share == 1 and not is_class_number


def _partner(key: Column, others: list[Column]) -> Column | None:
    """The column of another file that holds the values of `key`, by preference one of the same name."""
    values = set(key.text)
    for other in sorted(others, key=lambda other: other.name != key.name):
        share = len(values.intersection(other.text)) / min(len(key), len(other))
        counts_rows = key.is_position or other.is_position
        are_named = all(column.is_named_as_id or column.is_index for column in (key, other))
        # Small whole numbers coincide by chance, so nothing less than all of them may match.
        if key.kind is Cell.WHOLE and not are_named:
            fits = share == 1 and (other.name == key.name or not counts_rows)
        elif counts_rows and (key.is_row_number or other.is_row_number):
            fits = share == 1
        else:
            fits = share >= 0.5
        if fits:
            return other
    return None


def _strength(pairing: Pairing) -> tuple[Evidence, bool, int]:
    """Among equal evidence, columns of one name are the better, and then those that join more rows."""
    have_one_name = len({key.name for key in pairing.present}) == 1
    return pairing.evidence, have_one_name, pairing.shared


def _overrules(rival: Pairing, own: Pairing) -> bool:
    has_repeats = any(key.distinct_share < 1 for key in own.present)
    lacks_ids = None in own.keys
    if has_repeats or (lacks_ids and len(set(own.lengths)) > 1) or own.shared < MIN_ROWS:
        return True
    is_stronger = _strength(rival)[:2] > _strength(own)[:2]
    return is_stronger and (lacks_ids or not own.agrees_with(rival))


def _require_distinct(keys: list[Column | None], names: list[str]) -> None:
    for key, name in zip(keys, names, strict=True):
        if key is None or key.distinct_share == 1:
            continue
        repeated, count = Counter(key.text).most_common(1)[0]
        is_in_order = all(other is None or other.text == key.text for other in keys)
        by_position = f" ({NO_ID} pairs rows by position)" if is_in_order else ""
        raise InputError(
            f"{name} has the id {repeated[:60]!r} {count} times in {key.title}. Keep one row for each id (a "
            f"DistributedSampler pads with repeats), or name another column with --id-column{by_position}. "
            "In Python, that is id_column=."
        )


def _require_usable(pairing: Pairing, names: list[str]) -> None:
    _require_distinct(pairing.keys, names)
    lender = next((number for number, key in enumerate(pairing.keys) if key), 0)
    for number, key in enumerate(pairing.keys):
        if key is None:
            _require_equally_long(pairing, names, *sorted((lender, number)))
    for length, name in zip(pairing.lengths, names, strict=True):
        require(length >= MIN_ROWS, f"{name} has {length} rows, and at least {MIN_ROWS} are needed")
    if pairing.shared < MIN_ROWS:
        keyed = [(name, key) for name, key in zip(names, pairing.keys, strict=True) if key]
        starts = "; ".join(f"{name} starts with {key.text[0][:60]!r}" for name, key in keyed)
        raise InputError(
            f"The inputs have {pairing.shared} ids in common, and at least {MIN_ROWS} are needed ({starts}). Name the "
            f"column to join by with --id-column ({NO_ID} pairs rows by position). In Python, that is id_column=."
        )


def _require_equally_long(pairing: Pairing, names: list[str], first: int, second: int) -> None:
    require(
        pairing.lengths[first] == pairing.lengths[second],
        f"{names[first]} has {pairing.lengths[first]} rows and {names[second]} has {pairing.lengths[second]}. "
        "Without ids to join them by, both need one row for each point, in the same order.",
    )


def _require_sure_keys(pairing: Pairing, names: list[str], is_guess: bool) -> None:
    """Whole numbers can match without being ids: as ranks, by chance, or as counts that start from 0 and from 1."""
    keys = pairing.present
    if pairing.evidence is Evidence.POSITION:
        for number in range(1, len(names) if pairing.rests_on_order else 0):
            _require_equally_long(pairing, names, 0, number)
        return
    are_plain_numbers = pairing.evidence is Evidence.NUMBERS
    all_count_rows = all(key.holds_row_numbers for key in keys)
    ways_out = f"If they are ids, pass {id_option(keys[0].flag_name)}. {_BY_POSITION}"
    if are_plain_numbers or all_count_rows:
        require(
            pairing.shared == min(pairing.lengths),
            f"The numbers in {pairing.titles} are not the same in {' and '.join(names)}, and may not be ids. "
            f"{ways_out}",
        )
    could_be_ranks = all_count_rows or keys[0].may_differ_between_models
    require(
        not (is_guess and are_plain_numbers and could_be_ranks and pairing.moves_rows),
        f"{' and '.join(names)} have the same numbers in {pairing.titles}, in another order. {ways_out}",
    )


def _require_known_order(pairing: Pairing, files: list[NamedRows], names: list[str]) -> None:
    """Of the files whose order counts: those without ids, and the first with ids, which lends them its own."""
    joined = [] if pairing.evidence is Evidence.POSITION else pairing.present[1:]
    for file, key, name in zip(files, pairing.keys, names, strict=True):
        if key in joined:
            continue
        require(
            not file.disorder,
            f"The rows of {name} would be paired by position, but {file.disorder}. Number the parts in the order of "
            f"their rows, or save ids in every file. If the order of the names is right, pass {id_option(NO_ID)}.",
        )
        for column in filter(lambda own: own.shows_another_order, file.labels):
            require(
                all(any(own.text == column.text for own in other.labels) for other in files),
                f"The rows of {name} would be paired by position, but {column.title} numbers them in another order. "
                f"Sort them by it, or give every input that column. {_BY_POSITION}",
            )


def _require_agreement(pairing: Pairing, files: list[NamedRows], names: list[str], number: int) -> None:
    """A column that cannot join the rows, such as a label, can still show that they are paired wrongly."""
    first, second = files[0], files[number]
    theirs = {column.name.casefold(): column for column in without(second.labels, pairing.keys) if column.name}
    for column in without(first.labels, pairing.keys):
        other = theirs.get(column.name.casefold())
        if other is None or not _describes_the_points(column, other):
            continue
        left = [column.text[row] for row in pairing.rows[0]]
        right = [other.text[row] for row in pairing.rows[number]]
        differing = sum(own != their for own, their in zip(left, right, strict=True))
        is_embedded_text = bool(first.made and second.made) and column.name == "text"
        if differing and (is_embedded_text or _speaks_against(pairing, column, left, right, differing)):
            insisting = NO_ID if pairing.evidence is Evidence.POSITION else pairing.present[0].flag_name
            raise InputError(
                f"The rows would be paired {str(pairing).removeprefix('joined ')}, but then {column.title} differs "
                f"between {names[0]} and {names[number]} for {differing:,} of {len(left):,} points. If they are not in "
                "the same order, give them a column of distinct ids, or name it with --id-column. If the pairing is "
                f"right, pass {id_option(insisting)}."
            )


def _describes_the_points(column: Column, other: Column) -> bool:
    """As opposed to a model's output, or a count of one file's rows."""
    counts_rows = column.holds_row_numbers or (column.is_counter and other.is_counter)
    return column.kind is not Cell.VECTOR and not column.may_differ_between_models and not counts_rows


def _speaks_against(pairing: Pairing, column: Column, left: list[str], right: list[str], differing: int) -> bool:
    """The same values in other places do. Unless ids vouch for the pairing, so do names or labels that differ much."""
    is_name_or_label = column.is_named_as_label or (column.kind is Cell.TEXT and column.could_be_ids)
    if pairing.evidence >= Evidence.TEXT:
        return is_name_or_label and is_reordered(left, right)
    return is_reordered(left, right) or (is_name_or_label and 4 * differing > len(left))


def _warn_of_unpaired(pairing: Pairing, names: list[str]) -> None:
    for key, rows, name in zip(pairing.keys, pairing.rows, names, strict=True):
        if key is not None and len(key) > len(rows):
            unpaired = np.setdiff1d(np.arange(len(key)), rows)
            example = key.text[unpaired[0]][:60]
            warn(f"{len(unpaired):,} ids of {name} are not in every file and are left out, such as {example!r}")
