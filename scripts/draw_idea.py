"""Draw the README's picture of what a score is, from generated points.

python scripts/draw_idea.py
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pnka import pnka

PICTURE = Path(__file__).parents[1] / "docs" / "idea.png"
COLORS = np.array(["#9ecae1", "#bdbdbd", "#a1d99b"])
MARKED = {0: ("stayed with its neighbors", "#0072B2"), 1: ("moved to other neighbors", "#D55E00")}


def two_models() -> tuple[np.ndarray, np.ndarray]:
    """B is A turned, with a little noise. One point has gone most of the way to another cluster."""
    random, angles = np.random.default_rng(0), np.radians([90, 210, 330])
    centers = np.column_stack([np.cos(angles), np.sin(angles)])
    a = centers[np.arange(90) % 3] + 0.2 * random.normal(size=(90, 2))
    b = a + 0.05 * random.normal(size=a.shape)
    b[1] = 0.35 * centers[1] + 0.9 * centers[2]
    return a, b @ np.array([[0.5, -0.87], [0.87, 0.5]])


def main() -> None:
    models = two_models()
    scores = pnka(*models)
    figure = Figure((7, 2.9), dpi=130, layout="constrained")
    for ax, points, name in zip(figure.subplots(1, 2), models, "AB", strict=True):
        ax.scatter(*points.T, c=COLORS[np.arange(len(points)) % 3], s=18)
        for row, (story, color) in MARKED.items():
            ax.scatter(*points[row], color=color, s=90, edgecolors="white", label=f"{story}: PNKA {scores[row]:.2f}")
        ax.set(title=f"The same inputs in model {name}", xticks=[], yticks=[])
        ax.set_aspect("equal", adjustable="datalim")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(PICTURE, metadata={"Software": None})


if __name__ == "__main__":
    main()
