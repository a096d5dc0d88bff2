"""What a user can settle about a file, and the flags that do it. Imports nothing heavy, for the sake of --help."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, fields

NO_ID = "none"


@dataclass(frozen=True)
class Reading:
    """Settles what a file leaves open. Each field is described by the flag of its name."""

    key: str | None = None
    key_b: str | None = None
    id_column: str | None = None
    header: bool | None = None
    column: str | None = None
    column_b: str | None = None
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Reading":
        return cls(**{field.name: getattr(options, field.name) for field in fields(cls)})


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group(
        "reading the files", "Without a header, columns are named 1, 2, ... COLUMNS may be f0 f1, f0:f63 or 'f*'."
    )
    flags.add_argument("--key", help="the array to read from a file that holds several")
    flags.add_argument("--key-b", metavar="KEY", help="the same for B, if it differs")
    flags.add_argument("--column", metavar="NAME", help="the column that holds a whole vector in each cell")
    flags.add_argument("--column-b", metavar="NAME", help="the same for B, if it differs")
    for name, purpose in (("--features", "the columns to score"), ("--exclude", "columns that are not features")):
        flags.add_argument(name, nargs="+", action="extend", default=[], metavar="COLUMNS", help=purpose)
    flags.add_argument("--id-column", metavar="NAME", help=f"the column to join rows by; {NO_ID} pairs them in order")
    flags.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether tables of features have one (default: detect)"
    )
