"""Scores in a test set of which a share is perturbed, and two controls that explain them."""

import numpy as np
import pandas as pd
import torch

from pnka.measures.alignment import pnka
from pnka.models.inference import ModelOutputs
from pnka.studies.runs import Run, rows_of, share_of, to_numpy, units_of
from pnka.studies.score import Score
from pnka.studies.statistics import Statistics, Tables, auroc_of_low, estimate_anew

SHARES = (0.1, 0.5, 0.9)
MAIN_SHARE = 0.1
# The three ways to score a point: each one's name in the estimates, and its column.
VARIANTS = {"perturbed": "pnka", "clean_reference": "clean_reference", "without_shift": "without_shift"}


def estimate_name(share: float, variant: str = "perturbed") -> str:
    return f"auroc_{variant}" if share == MAIN_SHARE else f"auroc_{variant}_{100 * share:.0f}"


def chosen_points(count: int, share: float, seed: int) -> np.ndarray:
    """(N,) which points are perturbed. Smaller shares nest in larger."""
    return np.random.default_rng(seed).permutation(count) < share_of(count, share)


def mixed_run(clean: Run, perturbed: Run, chosen: np.ndarray) -> Run:
    """Both models' outputs with the (N,) `chosen` points perturbed."""
    mask = torch.as_tensor(chosen, device=clean[0].features.device).unsqueeze(1)
    first, second = (
        ModelOutputs(after.features.where(mask, before.features), after.logits.where(mask, before.logits))
        for before, after in zip(clean, perturbed, strict=True)
    )
    return first, second


def study_perturbation(
    clean: list[Run], perturbed: list[Run], labels: np.ndarray | None, score: Score, seed: int
) -> Tables:
    """Tables: `points` (a row for each run, share and point), `accuracy` on the perturbed images, and `estimates`.

    Each point is scored three ways. `pnka` places it against the mixed set, as the paper does; `clean_reference`
    against the untouched set, so that the share has no say; and `without_shift` against the mixed set, once the shift
    that all perturbed points have in common is taken out.
    """
    count = len(clean[0][0].features)
    frames, accuracies, per_run = [], [], []
    for number, (before, after) in enumerate(zip(clean, perturbed, strict=True)):
        chosen = {share: chosen_points(count, share, seed + number) for share in SHARES}
        frames.append(_scored(before, after, chosen, score).assign(run=number))
        per_run.append(_statistics(before, after, frames[-1]))
        right = [np.nan if labels is None else (model.predictions() == labels).mean() for model in after]
        accuracies.append({"run": number, "first": right[0], "second": right[1]})

    def on_rows(rows: np.ndarray) -> Statistics:
        before, after = rows_of(clean[0], rows), rows_of(perturbed[0], rows)
        chosen = {share: chosen_points(count, share, seed)[rows] for share in SHARES}
        return _statistics(before, after, _scored(before, after, chosen, score))

    return {
        "points": pd.concat(frames, ignore_index=True),
        "accuracy": pd.DataFrame(accuracies),
        "estimates": estimate_anew(per_run, on_rows, units_of(clean[0])),
    }


def _scored(before: Run, after: Run, chosen_by_share: dict[float, np.ndarray], score: Score) -> pd.DataFrame:
    """A row for each share and point."""
    unshifted = _without_shift(before[0], after[0]), _without_shift(before[1], after[1])
    clean_scores, perturbed_scores = (_among_clean(run, before, score) for run in (before, after))
    frames = []
    for share, chosen in chosen_by_share.items():
        first, second = mixed_run(before, after, chosen)
        first_unshifted, second_unshifted = mixed_run(before, unshifted, chosen)
        points = {
            "share": share,
            "point": np.arange(len(chosen)),
            "perturbed": chosen,
            "pnka": score(first.features, second.features),
            "clean_reference": np.where(chosen, perturbed_scores, clean_scores),
            "without_shift": score(first_unshifted.features, second_unshifted.features),
        }
        frames.append(pd.DataFrame(points))
    return pd.concat(frames, ignore_index=True)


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


def _statistics(before: Run, after: Run, points: pd.DataFrame) -> Statistics:
    movement = (_movement(before[0], after[0]) + _movement(before[1], after[1])) / 2
    statistics = {"movement": movement.mean()}
    for share, own in points.groupby("share"):
        for variant, column in VARIANTS.items():
            statistics[estimate_name(share, variant)] = auroc_of_low(own[column], own.perturbed)
    return statistics
