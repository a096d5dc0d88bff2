"""A sweep's report, from made-up claims."""

import io
import math

import pandas as pd
import pytest

from pnka.report.sweep import SweepJob, SweepReport
from pnka.report.sweep_plot import Arrangement
from pnka.studies.claims import Rule

RULE = Rule(above=0.5)


def case(job, value, claim="It holds", place="Net, Data", verdict=None):
    low, high = value - 0.05, value + 0.05
    return {"job": job, "claim": claim, "place": place, "statistic": "AUROC", "rule": str(RULE), **vars(RULE)} | {
        "value": value,
        "low": low,
        "high": high,
        "verdict": verdict or RULE.verdict(value, low, high),
        "note": "",
        "profile": "study",
        "data": "made up",
    }


def report(cases, values=("10", "9", "<i>_")):
    jobs = [SweepJob(str(number), {"key": value}, "ok", "", None) for number, value in enumerate(values)]
    return SweepReport(jobs, pd.DataFrame(cases), {})


def test_the_page_opens_with_what_changed_and_every_claim_has_its_files():
    steady = [case(job, math.nan, "It is untestable") for job in "012"]
    files = report([*steady, case("0", 0.9), case("1", 0.1), case("2", 0.8)]).files()
    opening = files["report.html"].partition('id="same"')[0]
    assert "The verdict changed for 1 of 2 claims" in opening
    assert "It holds" in opening and "It is untestable" not in opening
    assert "<i>" not in files["report.html"]
    assert {name for name in files if name.startswith("figures")} == {
        f"figures/it_holds.{suffix}" for suffix in ("pdf", "png", "csv")
    }
    drawn = pd.read_csv(io.BytesIO(files["figures/it_holds.csv"]))
    assert drawn[["key", "low", "verdict"]].to_numpy().tolist()[1] == ["9", 0.05, "not reproduced"]
    assert rb"$<$i$>$\_ & Net, Data & 0.800 (0.750 to 0.850) & reproduced" in files["tables/it_holds.tex"]


@pytest.mark.parametrize(
    ("cases", "changes"),
    [
        ([case("0", 0.9), case("1", math.nan, verdict="not run")], []),
        ([case(job, value, place=place) for job in "01" for place, value in (("A", 0.9), ("B", 0.1))], []),
        ([case("0", 0.9, place="A"), case("1", 0.1, place="B")], ["each job's models"]),
        ([case("0", 0.9, place="A"), case("1", 0.5, place="A"), *(case(job, 0.9, place="B") for job in "01")], ["A"]),
    ],
    ids=["a hole", "subjects that differ alike in every job", "a sweep over models", "one of two subjects"],
)
def test_what_counts_as_a_change(cases, changes):
    assert list(report(cases).claims[0].changes) == changes


def test_numbers_run_along_the_axis_in_order_and_other_keys_are_series():
    grid = [{"kernel": kernel, "decay": decay} for kernel in ("rbf", "linear") for decay in ("5e-3", "0")]
    arranged = Arrangement.of({str(number): settings for number, settings in enumerate(grid)})
    assert (arranged.label, arranged.ticks) == ("decay", ["0", "5e-3"])
    assert list(arranged.series.values()) == ["kernel=rbf", "kernel=rbf", "linear", "linear"]


def test_too_many_series_give_way_to_the_jobs_numbers():
    jobs = {f"{a}{b}": {"a": str(a), "b": str(b)} for a in range(6) for b in range(6)}
    assert Arrangement.of(jobs).ticks == list(jobs)
