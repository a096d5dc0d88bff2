"""Each picture among the least similar inputs is the image that its id names, in points.csv and in the data."""

import base64
import io
import pickle
import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from samples import write_cifar

from pnka.cli import main
from pnka.datasets.cifar.releases import RELEASES
from pnka.pipeline import drawing
from pnka.report.figures import write_figure

NETWORK = """
from torch import nn

def build():
    return nn.Sequential(nn.Flatten(), nn.Linear(3072, 6), nn.Linear(6, 10))
"""
LINK = r'<a href="points.html#id=([^"]+)"><img alt="" src="data:image/png;base64,([^"]+)">'


def cifar(folder):
    """Sorted by class, so that a subset's rows are not its positions."""
    write_cifar(RELEASES["cifar10"], folder / "data")
    pixels = np.random.default_rng(1).integers(256, size=(40, 3072), dtype=np.uint8)
    batch = {"data": pixels, "labels": np.repeat(range(10), 4).tolist()}
    (folder / "data" / RELEASES["cifar10"].folder / "test_batch").write_bytes(pickle.dumps(batch))
    return "cifar10", {str(row): image.reshape(3, 32, 32).transpose(1, 2, 0) for row, image in enumerate(pixels)}


def photos(folder):
    pixels = np.random.default_rng(1).integers(256, size=(40, 32, 32, 3), dtype=np.uint8)
    images = {f"class {row // 4}/shot #{row % 4}.png": image for row, image in enumerate(pixels)}
    for name, image in images.items():
        (folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "photos" / name)
    return "photos", images


@pytest.fixture
def study(request, tmp_path, monkeypatch):
    """Four untrained models on half of the images, with only the one figure drawn. Gives the images by id."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lowest_network.py").write_text(NETWORK)
    for seed in range(4):
        torch.manual_seed(seed)
        layers = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, 6), torch.nn.Linear(6, 10))
        torch.save(layers.state_dict(), f"seed{seed}.pt")

    def only_lowest(figure, results, *rest):
        write_figure(figure, results if figure.name == "lowest" else {}, *rest)

    monkeypatch.setattr(drawing, "write_figure", only_lowest)
    layout, score = request.param
    data, images = layout(tmp_path)
    flags = ["--model", "lowest_network.py:build", "--data", data, "--out", "out"]
    settings = ["executor=inline", "executor.threads=1", "device=cpu", "verify_data=false", "perturbation.names=[]"]
    settings += ["dataset.test_size=20", "ablation.probe_classes=1", "ablation.random_draws=1", f"score={score}"]
    assert main(["study", *flags, "--checkpoints", *(f"seed{seed}.pt" for seed in range(4)), *settings]) == 0
    return images


@pytest.mark.parametrize("study", [(cifar, "pnka"), (photos, "pnka")], indirect=True)
def test_each_picture_is_the_image_of_its_id(study, tmp_path):
    points, drawn = (pd.read_csv(f"out/{name}.csv", dtype={"id": str}) for name in ("points", "figures/lowest"))
    lowest = points.nsmallest(10, "pnka")
    assert (drawn.id.tolist(), drawn["class"].tolist()) == (lowest.id.tolist(), lowest.label.tolist())
    np.testing.assert_allclose(drawn.pnka, lowest.pnka, atol=1e-6)

    links = re.findall(LINK, (tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert [unquote(name) for name, _ in links] == lowest.id.tolist()
    for name, png in links:
        np.testing.assert_array_equal(Image.open(io.BytesIO(base64.b64decode(png))), study[unquote(name)])


@pytest.mark.browser
@pytest.mark.parametrize("study", [(photos, "aligned_cosine")], indirect=True)
def test_a_picture_opens_its_point_in_the_whole_study_and_leads_back(study, tmp_path, browser):
    points = pd.read_csv("out/points.csv").sort_values("score")
    third = points.iloc[2]
    assert "lowest mean aligned cosine" in (tmp_path / "out" / "summary.md").read_text(encoding="utf-8").lower()
    for width in (1280, 390):
        page = browser.new_page(viewport={"width": width, "height": 800}, has_touch=True)
        page.goto((tmp_path / "out" / "report.html").as_uri())
        page.locator(".gallery a").nth(2).tap()
        page.locator("main:not([aria-busy])").wait_for()
        shown = " ".join(page.locator("#point").inner_text().split())
        assert shown.startswith(third.id)
        assert f"aligned_cosine {third.score:.4f}" in shown
        for column in ("score_pair_0", "score_pair_1"):
            assert f"{column} {third[column]:.4f}" in shown
        assert all(f"prediction_{model} {third[f'prediction_{model}']}" in shown for model in range(4))
        page.get_by_role("link", name="Back to the report").tap()
        page.locator("#lowest:target").wait_for()
        page.close()
