import re

import pandas as pd

from pnka.studies import statistics

EVERYTHING = [
    *("dataset=all", "model=all", "words=toy", "target=extensions", "dataset.train_size=20", "training.epochs=1"),
    *("model.resnet18.width=0.0625", "model.inception_v3.width=0.03", "perturbation.attack.steps=1"),
    *("words.runs=1", "words.glove.epochs=2", "words.gp.autoencoder_epochs=2", "words.gp.joint_epochs=1"),
]


def test_every_figure_and_table_is_rendered_and_linked(empty, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 3)
    assert empty.run(*EVERYTHING).failures == {}

    figures = sorted(path.stem for path in empty.out.glob("figures/*.pdf"))
    assert figures[:29] == [f"extension_{n}" for n in range(1, 7)] + [f"figure_{n:02d}" for n in range(1, 24)]
    for name in figures:
        assert "not run" not in set(pd.read_csv(empty.out / "figures" / f"{name}.csv").data)
    assert len(list(empty.out.glob("tables/table_?.tex"))) == 5
    assert set(pd.read_csv(empty.out / "claims.csv").verdict) <= {"not judged", "not testable"}

    report = (empty.out / "report.html").read_text()
    anchors = {f"#{name}" for name in re.findall(r' id="([^"]+)"', report)}
    for link in re.findall(r'href="([^"]+)"', report):
        assert link in anchors or (empty.out / link).is_file()
    shown = report.partition("</style>")[2]
    assert "<h1" in shown and "reproduced" not in shown and "not judged" not in shown
    assert (empty.out / "summary.md").read_text().count("![") == len(figures)
