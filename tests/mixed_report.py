"""A report of mixed verdicts over three models, from made-up tables."""

import io

import numpy as np
import pandas as pd
from PIL import Image

from pnka.paper.figures import paper_figures
from pnka.paper.tables import paper_tables
from pnka.report.exhibits import Figure
from pnka.report.figures import write_figure
from pnka.report.page import Report, Shown
from pnka.report.tables import write_table

DATA = "toy digits in place of CIFAR-10"
MODELS = {"resnet18": "ResNet-18", "vgg16": "VGG-16", "inception_v3": "Inception-V3"}
IDS = [
    "cats/a b&c#1.png",
    "猫/100%.png",
    "<b>7</b>",
    "truck_img_0035.png",
    *(f"a_folder_with_a_long_name/image_{n:06d}.png" for n in range(6)),
]
NOT_RUN = (np.nan, np.nan, np.nan, "not run")
CLAIMS = {
    ("Seeds give similar representations", "cka", "CKA", "above 0.9", "0.925"): [(0.95, 0.94, 0.96, "reproduced")] * 2,
    ("Disagreed points score lower", "auroc_disagreement", "AUROC", "above 0.6", "yes"): [
        (0.8, 0.7, 0.9, "reproduced"),
        (0.679, 0.41, 0.95, "inconclusive"),
    ],
    ("Misclassified points score lower", "auroc_errors", "AUROC", "above 0.6", "yes"): [
        (0.8, 0.7, 0.9, "reproduced"),
        (0.45, 0.4, 0.5, "not reproduced"),
    ],
    ("A few points are dissimilar", "tail_ratio", "tail ratio", "above 1.5", "7.1% under 0.85"): [
        (1.1, 1.0, 1.2, "not reproduced")
    ]
    * 2,
    ("Blurred points score lower", "auroc_perturbed", "AUROC", "above 0.6", "yes"): [NOT_RUN] * 2,
}


def claims():
    rows = [
        dict(zip(("claim", "estimate", "statistic", "rule", "paper"), claim, strict=True))
        | dict(zip(("value", "low", "high", "verdict"), case, strict=True))
        | {"place": f"{title}, CIFAR-10", "result": f"similarity/cifar10/{model}"}
        | {"note": "39.0% under 0.85" if claim[1] == "tail_ratio" and case != NOT_RUN else ""}
        for claim, cases in CLAIMS.items()
        for (model, title), case in zip(MODELS.items(), [*cases, NOT_RUN], strict=True)
    ]
    return pd.DataFrame(rows).assign(counted=True, resampled="")


def similarity(runs=2, count=2000, classes=("airplane", "automobile")):
    generator, png = np.random.default_rng(0), io.BytesIO()
    Image.fromarray(generator.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(png, "PNG")
    points = pd.DataFrame({"run": np.repeat(range(runs), count), "point": np.tile(range(count), runs)})
    points["pnka"] = 1 - generator.lognormal(-3, 0.7, len(points)).clip(max=0.9)
    points["all_agree"] = points["all_correct"] = generator.random(len(points)) < points.pnka**3
    lowest = {"id": IDS, "class": np.resize(classes, 10), "pnka": np.linspace(0.1, 0.5, 10), "png": png.getvalue()}
    return {
        "points": points,
        "runs": pd.DataFrame({"cka": np.linspace(0.94, 0.95, runs), "mean_pnka": points.groupby("run").pnka.mean()}),
        "lowest": pd.DataFrame(lowest),
        "about": pd.DataFrame({"data": [DATA]}),
    }


def write_report(folder):
    """Inception-V3 and CIFAR-100 did not run."""
    results = {f"similarity/cifar10/{model}": similarity() for model in ("resnet18", "vgg16")}
    figures, shown = {figure.name: figure for figure in paper_figures()}, []
    for exhibit in [*(figures[f"figure_{number:02d}"] for number in (2, 3, 13, 15)), paper_tables()[2]]:
        own = {name: results[name] for name in exhibit.results if name in results}
        (write_figure if isinstance(exhibit, Figure) else write_table)(exhibit, own, "test", folder)
        shown.append(Shown(exhibit, folder, bool(own)))
    report = Report(
        title="A mixed report",
        introduction="Made up.",
        profile="test",
        data=[DATA],
        notices=[],
        failures={},
        claims=claims(),
        pairs=2,
        sections={"Figures and tables": shown},
        files={"points.html": "explores every point"},
        remarks={},
        provenance={},
    )
    (folder / "report.html").write_text(report.html(), encoding="utf-8")
    (folder / "summary.md").write_text(report.markdown(), encoding="utf-8")
    return folder / "report.html"
