from types import SimpleNamespace

import numpy as np
import pandas as pd

from pnka.report.verdicts import by_claim, grids, reason, tally

ROWS = [
    ("Blur", "ResNet", 0.8, "reproduced", "", True),
    ("Blur", "VGG", 0.4, "not reproduced", "", True),
    ("Errors", "VGG", np.nan, "not testable", "a group is empty", True),
    ("Tail", "ResNet", 2.0, "reproduced", "", True),
    ("Tail", "VGG", np.nan, "not run", "", True),
    ("Cosine", "GloVe", 0.9, "reproduced", "", False),
]
CLAIMS = pd.DataFrame(ROWS, columns=["claim", "place", "value", "verdict", "note", "counted"]).assign(
    statistic="AUROC", rule="above 0.6"
)


def test_each_verdict_stands_under_its_own_subject():
    images, words = (
        grid.set_index("Claim").drop(columns="Needs").replace(r"\s", " ", regex=True) for grid in grids(CLAIMS)
    )
    assert images.to_dict("list") == {
        "ResNet": ["✓ 0.800", "", "✓ 2.000"],
        "VGG": ["✗ 0.400", "not testable", ""],
    }
    assert words.to_dict("list") == {"GloVe": ["0.900"]}


def test_what_holds_by_construction_is_not_counted():
    assert tally(CLAIMS) == {"reproduced": 2, "not reproduced": 1, "not testable": 1, "not run": 1}


def test_a_claim_holds_only_if_no_subject_speaks_against_it():
    assert [(claim.outcome, [case.place for case in claim.notable], claim.others) for claim in by_claim(CLAIMS)] == [
        ("Fails on some models", ["VGG"], {"reproduced": 1}),
        ("No verdict", ["VGG"], {}),
        ("Holds", ["ResNet"], {}),
        ("No verdict", ["GloVe"], {}),
    ]


def test_more_runs_are_advised_only_where_the_interval_is_over_runs():
    case = SimpleNamespace(verdict="inconclusive", low=-0.03, rule="within 0.02", resampled="images")
    assert reason(case) == "Only part of the interval is within 0.02 of 0."
