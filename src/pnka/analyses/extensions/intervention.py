"""Which points and classes adversarial training changes by more than a change of seed does."""

import numpy as np
import pandas as pd

from pnka.analyses.extensions.summaries import quantile_band, reported
from pnka.analyses.runs import Kernel, ModelOutputs
from pnka.analyses.statistics import Tables
from pnka.compare.noise import FALSE_ALARM_RATE, beyond_noise


def study_intervention(
    standard: list[ModelOutputs], robust: ModelOutputs, labels: np.ndarray, classes: list[str], kernel: Kernel
) -> Tables:
    """Compare `robust` with the first standard model; the other seeds give the noise. `points` has each verdict."""
    anchor, *seeds = standard
    scores = kernel.pnka(anchor.features, robust.features)
    seed_scores = np.array([kernel.pnka(anchor.features, seed.features) for seed in seeds])
    others = [seed.features for seed in seeds]
    noise = beyond_noise(anchor.features, robust.features, others, kernel=kernel.name, bandwidth=kernel.bandwidth)
    points = noise.assign(point=np.arange(len(labels)), label=labels, pnka=scores)
    rows: list[dict[str, object]] = []
    for label, group in points.groupby("label"):
        rows.append(
            quantile_band("scores", "other seeds", classes[label], pd.Series(seed_scores[:, group.point].ravel()))
        )
        rows.append(quantile_band("scores", "adversarially trained", classes[label], group.pnka))
        rows.append(
            {"part": "flagged", "series": "beyond noise", "x": classes[label], "value": group.beyond_noise.mean()}
        )
    flagged = points.groupby("label").beyond_noise.mean()
    accuracies = [(model.predictions() == labels).mean() for model in (anchor, robust)]
    finding = (
        f"Against the standard model (accuracy {accuracies[0]:.1%}), the adversarially trained one "
        f"({accuracies[1]:.1%}) has a mean score of {np.nanmean(scores):.3f} and other seeds have "
        f"{np.nanmean(seed_scores):.3f}. "
        f"{points.beyond_noise.mean():.1%} of points change by more than seed noise, at a false-alarm rate of "
        f"{FALSE_ALARM_RATE:.0%}: most in class {classes[flagged.idxmax()]} ({flagged.max():.1%}), "
        f"fewest in class {classes[flagged.idxmin()]} ({flagged.min():.1%})."
    )
    return reported(pd.DataFrame(rows), finding) | {"points": points}
