"""Rewrite the README's table of verdicts from the claims in outputs/reference/.

python scripts/results_table.py
"""

import re
from pathlib import Path

import pandas as pd

from pnka.paper.cases import paper_cases
from pnka.report.tables import markdown
from pnka.report.verdicts import MARKS, NOT_RUN, NOT_TESTABLE

ROOT = Path(__file__).parents[1]
RUNS = ("laptop", "workstation", "resnet20", "tiny10")
TABLE = re.compile(r"^\| Claim \|.*?\n\n", re.MULTILINE | re.DOTALL)


def cell(cases: pd.DataFrame, counted: bool) -> str:
    """A mark for each subject, and the range of the values."""
    cases = cases[cases.verdict != NOT_RUN]
    if cases.empty:
        return ""
    if (cases.verdict == NOT_TESTABLE).all():
        return NOT_TESTABLE
    marks = "".join(MARKS.get(verdict, "-") for verdict in cases.verdict) if counted else "not counted:"
    decimals = 3 if cases["value"].abs().max() < 0.1 else 2
    values = dict.fromkeys(f"{value:z.{decimals}f}" for value in (cases["value"].min(), cases["value"].max()))
    return f"{marks} {' to '.join(values)}"


def reference_claims() -> dict[str, pd.DataFrame]:
    runs = {path.parent.name: pd.read_csv(path) for path in ROOT.glob("outputs/reference/*/claims.csv")}
    return {name: runs[name] for name in RUNS if name in runs}


def table() -> str:
    runs, rows = reference_claims(), []
    for claim in {case.claim.text: case.claim for case in paper_cases()}.values():
        printed = dict.fromkeys(case.paper for case in paper_cases() if case.claim.text == claim.text)
        rule = f"{claim.statistic.partition(' (')[0]}: {claim.rule}"
        row = {"Claim": claim.text, "Rule": rule, "Paper": ", ".join(printed)}
        rows.append(
            row | {name: cell(own[own.claim == claim.text], not claim.by_construction) for name, own in runs.items()}
        )
    return markdown(pd.DataFrame(rows), [False] * len(rows[0])) + "\n"


if __name__ == "__main__":
    readme = ROOT / "README.md"
    readme.write_text(TABLE.sub(lambda _: table(), readme.read_text(encoding="utf-8")), encoding="utf-8")
