import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from definitions import plain_cka, plain_pnka, related_pair, standardized
from numpy.testing import assert_allclose

from pnka import PnkaWarning
from pnka.compare.comparison import score_grid
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points.points import Points

FIRST = {f"a{width}": related_pair(90, 8, width)[1] for width in (8, 12)}
SECOND = {f"b{width}": related_pair(90, 8, width)[1] for width in (9, 10, 11)}


def grid_of(first=FIRST, names="AB", facts=lambda a, b: {}, **options):
    matrices = ({name: Matrix.of(values, name) for name, values in side.items()} for side in (first, SECOND))
    points = Points.named(f"p{row}" for row in range(90)).with_columns({"label": [0, 1] * 45})
    return score_grid(list(zip(names, matrices, strict=True)), points, Scoring(**options), facts)


@pytest.mark.parametrize("standardize", [False, True])
def test_each_cell_equals_the_definition(standardize):
    grid, prepare = grid_of(standardize=standardize), standardized if standardize else np.asarray
    assert (list(grid.cka.index), list(grid.mean.columns), len(grid)) == (list(FIRST), list(SECOND), 6)
    for (a, b), cell in grid.items():
        Y, Z = prepare(FIRST[a]), prepare(SECOND[b])
        assert_allclose(cell.scores, plain_pnka(Y, Z), atol=1e-5)
        assert (grid.mean.loc[a, b], grid.cka.loc[a, b]) == pytest.approx((cell.mean, plain_cka(Y, Z)), abs=1e-5)


def test_a_cell_says_what_it_compares():
    grid = grid_of(names=("old", "new"), facts=lambda a, b: {"pooling": "mean", "layer of B": b})
    assert grid["a8", "b9"].names == ("old, a8", "new, b9")
    assert grid["a8", "b9"].compared == {"layer of B": "b9", "pooling": "mean"}
    assert "2 x 3 layers; A is old, and B is new; pooling: mean" in repr(grid)
    assert "b11" in grid._repr_html_()
    with pytest.raises(KeyError, match="A has"):
        grid["b9", "a8"]


def test_each_kind_of_trouble_warns_once():
    odd = {"flat": np.ones((90, 4)), "spiky": FIRST["a8"] * [1e3, *[1] * 7], "spikier": FIRST["a8"] * [1e4, *[1] * 7]}
    with pytest.warns(PnkaWarning) as caught:
        grid = grid_of(FIRST | odd)
    left_out, dominant = grid.cautions
    assert [str(warning.message) for warning in caught] == grid.cautions
    assert left_out.endswith("A, flat")
    assert "the cell ('spiky', 'b9'), and 6 of the 12" in dominant
    assert (grid.mean.shape, grid["a8", "b9"].cautions, len(grid["spiky", "b9"].cautions)) == ((4, 3), [], 1)


def test_the_heat_map_shows_the_table():
    grid = grid_of()
    figure = grid.plot("cka")
    assert_allclose(figure.axes[0].images[0].get_array(), grid.cka)
    plt.close(figure)


def test_saving(tmp_path):
    grid = grid_of()
    grid.save(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "cka.csv", index_col=0), grid.cka, check_names=False)
    scores = pd.read_csv(tmp_path / "scores.csv").query("layer_a == 'a12' and layer_b == 'b10'")
    assert_allclose(scores.pnka, grid["a12", "b10"].scores, atol=1e-8)
    assert json.loads((tmp_path / "summary.json").read_text())["mean"]["a12"]["b10"] == grid["a12", "b10"].mean
