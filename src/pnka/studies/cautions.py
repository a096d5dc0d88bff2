"""A comparison's cautions as a study's `cautions` table, which the report shows and the claims heed."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pnka.compare.cautions import CHANCE, DOMINANCE

# What a claim's note says of a caution that undermines it.
REASONS = {CHANCE: "shuffled rows already score high", DOMINANCE: "a dominant direction sets the scores"}


def pooled(runs: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """A row of `kind` and `text` for each kind that `cautions_of` found in any run, in the first such run's words."""
    rows = []
    for kind in dict.fromkeys(kind for found in runs for kind in found):
        numbers = [number for number, found in enumerate(runs) if kind in found]
        where = f" (This is pair {numbers[0]}; it applies to {len(numbers)} of {len(runs)}.)" if len(runs) > 1 else ""
        rows.append((kind, runs[numbers[0]][kind] + where))
    return pd.DataFrame(rows, columns=["kind", "text"], dtype=str)
