"""A sweep's report, from made-up claims."""

import io
import math

import pandas as pd
import pytest

from pnka.report.sweep import Arrangement, SweepJob, SweepReport
from pnka.studies.claims import Rule

RULE = Rule(above=0.5)


def case(job, value, claim="It holds", place="Net, Data", verdict=None, note=""):
    low, high = value - 0.05, value + 0.05
    return {"job": job, "claim": claim, "place": place, "statistic": "AUROC", "rule": str(RULE), **vars(RULE)} | {
        "value": value,
        "low": low,
        "high": high,
        "verdict": verdict or RULE.verdict(value, low, high),
        "note": note,
        "wording": claim,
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


def two_measures():
    """Over score and seed. Jaccard changes one verdict, and skips one claim."""
    grid = [{"score": score, "seed": seed} for score in ("pnka", "jaccard") for seed in "02"]
    jobs = [SweepJob(str(number), own, "ok", "", f"{number}/report.html") for number, own in enumerate(grid)]
    tracks = {"wording": "PNKA tracks it"}
    cases = [case(job, 0.9, "PNKA tracks it") for job in "01"]
    cases += [case(job, 0.1, "Jaccard tracks it") | tracks for job in "23"]
    cases += [case(job, 0.8, "Neurons matter") for job in "01"]
    cases += [case(job, math.nan, "Neurons matter", verdict="not run", note="it is for PNKA alone") for job in "23"]
    return SweepReport(jobs, pd.DataFrame(cases), {})


@pytest.mark.browser
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_names_the_deciding_setting_and_the_skipped_jobs_and_links_its_points(width, page, tmp_path):
    (tmp_path / "report.html").write_text(two_measures().files()["report.html"], encoding="utf-8")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    text = " ".join(page.locator("body").inner_text().split())
    assert (
        "The score tracks it (Net, Data) The verdict depends on score. reproduced score=pnka (jobs 0, 1) "
        "not reproduced score=jaccard (jobs 2, 3)"
    ) in text
    assert "Neurons matter reproduced Ran in 2 of 4 jobs. Not in jobs 2, 3: it is for PNKA alone." in text
    assert "The same in every job" not in text
    high, low = (page.locator(f"#pnka_tracks_it .plotted a[href^='{job}']").bounding_box() for job in "03")
    assert high["x"] < low["x"] and high["y"] < low["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_numbers_run_along_the_axis_in_order_and_other_keys_are_series():
    grid = [{"kernel": kernel, "decay": decay} for kernel in ("rbf", "linear") for decay in ("5e-3", "0")]
    arranged = Arrangement.of({str(number): settings for number, settings in enumerate(grid)})
    assert (arranged.label, arranged.ticks) == ("decay", ["0", "5e-3"])
    assert list(arranged.series.values()) == ["kernel=rbf", "kernel=rbf", "linear", "linear"]


def test_too_many_series_give_way_to_the_jobs_numbers():
    jobs = {f"{a}{b}": {"a": str(a), "b": str(b)} for a in range(6) for b in range(6)}
    assert Arrangement.of(jobs).ticks == list(jobs)
