"""What a user can settle about a file. Imports nothing heavy, for the sake of --help."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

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
    encoding: str | None = None


def id_option(name: str) -> str:
    """For a message: both ways to give the option."""
    return f"--id-column {shlex.quote(name)} (in Python, id_column={name!r})"
