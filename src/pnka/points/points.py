"""What is known of the points, whichever features they are scored by, and which of them a user means."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.formats.columns import Column
from pnka.formats.reading import NO_ID
from pnka.points.amounts import typed_columns
from pnka.points.groups import category_names, group_names, require_columns
from pnka.points.join import Joined, join
from pnka.points.lookup import is_reordered
from pnka.points.metadata import Metadata, as_list, read_metadata
from pnka.points.thumbnails import Thumbnails


@dataclass(frozen=True, eq=False)
class Points:
    """N points, drawn from a source such as a file's rows or a data set.

    Attributes:
        columns: (N, any) labels, texts, predictions and metadata.
        keys: The columns that name the source's rows, the ids first. Metadata is joined to these.
        rows: (N,) each point's row in the source. The tokens of one text share theirs.
        renamed: The ids, if they are not simply the first key's cells.
        anonymous: The ids only count the rows, and give way to those of metadata.
        reordered: The metadata came in another order than the source.
        disorder: Why the source's order is unknown, as a shuffling loader's is. Empty if it is known.
        missing: How many more points A has, which another file lacks.
        facts: How the points and their features were come by, in the order to show it.
        cautions: The warnings that were given on the way.
        files: What was read, which saving never overwrites.
    """

    columns: pd.DataFrame
    keys: list[Column]
    rows: np.ndarray
    renamed: list[str] | None = None
    anonymous: bool = False
    reordered: bool = False
    disorder: str = ""
    missing: int = 0
    pictures: Thumbnails | None = None
    facts: dict[str, str] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, keys: list[Column], anonymous: bool = False) -> "Points":
        """Points that the first of these columns names."""
        count = len(keys[0])
        no_columns = pd.DataFrame(index=range(count))
        return cls(no_columns, keys, np.arange(count), anonymous=anonymous)

    @classmethod
    def numbered(cls, count: int, anonymous: bool = True) -> "Points":
        """Points that have only a position."""
        return cls.of([Column("", np.arange(count), is_index=True, is_implied=True)], anonymous)

    @classmethod
    def named(cls, ids: Iterable[object]) -> "Points":
        return cls.of([Column.of_text("id", [str(name) for name in as_list(ids)])])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> list[str]:
        """Row numbers become text only once this is asked for, since a million of them take 64 MB."""
        return self.keys[0].text if self.renamed is None else self.renamed

    def id_of(self, row: int) -> str:
        return self.ids[row]

    def select(self, rows: Sequence[int] | np.ndarray) -> "Points":
        """Some of the points, in any order and with repeats. Pictures are to be added afterward."""
        columns = self.columns.iloc[rows].reset_index(drop=True)
        return replace(self, renamed=[self.ids[row] for row in rows], columns=columns, rows=self.rows[rows])

    def with_columns(self, columns: Mapping[str, Any] | pd.DataFrame) -> "Points":
        """Each has a value for every point, in order, and replaces any column of its name."""
        # A Series would be aligned by its index.
        added = {name: own.array if isinstance(own, pd.Series) else own for name, own in columns.items()}
        return replace(self, columns=pd.DataFrame({**self.columns, **added}, index=range(len(self))))

    def with_file_columns(self, columns: Sequence[Column]) -> "Points":
        """The other columns of the points' own file. Metadata may be joined by any that has distinct values."""
        distinct = [column for column in columns if column.could_be_ids and column.distinct_share == 1]
        return replace(self, keys=[*self.keys, *distinct]).with_columns(typed_columns(columns))

    def noting(
        self, facts: Mapping[str, str] | None = None, cautions: Iterable[str] = (), files: Iterable[Path] = ()
    ) -> "Points":
        """With more `facts`, `cautions` and `files`."""
        return replace(
            self,
            facts={**self.facts, **(facts or {})},
            cautions=tuple(dict.fromkeys((*self.cautions, *cautions))),
            files=(*self.files, *(path.absolute() for path in files)),
        )

    def described_by(
        self, metadata: Metadata | None, id_column: str | None = None, encoding: str | None = None, insisting: str = ""
    ) -> "Points":
        """Add the columns of a table, by the column that holds the ids or else in the source's order.

        Args:
            metadata: A file, a DataFrame, a Series or a dict of columns.
            id_column: The column to join by, if the table has it, or "none" to take the rows in order.
            encoding: That of a file which is not Unicode.
            insisting: A further way out for a refusal, where the caller has an option that sets `id_column`.

        Raises:
            InputError: The rows can be neither joined nor taken in order, or something speaks against their order.
        """
        table = None if metadata is None else read_metadata(metadata, self.keys, id_column, encoding)
        if table is None:
            return self
        joined = join(table, self.keys, self.rows, id_column)
        takes_ids = self.anonymous and joined.ids is not None
        columns = table.values(joined.rows, leaving=joined.ids if takes_ids else joined.key)
        if id_column != NO_ID and (doubt := joined.doubt or self._doubt_about(joined, columns, table.name)):
            raise InputError(doubt + insisting)

        points = replace(self, reordered=joined.rows != self.rows.tolist())
        if takes_ids and joined.ids is not None:
            points = replace(
                points, renamed=[joined.ids.text[row] for row in self.rows], keys=[joined.ids], anonymous=False
            )
        if "text" in self.columns:  # it is what the models read
            columns = columns.rename(columns={"text": "text (metadata)"})
        points = points.with_columns(columns)
        if table.path is None:
            return points.noting({"metadata": joined.how})
        return points.noting({"metadata": f"{table.name}, {joined.how}"}, files=[table.path])

    def _doubt_about(self, joined: Joined, columns: pd.DataFrame, name: str) -> str:
        """What the points themselves have against a table that is taken in order. Empty if nothing."""
        if not joined.by_order:
            return ""
        way_out = "Give the points ids, and the table a column with them."
        if self.disorder:
            return f"{name} would be taken in order, but the points' order is unknown: {self.disorder}. {way_out}"
        for shared in columns.columns.intersection(self.columns.columns):
            if is_reordered(category_names(self.columns[shared]).tolist(), category_names(columns[shared]).tolist()):
                return f"{name} would be taken in order, but has the points' {shared!r} in another. {way_out}"
        return ""


