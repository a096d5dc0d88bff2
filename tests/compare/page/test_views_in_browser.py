"""Pages with several views: of layers, of a grid of layers, of many models, and of checkpoints."""

import numpy as np
import pytest
from definitions import plain_neighbors, related_pair
from explorer import PHONE, Reader, compared, saved

from pnka import LayerComparison, compare_many
from pnka.compare.comparison import score_grid
from pnka.compare.page.assembly import page_html
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points.points import Points

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")]


def layer(depth, noise, seed=100):
    a = related_pair(60, 6, 6, seed=depth)[0]
    return a, a + noise * np.random.default_rng(seed + depth).normal(size=a.shape)


def grid_of(of_a, of_b):
    named = [{name: Matrix.of(values, name) for name, values in own.items()} for own in (of_a, of_b)]
    return score_grid(list(zip("AB", named, strict=True)), Points.numbered(60), Scoring())


def numbers(texts):
    return [float(text) for text in texts]


def test_layers_are_one_page_with_a_curve(page, tmp_path_factory):
    tokens = {"token": [f"t{row}" for row in range(60)], "text": [f"before «t{row}» after" for row in range(60)]}
    noises = {"h.0": 0.1, "h.1": 1, "$$h$$": 0.5}
    layers = LayerComparison.of(
        {name: compared(*layer(depth, noise), tokens) for depth, (name, noise) in enumerate(noises.items())}
    )
    address = saved(page_html(layers), tmp_path_factory)
    reader = Reader(page, address)
    assert " ".join(reader.texts("#conclusion p")) == layers.conclusion
    assert reader.texts("#view option:checked") == ["h.1"]  # where most changed
    row = int(layers["h.1"].ranking[0])
    assert reader.text("#point mark") == f"t{row}"
    for name, cell in layers.items():
        assert f"{name}: {cell.measures.unbiased.mean():.3f}" in page.get_attribute("#means .curve", "aria-label")
        assert f"{name}: {cell.measures.unbiased[row]:.3f}" in page.get_attribute("#across .curve", "aria-label")

    page.click("#means .curve", position={"x": 150, "y": 60})
    page.wait_for_function("document.getElementById('view').value === '0'")
    assert layers["h.0"].summary()["findings"][0] in reader.text("#summary")
    assert reader.text("#point mark") == f"t{row}"
    assert str(row) in reader.listed  # the list follows the point
    assert set(reader.exported().layer) == {"h.0"}


def test_every_cell_of_a_grid_opens_to_its_points(page, tmp_path_factory):
    of_a = {"h0": layer(0, 0)[0], "h1": layer(1, 0)[0], "dead": np.zeros((60, 6))}
    grid = grid_of(of_a, {f"h{depth}": layer(depth, 0.5)[1] for depth in range(10)})
    page.set_viewport_size(PHONE)
    reader = Reader(page, saved(page_html(grid), tmp_path_factory))
    assert "left out: A, dead" in reader.text("header")
    assert not reader.overflows
    assert numbers(reader.texts("#means button")) == pytest.approx(grid.unbiased.to_numpy().ravel(), abs=0.006)
    page.select_option("#measure", "CKA")
    assert numbers(reader.texts("#means button")) == pytest.approx(grid.cka.to_numpy().ravel(), abs=0.006)

    page.click("#means button >> nth=0")
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.reload()
    reader.wait()
    table = reader.exported()
    assert table.id.tolist() == grid["h1", "h2"].most_changed(60).id.tolist()
    assert (set(table.layer_a), set(table.layer_b)) == ({"h1"}, {"h2"})
    row = int(reader.chosen)
    scores = [cell.measures.unbiased[row] for cell in grid.values()]
    assert numbers(reader.texts("#across button")) == pytest.approx(scores, abs=0.006)
    neighbors = plain_neighbors(layer(2, 0.5)[1] - layer(2, 0.5)[1].mean(0), 8, "cosine")[row]
    assert reader.texts(".side >> nth=1 >> .title") == [str(other) for other in neighbors]

    diagonal = page.locator("#across button.matched").evaluate_all("all => all.map(cell => cell.title)")
    assert diagonal == ["h0 against h0", "h1 against h1"]
    legend = reader.text("#across .legend")
    page.click("#points tbody tr >> nth=9")
    assert reader.text("#across .legend") == legend != ""


