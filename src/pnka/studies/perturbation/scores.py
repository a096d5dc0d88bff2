"""Scores in a test set of which a share is perturbed, and two controls that explain them."""

import numpy as np
import pandas as pd
import torch

from pnka.measures.alignment import pnka
from pnka.models.inference import ModelOutputs
from pnka.studies.runs import Run, share_of, to_numpy
from pnka.studies.score import Score
from pnka.studies.statistics import Columns, Tables, auroc_of_low, estimate

SHARES = (0.1, 0.5, 0.9)
MAIN_SHARE = 0.1


def estimate_name(share: float, variant: str = "perturbed") -> str:
    return f"auroc_{variant}" if share == MAIN_SHARE else f"auroc_{variant}_{100 * share:.0f}"


def mixed_run(clean: Run, perturbed: Run, share: float, seed: int) -> tuple[Run, np.ndarray]:
    """Return both models' outputs with a share of the points perturbed, and which. Smaller shares nest in larger."""
    count = len(clean[0].features)
    chosen = np.random.default_rng(seed).permutation(count) < share_of(count, share)
    mask = torch.as_tensor(chosen, device=clean[0].features.device).unsqueeze(1)
    first, second = (
        ModelOutputs(after.features.where(mask, before.features), after.logits.where(mask, before.logits))
        for before, after in zip(clean, perturbed, strict=True)
    )
    return (first, second), chosen


def study_perturbation(
    clean: list[Run], perturbed: list[Run], labels: np.ndarray | None, score: Score, seed: int
) -> Tables:
    """Tables: `points` (a row for each run, share and point), `accuracy` on the perturbed images, and `estimates`.

    Each point is scored three ways. `pnka` places it against the mixed set, as the paper does; `clean_reference`
    against the untouched set, so that the share has no say; and `without_shift` against the mixed set, once the shift
    that all perturbed points have in common is taken out.
    """
    frames, accuracies, samples = [], [], []
    for number, (before, after) in enumerate(zip(clean, perturbed, strict=True)):
        unshifted = _without_shift(before[0], after[0]), _without_shift(before[1], after[1])
        clean_scores, perturbed_scores = (_among_clean(run, before, score) for run in (before, after))
        sample = {"movement": (_movement(before[0], after[0]) + _movement(before[1], after[1])) / 2}
        for share in SHARES:
            (first, second), chosen = mixed_run(before, after, share, seed + number)
            (first_unshifted, second_unshifted), _ = mixed_run(before, unshifted, share, seed + number)
            points = {
                "perturbed": chosen,
                "pnka": score(first.features, second.features),
                "clean_reference": np.where(chosen, perturbed_scores, clean_scores),
                "without_shift": score(first_unshifted.features, second_unshifted.features),
            }
            frames.append(pd.DataFrame({"run": number, "share": share, "point": np.arange(len(chosen))} | points))
            sample |= {f"{name} {share}": values for name, values in points.items()}
        samples.append(sample)
        right = [np.nan if labels is None else (model.predictions() == labels).mean() for model in after]
        accuracies.append({"run": number, "first": right[0], "second": right[1]})
    return {
        "points": pd.concat(frames, ignore_index=True),
        "accuracy": pd.DataFrame(accuracies),
        "estimates": estimate(_statistics, samples),
    }


def _among_clean(run: Run, clean: Run, score: Score) -> np.ndarray:
    """NaN for other measures: most leave a point itself out, and would meet a perturbed point's clean twin."""
    if not score.is_pnka:
        return np.full(len(run[0].features), np.nan)
    reference = None if run is clean else (clean[0].features, clean[1].features)
    kernel = score.kernel
    scores = pnka(run[0].features, run[1].features, kernel=kernel.name, bandwidth=kernel.bandwidth, reference=reference)
    return to_numpy(scores).astype(float)


def _without_shift(clean: ModelOutputs, perturbed: ModelOutputs) -> ModelOutputs:
    return ModelOutputs(perturbed.features - (perturbed.features - clean.features).mean(dim=0), perturbed.logits)


def _movement(clean: ModelOutputs, perturbed: ModelOutputs) -> np.ndarray:
    """The squared distance that each point moves, over the total variance of the clean features."""
    return to_numpy((perturbed.features - clean.features).square().sum(dim=1) / clean.features.var(dim=0).sum())


def _statistics(points: Columns) -> dict[str, float]:
    variants = {"perturbed": "pnka", "clean_reference": "clean_reference", "without_shift": "without_shift"}
    return {"movement": points["movement"].mean()} | {
        estimate_name(share, variant): auroc_of_low(points[f"{column} {share}"], points[f"perturbed {share}"])
        for variant, column in variants.items()
        for share in SHARES
    }
