"""The studies' tables as the report sees them."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pandas as pd

# One study's tables. `about` has a `data` column, which describes what the study ran on.
Result: TypeAlias = Mapping[str, pd.DataFrame]
# By the names that `Subject.result` gives. A study that did not run is absent.
Results: TypeAlias = Mapping[str, Result]
NOT_RUN = "not run"


def data_used(results: Iterable[Result]) -> str:
    return "; ".join(dict.fromkeys(text for result in results for text in result["about"].data)) or "none"


def not_run(names: Iterable[str]) -> str:
    """The sentence that stands for the panels or rows that a run lacks, if it lacks any."""
    listed = "; ".join(names)
    return listed and f"Not run: {listed}."


def stamp(profile: str, results: Results) -> str:
    """The line that every output carries."""
    return f"Profile: {profile}. Data: {data_used(results.values())}."