def test_a_cell_has_its_own_warnings_and_stays_under_the_finger(page, tmp_path_factory):
    a, b = layer(0, 0.3)
    grid = grid_of({"plain": a, "spiky": a * [1e4, 1, 1, 1, 1, 1]}, {"plain": b, "spiky": b * [1e4, 1, 1, 1, 1, 1]})
    page.set_viewport_size(PHONE)
    reader = Reader(page, saved(page_html(grid), tmp_path_factory))
    page.click("#meanings summary")
    assert grid["plain", "plain"].cautions == [] != grid["spiky", "plain"].cautions
    for where in ("#means", "#across"):
        for place, layers in ((2, ("spiky", "plain")), (0, ("plain", "plain"))):
            cell = f"{where} button >> nth={place}"
            page.locator(cell).evaluate("cell => cell.scrollIntoView({block: 'center'})")
            before = reader.top_of(cell)
            page.click(cell)
            assert reader.top_of(cell) == pytest.approx(before, abs=1)
            assert reader.texts(".notice:visible") == grid[layers].cautions
    assert "beyond_dominant" not in reader.text("body")


def test_each_of_many_models_has_its_own_ranking(page, tmp_path_factory):
    random, labels = np.random.default_rng(0), np.array(["cat", "dog", "fox"] * 50)
    shared = random.normal(size=(150, 8))
    models = {name: shared + 0.2 * random.normal(size=shared.shape) for name in ("ash", "elm", "fir", "oak", "yew")}
    models["oak"] = models["oak"] + random.normal(size=shared.shape) * (labels == "cat")[:, None]
    many = compare_many(models, metadata={"label": labels})
    reader = Reader(page, saved(page_html(many), tmp_path_factory))
    assert " ".join(reader.texts("#conclusion p")) == many.conclusion
    assert reader.texts("#means .stands-out th") == ["oak"]
    assert reader.listed == list(many.by_model.oak.nsmallest(15).index)
    assert reader.texts("#groups .stands-out td:first-child") == ["cat"]
    own = numbers(reader.texts("#across td:first-of-type"))
    assert own == pytest.approx(many.by_model.loc[reader.chosen].tolist(), abs=0.006)
    between = numbers(reader.texts("#means td:not(:first-of-type) button"))
    assert between == pytest.approx(many.matrix.to_numpy()[~np.eye(5, dtype=bool)], abs=0.006)

    page.click("#means button[title='fir against the others']")
    assert reader.listed == list(many.by_model.fir.nsmallest(15).index)
    page.click("#means button[title='elm and yew'] >> nth=1")
    pair = many.between("elm", "yew")
    assert reader.listed == pair.most_changed(15).id.tolist()
    assert [caption.strip() for caption in reader.texts("#maps figcaption")] == ["elm", "yew"]
    assert f"holds {pair.axes().share[1]:.0%}" in reader.text(".axis >> nth=0")
    page.select_option("#view", index=0)
    assert reader.listed == many.most_changed(15).id.tolist()


def test_checkpoints_are_drawn_in_their_order(page, tmp_path_factory):
    noises = {"step 5": 2, "step 40": 1, "step 300": 0.3, "final": 0}
    many = compare_many({name: layer(0, noise)[1] for name, noise in noises.items()}, against="final")
    reader = Reader(page, saved(page_html(many), tmp_path_factory))
    spoken = ", ".join(f"{name}: {mean:.3f}" for name, mean in many.by_model.mean().drop("final").items())
    assert page.get_attribute("#means .curve", "aria-label").endswith(spoken)
    page.select_option("#view", label="step 40 against final")
    assert reader.listed == list(many.by_model["step 40"].nsmallest(15).index)
    assert reader.texts(".pull h3") == ["Moved toward", "Moved away from"]
