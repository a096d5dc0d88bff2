import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score

from pnka import pnka
from pnka.models.inference import ModelOutputs
from pnka.points.groups import group_names
from pnka.studies.metadata import study_metadata
from pnka.studies.score import Score

COUNT = 600
ROWS = np.arange(COUNT)


def run_with(noise, confidence):
    """Two views of the same points, with this much noise and about this confidence at each."""
    random = np.random.default_rng(0)
    shared, logits = random.normal(size=(COUNT, 16)), torch.tensor(np.c_[np.zeros(COUNT), np.exp(confidence / 2)])
    views = (shared + noise[:, None] * random.normal(size=shared.shape) for _ in range(2))
    return tuple(ModelOutputs(torch.tensor(view), logits) for view in views)


def test_each_kind_of_column_gets_its_statistic_and_groups_get_a_comparisons_test():
    confidence, own, noise = np.random.default_rng(1).normal(size=(3, COUNT))
    run = run_with(0.3 * np.exp(-(confidence + own) / 2), confidence)
    scores = pnka(run[0].features, run[1].features).numpy()
    metadata = pd.DataFrame(
        {
            "follows confidence": np.where(ROWS < 100, np.nan, confidence + noise),
            "flag": own < -1,
            "unrelated": np.array(list("abcd"))[ROWS % 4],
            "name": [f"image {row}" for row in ROWS],
            "constant": 1,
        }
    )
    tables = study_metadata([run], metadata, Score())
    rows = tables["relations"].set_index("column")
    expected = stats.spearmanr(scores[100:], metadata["follows confidence"][100:]).statistic
    assert rows.loc["follows confidence", ["points", "PNKA"]].tolist() == pytest.approx([500, expected])
    assert rows.loc["follows confidence", "PNKA beyond confidence"] == pytest.approx(0, abs=0.1)
    assert rows.PNKA["flag"] == pytest.approx(roc_auc_score(metadata.flag, -scores))
    assert rows.loc["flag", "PNKA beyond confidence"] > 0.85
    assert rows.PNKA["unrelated"] < 0.1
    assert rows.statistic[["name", "constant"]].str.startswith("none").all()

    flagged = tables["summary"].set_index(["part", "x"]).loc["flag", "True"]
    assert flagged.low < flagged.value == pytest.approx(scores[own < -1].mean()) and flagged.value < flagged.high
    named = tables["finding"].text[0].partition(").")[0]
    assert "flag = True" in named and "unrelated" not in named


def test_columns_are_grouped_and_binned_as_in_a_comparison():
    metadata = pd.DataFrame(
        {
            "class": ROWS % 100,
            "gap": ["NA", *map(str, ROWS[1:] / 8)],
            "commas": [f"{row},5" for row in ROWS],
            "empty": np.nan,
        }
    )
    tables = study_metadata([run_with(np.geomspace(2, 0.01, COUNT), np.cos(ROWS))], metadata, Score())
    relations, drawn = tables["relations"].set_index("column"), tables["summary"].groupby("part").x.agg(list)
    assert relations.statistic[:3].tolist() == ["correlation ratio", "Spearman's rho", "Spearman's rho"]
    assert relations.points.tolist() == [600, 599, 600, 0]
    assert relations.PNKA[["gap", "commas"]].min() > 0.7
    assert drawn["class"] == [str(label) for label in range(12)]
    for name in ("gap", "commas"):
        assert drawn[name] == group_names(metadata[name])[1:].unique().tolist()
