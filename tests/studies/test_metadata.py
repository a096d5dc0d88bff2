import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from pnka.points.groups import group_names
from pnka.studies import statistics
from pnka.studies.metadata import study_metadata


def test_each_kind_of_column_gets_its_statistic(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 10)
    confidence, own, noise = np.random.default_rng(0).normal(size=(3, 2000))
    points = pd.DataFrame({"run": 0, "pnka": confidence + own, "confidence": confidence})
    metadata = pd.DataFrame(
        {
            "follows confidence": np.where(np.arange(2000) < 100, np.nan, confidence + noise),
            "flag": own < -1,
            "unrelated": np.array(list("abcd"))[np.arange(2000) % 4],
            "name": [f"image {row}" for row in range(2000)],
            "constant": 1,
        }
    )
    rows = study_metadata(points, metadata)["relations"].set_index("column")
    expected = stats.spearmanr(points.pnka[100:], metadata["follows confidence"][100:]).statistic
    assert rows.loc["follows confidence", ["points", "PNKA"]].tolist() == pytest.approx([1900, expected])
    assert rows.loc["follows confidence", "PNKA beyond confidence"] == pytest.approx(0, abs=0.06)
    assert rows.PNKA["flag"] == pytest.approx(roc_auc_score(metadata.flag, -points.pnka))
    assert rows.loc["flag", "PNKA beyond confidence"] > 0.95
    assert rows.PNKA["unrelated"] < 0.06
    assert rows.statistic[["name", "constant"]].str.startswith("none").all()


def test_columns_are_grouped_and_binned_as_in_a_comparison(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 10)
    rows = np.arange(600)
    points = pd.DataFrame({"run": 0, "pnka": rows / 600, "confidence": np.cos(rows)})
    metadata = pd.DataFrame(
        {
            "class": rows % 100,
            "gap": ["NA", *map(str, rows[1:] / 8)],
            "commas": [f"{row},5" for row in rows],
            "empty": np.nan,
        }
    )
    tables = study_metadata(points, metadata)
    relations, drawn = tables["relations"].set_index("column"), tables["summary"].groupby("part").x.agg(list)
    assert relations.statistic[:3].tolist() == ["correlation ratio", "Spearman's rho", "Spearman's rho"]
    assert relations.points.tolist() == [600, 599, 600, 0]
    assert relations.PNKA[["gap", "commas"]].tolist() == pytest.approx([1, 1])
    assert drawn["class"] == [str(label) for label in range(12)]
    for name in ("gap", "commas"):
        assert drawn[name] == group_names(metadata[name])[1:].unique().tolist()
