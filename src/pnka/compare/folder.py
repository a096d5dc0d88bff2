"""Writes a comparison's folder: its tables, summary.json and the page."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pnka.compare.page.assembly import page_html
from pnka.compare.scored import Scored
from pnka.compare.summary import plain
from pnka.report.spreadsheets import csv_text
from pnka.saving import require_replaceable, write_together

FLOAT_FORMAT = "%.15g"  # metadata keeps its digits
SCORE_DECIMALS = 9


def save_folder(
    folder: str | Path,
    cells: Mapping[tuple[str, str], Scored],
    tables: Mapping[str, pd.DataFrame],
    summary: dict[str, Any],
    cautions: Sequence[str] = (),
) -> None:
    """All of the files or none. `cells` and `cautions` are those of `page_html`."""
    first = next(iter(cells.values()))
    require_replaceable(folder, [*tables, "summary.json", "report.html"], first.points.files)
    decimals = dict.fromkeys([*first.measures, *(() if first.noise is None else first.noise)], SCORE_DECIMALS)
    files = {name: csv_text(table.round(decimals), FLOAT_FORMAT) for name, table in tables.items()}
    files["summary.json"] = json.dumps(plain(summary), indent=2, allow_nan=False) + "\n"
    write_together(folder, files | {"report.html": page_html(cells, cautions)}, first.points.files)
