import numpy as np
import pandas as pd

from pnka.report.verdicts import by_claim, grids, tally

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
        grid.set_index("Claim").drop(columns="Rule").replace(r"\s", " ", regex=True) for grid in grids(CLAIMS)
    )
    assert images.to_dict("list") == {
        "ResNet": ["✓ 0.800", "", "✓ 2.000"],
        "VGG": ["✗ 0.400", "not testable", "not run"],
    }
    assert words.to_dict("list") == {"GloVe": ["0.900"]}


def test_what_holds_by_construction_is_not_counted():
    assert tally(CLAIMS) == {"reproduced": 2, "not reproduced": 1, "not testable": 1, "not run": 1}


def test_a_claim_holds_only_if_no_subject_speaks_against_it():
    assert [(claim.outcome, claim.gist) for claim in by_claim(CLAIMS)] == [
        ("Mixed or inconclusive", "reproduced in 1 of 2, not reproduced in 1 of 2"),
        ("No verdict", "not testable: a group is empty"),
        ("Holds", "2.000 (AUROC: above 0.6)"),
        ("No verdict", "holds by construction, and is not counted"),
    ]