def require_distinct_ids(ids: Sequence[str], name: str) -> None:
    for repeated, times in Counter(ids).most_common(1):
        require(times == 1, f"{name} has {repeated[:60]!r} {times} times. Each point needs an id of its own.")


def selected(points: Points, choice: Any, name: str) -> np.ndarray:
    """(N,) booleans. A mask or an id may also stand for a whole text, with all its tokens.

    Args:
        choice: A mask in the order of the source, ids, or "COLUMN=VALUE".
        name: What messages call the choice.
    """
    if isinstance(choice, str):
        return _by_value(points, choice, name)
    require(pd.api.types.is_list_like(choice), f'{name} must be a mask, ids or "COLUMN=VALUE", not {choice!r}')
    values = as_list(choice)
    is_mask = values and all(isinstance(value, bool | np.bool_) for value in values)
    return _by_mask(points, choice, name) if is_mask else _by_ids(points, list(map(str, values)), name)


def column_of(points: Points, choice: Any) -> str | None:
    """The column that COLUMN=VALUE names. Its name may hold an equals sign too."""
    if not isinstance(choice, str):
        return None
    known = (name for name in points.columns if choice.startswith(f"{name}="))
    return next(known, choice.partition("=")[0])


def _by_value(points: Points, choice: str, name: str) -> np.ndarray:
    require("=" in choice, f"{name} must be COLUMN=VALUE, such as split=control, not {choice!r}")
    column = str(column_of(points, choice))
    require_columns(list(points.columns), [column], f"for {name}")
    value = choice.removeprefix(f"{column}=")
    # The value may name a bin of numbers, or one number.
    groups, cells = group_names(points.columns[column]), category_names(points.columns[column])
    chosen = ((groups == value) | (cells == value)).to_numpy()
    commonest = ", ".join(map(repr, groups.value_counts().index[:8]))
    require(chosen.any(), f"No point has {value!r} in the column {column!r}. Its commonest values are {commonest}.")
    return chosen


def _by_mask(points: Points, mask: Any, name: str) -> np.ndarray:
    source = points.keys[0]
    is_series = isinstance(mask, pd.Series)
    if is_series and not source.is_implied and set(map(str, mask.index)) == set(source.text):
        in_order = mask.rename(index=str).loc[source.text]
        return in_order.to_numpy(bool)[points.rows]
    require(
        not points.disorder,
        f'{name} is a mask, but the points\' order is unknown: {points.disorder}. Pass ids, or "COLUMN=VALUE".',
    )
    require(
        not (is_series and points.reordered),
        f"{name} is a Series without the points' ids, and the metadata is in another order than the points. "
        'If it comes from the metadata, pass "COLUMN=VALUE". If it is in the points\' order, pass .to_numpy().',
    )
    values = np.array(as_list(mask))
    require(
        len(values) in (len(source), len(points)),
        f"{name} is a mask of {len(values):,} values, but there are {len(points):,} points",
    )
    return values[points.rows] if len(values) == len(source) else values


def _by_ids(points: Points, ids: list[str], name: str) -> np.ndarray:
    source_ids = points.keys[0].text
    require_distinct_ids(ids, f"{name}, which is taken for ids since it is not of booleans,")
    unknown = set(ids).difference(points.ids, source_ids)
    require(not unknown, f"{name} has {len(unknown):,} ids of no point, such as {min(unknown, default='')!r}")
    by_own_id = pd.Index(points.ids).isin(ids)
    by_source_id = pd.Index(source_ids).isin(ids)[points.rows]
    return by_own_id | by_source_id
