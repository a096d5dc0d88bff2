"""Every way of comparing gives one answer to one input, and takes a measure from outside the package."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from definitions import plain_pnka, related_pair
from numpy.testing import assert_allclose
from torch.utils.data import DataLoader

from pnka import PnkaWarning, compare_features, compare_layers, compare_many, compare_models
from pnka.cli import main
from pnka.hub import embedders, sources
from pnka.measures.registry import MEASURES

COUNT = 60
A, B = (values.astype(np.float32) for values in related_pair(COUNT, 8, 8))
IDS = [f"{'cat' if row % 2 else 'dog'}/{row}.png" for row in range(COUNT)]
TABLE = pd.DataFrame(
    {
        "file": [f"data/{name[:-4]}.jpg" for name in IDS],
        "class": np.arange(COUNT) % 3,
        "size": np.where(np.arange(COUNT) == 7, np.nan, np.arange(COUNT) / 8 - 1),
    }
)
SHUFFLED = TABLE.sample(frac=1, random_state=0)
OPTIONS = {"measures": ["jaccard"], "score": "unbiased", "neighbors": 12, "reference": "class=0"}
FLAGS = "--measures jaccard --score unbiased --neighbors 12 --reference class=0"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(A, IDS).to_csv("a.csv")
    pd.DataFrame({"id": IDS, "vector": list(B)})[::-1].to_parquet("b.parquet")
    pd.DataFrame({"id": IDS, "text": [f"text {row}" for row in range(COUNT)]}).to_csv("texts.csv", index=False)
    SHUFFLED.to_csv("table.csv", sep=";", decimal=",", na_rep="NA", index=False)


def saved():
    table = pd.read_csv("out/scores.csv").set_index("id").loc[IDS].drop(columns="text", errors="ignore")
    return table, json.loads(Path("out/summary.json").read_text())


def models_and_loader():
    examples = [{"id": name, "row": torch.tensor([row, row])} for row, name in enumerate(IDS)]
    loader = DataLoader(examples, 16, shuffle=True, generator=torch.Generator().manual_seed(0))
    return (lambda batch: A[batch["row"][:, 0]]), (lambda batch: B[batch["row"][:, 0]]), loader


def by_name(monkeypatch):
    def load(name, *arguments):
        values = torch.from_numpy({"A": A, "B": B}[name])
        embeddings = {"a row": lambda texts: values[[int(text.split()[1]) for text in texts]]}
        return embedders.Embedder(torch.nn.Identity(), embeddings["a row"], embeddings)

    monkeypatch.setattr(sources, "find", lambda name, kind: name)
    monkeypatch.setattr(embedders, "of_texts", load)
    main(f"compare-models A B --texts texts.csv --metadata table.csv --out out {FLAGS}".split())


ROUTES = {
    "many": lambda _: compare_many([A, B], ids=IDS, metadata="table.csv", **OPTIONS).save("out"),
    "files": lambda _: main(f"compare a.csv b.parquet --metadata table.csv --out out {FLAGS}".split()),
    "models": lambda _: compare_models(*models_and_loader(), metadata=SHUFFLED, **OPTIONS).save("out"),
    "layers": lambda _: compare_layers(*models_and_loader(), metadata=SHUFFLED, **OPTIONS)["output", "output"].save(
        "out"
    ),
    "names": by_name,
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_points_groups_scores_and_cautions(route, monkeypatch):
    monkeypatch.setattr("pnka.compare.folder.page_html", lambda *arguments: "")
    with warnings.catch_warnings(action="ignore", category=PnkaWarning):
        compare_features(A, B, ids=IDS, metadata=SHUFFLED, **OPTIONS).save("out")
        expected, summary = saved()
        Path("out/scores.csv").unlink()
        ROUTES[route](monkeypatch)
    table, own = saved()
    assert_allclose(expected[["class", "size"]], TABLE[["class", "size"]])
    assert {group["column"] for group in summary["groups"]} == {"class", "size"}
    assert summary["cautions"][0].startswith("k = 12 neighbors are most")
    pd.testing.assert_frame_equal(table.filter(regex="^(?!unbiased of )"), expected, atol=1e-5)
    pd.testing.assert_frame_equal(pd.DataFrame(own["groups"]), pd.DataFrame(summary["groups"]), atol=1e-3)
    assert own["cautions"] == summary["cautions"]


def test_ids_in_a_column_of_whole_numbers_join_a_frame_as_they_join_a_file():
    table = TABLE.assign(index=np.arange(COUNT) * 3).iloc[SHUFFLED.index]
    result = compare_features(A[:, :4], B[:, :4], ids=np.arange(COUNT) * 3, metadata=table)
    assert result.annotations["class"].tolist() == TABLE["class"].tolist()


PLUGIN = '''
from pnka import register_measure


@register_measure
def length_ratio(a, b):
    """The shorter of a point's two vectors over the longer."""
    return (a.norm(dim=1) / b.norm(dim=1)).log().abs().neg().exp()
'''


@pytest.fixture
def plugin(monkeypatch):
    Path("lengths.py").write_text(PLUGIN)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield ["--plugins", "lengths.py"]
    MEASURES.remove("length_ratio")
    del sys.modules["lengths"]


def test_a_measure_from_outside_reaches_the_files_the_gate_and_the_help(plugin, capsys):
    a = A[:, :4]
    b = a * np.where(np.arange(COUNT) < 6, 4, 1)[:, None]
    np.save("a.npy", a)
    np.save("b.npy", b)
    gate = ["--score", "length_ratio", "--changed-below", "0.5", "--fail-above", "0.05"]
    assert main(["compare", "a.npy", "b.npy", "--out", "out", *plugin, *gate]) == 3
    table, summary = pd.read_csv("out/scores.csv"), json.loads(Path("out/summary.json").read_text())
    assert_allclose(table.length_ratio, [0.25] * 6 + [1] * 54, atol=1e-6)
    assert_allclose(table.pnka, plain_pnka(a, b), atol=1e-5)
    assert (summary["length_ratio"], summary["gate"]["changed"]) == (pytest.approx(0.925), 6)
    assert "two vectors over the longer" in Path("out/report.html").read_text()
    with pytest.raises(SystemExit):
        main(["compare", *plugin, "--help"])
    assert "length_ratio          The shorter of" in capsys.readouterr().out
