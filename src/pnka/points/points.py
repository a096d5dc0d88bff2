"""What is known of the points, whichever features they are scored by."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import require
from pnka.formats.columns import Column
from pnka.points.amounts import typed_columns
from pnka.points.join import join
from pnka.points.metadata import Metadata, as_list, read_metadata
from pnka.points.thumbnails import Thumbnails


@dataclass(frozen=True, eq=False)
class Points:
    """N points, drawn from a source such as a file's rows or a data set.

    Attributes:
        columns: (N, any) labels, texts, predictions and metadata.
        keys: The columns that name the source's rows, the ids first. Metadata is joined to these.
        rows: (N,) each point's row in the source. The tokens of one text share theirs.
        anonymous: The ids only count the rows, and give way to those of metadata.
        reordered: The metadata came in another order than the source.
        missing: How many more points A has, which another file lacks.
        facts: How the points and their features were come by, in the order to show it.
        cautions: The warnings that were given on the way.
        files: What was read, which saving never overwrites.
    """

    ids: list[str]
    columns: pd.DataFrame
    keys: list[Column]
    rows: np.ndarray
    anonymous: bool = False
    reordered: bool = False
    missing: int = 0
    pictures: Thumbnails | None = None
    facts: dict[str, str] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, keys: list[Column], anonymous: bool = False) -> "Points":
        count = len(keys[0])
        return cls(keys[0].text, pd.DataFrame(index=range(count)), keys, np.arange(count), anonymous)

    @classmethod
    def numbered(cls, count: int, anonymous: bool = True) -> "Points":
        return cls.of([Column("", np.arange(count), is_index=True, is_implied=True)], anonymous)

    @classmethod
    def named(cls, ids: Iterable[object]) -> "Points":
        return cls.of([Column.of_text("id", [str(name) for name in as_list(ids)])])

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, rows: Sequence[int] | np.ndarray) -> "Points":
        """Some of the points, in any order and with repeats. Pictures are to be added afterward."""
        columns = self.columns.iloc[rows].reset_index(drop=True)
        return replace(self, ids=[self.ids[row] for row in rows], columns=columns, rows=self.rows[rows])

    def with_columns(self, columns: Mapping[str, Any] | pd.DataFrame) -> "Points":
        """Each has a value for every point, in order, and replaces any column of its name."""
        added = {name: own.array if isinstance(own, pd.Series) else own for name, own in columns.items()}
        return replace(self, columns=pd.DataFrame({**self.columns, **added}, index=range(len(self))))

    def with_file_columns(self, columns: Sequence[Column]) -> "Points":
        """The other columns of the points' own file. Metadata may be joined by any that has distinct values."""
        keys = [*self.keys, *(column for column in columns if column.could_be_ids and column.distinct_share == 1)]
        return replace(self, keys=keys).with_columns(typed_columns(columns))

    def noting(
        self, facts: Mapping[str, str] | None = None, cautions: Iterable[str] = (), files: Iterable[Path] = ()
    ) -> "Points":
        return replace(
            self,
            facts={**self.facts, **(facts or {})},
            cautions=tuple(dict.fromkeys((*self.cautions, *cautions))),
            files=(*self.files, *(path.absolute() for path in files)),
        )

    def described_by(
        self, metadata: Metadata | None, id_column: str | None = None, encoding: str | None = None
    ) -> "Points":
        """Add the columns of a table, by the column that holds the ids or else in the source's order.

        Args:
            metadata: A file, a DataFrame, a Series or a dict of columns.
            id_column: The column to join by, if the table has it, or "none" to take the rows in order.
            encoding: That of a file which is not Unicode.

        Raises:
            InputError: The rows can be neither joined nor taken in order. Points without a row get a warning.
        """
        table = None if metadata is None else read_metadata(metadata, self.keys, id_column, encoding)
        if table is None:
            return self
        joined = join(table, self.keys, self.rows, id_column)
        points, used = replace(self, reordered=joined.rows != self.rows.tolist()), joined.key
        if self.anonymous and joined.ids is not None:
            points, used = Points.of([joined.ids]).select(self.rows), joined.ids
            points = replace(self, ids=points.ids, keys=points.keys, anonymous=False)
        columns = table.values(joined.rows, leaving=used)
        if "text" in self.columns:  # it is what the models read
            columns = columns.rename(columns={"text": "text (metadata)"})
        if table.path is None:
            return points.with_columns(columns).noting({"metadata": joined.how})
        return points.with_columns(columns).noting({"metadata": f"{table.name}, {joined.how}"}, files=[table.path])


def require_distinct_ids(ids: Sequence[str], name: str) -> None:
    for repeated, times in Counter(ids).most_common(1):
        require(times == 1, f"{name} has {repeated[:60]!r} {times} times. Each point needs an id of its own.")
