"""What a file format is. Each is one module, inside this package or outside it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pnka.formats.columns import Column
from pnka.formats.reading import Reading
from pnka.registry import Registry

Read = Callable[[Path, Reading], Any]


@dataclass(frozen=True, eq=False)
class NamedRows:
    """Features, and whatever else the file says about their rows.

    Attributes:
        values: (N, ...) features, memory-mapped where the format allows it.
        source: Which part of the file they are, in words. Empty if they are all of it.
        id_column: What the file itself names its rows by.
        others: The columns that are neither features nor that one.
        names: Everything in the file that a flag could name.
        guess: To follow the file's name, if its encoding was guessed.
        disorder: Why the rows need not be in the order in which they were made. Empty if they are.
        made: What the file says about how the features were made, such as the model.
        unit: The column whose equal values mark rows that belong together, such as the tokens of a text.
    """

    values: Any
    source: str = ""
    id_column: Column | None = None
    others: list[Column] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    guess: str = ""
    disorder: str = ""
    made: dict[str, str] = field(default_factory=dict)
    unit: str | None = None

    @property
    def ids(self) -> list[str] | None:
        return None if self.id_column is None else self.id_column.text

    @property
    def labels(self) -> list[Column]:
        """Every column that is not a feature, the ids first."""
        return self.others if self.id_column is None else [self.id_column, *self.others]


@dataclass(frozen=True)
class Format:
    name: str
    matches: Callable[[Path], object]
    read: Read
    memory: int


FORMATS: Registry[Format] = Registry("pnka.formats")


def register_format(
    name: str, matches: Callable[[Path], object], *, memory: int = 2, position: int = 0
) -> Callable[[Read], Read]:
    """Make the decorated function the reader of the paths that `matches` is true of.

    It gets the path and the user's `Reading`. It returns a table, as a DataFrame or a dict of equally long arrays or
    lists, whose ids and features are then found as in any table. Or it returns `NamedRows`.

    Args:
        memory: About how many times the file's size reading takes.
        position: Formats are tried from the lowest up. The package's own are above 0.
    """

    def register(read: Read) -> Read:
        FORMATS.add(name, Format(name, matches, read, memory), position)
        return read

    return register


def format_of(path: Path, unless: str = "") -> Format:
    return next(own for own in FORMATS.values() if own.name != unless and own.matches(path))
