"""Draw smaller sets of points from two models' real features, and see how steady the scores are and what covers.

    python scripts/check_intervals.py A.npy B.npy [--classes labels.npy] [--units texts.npy] [--sizes 20 100 1000]

The truth is the unbiased score on all the points. From "plain t" on, each figure is a share of the 95% intervals that
hold the truth.
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy import stats

from pnka.measures.intervals import Estimates, estimate
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

GROUP = 20
LEVEL = 0.05


def p_values(found: Estimates, truth: np.ndarray | float, drawn: float) -> np.ndarray:
    """Draws share points with the whole, which makes the truth easier to hit. The errors are shrunk to match."""
    values = 2 * stats.t.sf(abs(found.values - truth) / found.errors / np.sqrt(1 - drawn), found.freedom)
    return values[np.isfinite(values)]


def one_draw(
    A: np.ndarray, B: np.ndarray, truth: np.ndarray, units: np.ndarray, classes: np.ndarray | None, chosen: np.ndarray
) -> dict[str, np.ndarray | float]:
    """`chosen` are units, in a random order."""
    rows = np.flatnonzero(np.isin(units, chosen))
    order = np.argsort(chosen)
    places, drawn = order[np.searchsorted(chosen[order], units[rows])], len(rows) / len(units)
    pair = Pair(A[rows], B[rows], units=units[rows])
    scores = MEASURES["unbiased"].scores(pair)
    groupings = [places // GROUP] + ([] if classes is None else [classes[rows]])
    overall, (groups, *by_class) = estimate(pair, "unbiased", scores, groupings, units[rows])
    plain = Estimates(np.array([scores.mean()]), stats.sem(scores), np.array(len(rows) - 1))
    found = {
        "PNKA": MEASURES["pnka"].scores(pair).mean(),
        "unbiased": scores.mean(),
        "plain t": p_values(plain, truth.mean(), drawn) > LEVEL,
        "mean": p_values(overall.means, truth.mean(), drawn) > LEVEL,
    }
    if len(chosen) >= 2 * GROUP:
        found[f"groups of {GROUP}"] = p_values(groups.means, truth.mean(), GROUP / len(chosen) * drawn) > LEVEL
        control = places < len(chosen) // 3
        placed = Pair(pair.a, pair.b, reference=np.flatnonzero(control), units=units[rows])
        others = estimate(placed, "unbiased", MEASURES["unbiased"].scores(placed), [0 - control], units[rows])
        found["from a reference"] = p_values(others.groupings[0].from_reference, 0, 0) > LEVEL
        if classes is not None:
            means = (np.bincount(classes, truth) / np.bincount(classes))[: len(by_class[0].counts)]
            found["classes"] = p_values(by_class[0].means, means, drawn) > LEVEL
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs=2, type=np.load, metavar="FEATURES.npy")
    parser.add_argument("--classes", type=np.load, help="each point's class, from 0")
    parser.add_argument("--units", type=np.load, help="each token's text; the sizes then count texts")
    parser.add_argument("--sizes", nargs="+", type=int, default=[20, 100, 1000])
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    (A, B), random = options.features, np.random.default_rng(0)
    units = np.arange(len(A)) if options.units is None else options.units
    whole, pool = Pair(A, B, units=units), np.unique(units)
    truth = MEASURES["unbiased"].scores(whole)
    print(f"All {len(pool):,}: PNKA {MEASURES['pnka'].scores(whole).mean():.3f}, unbiased {truth.mean():.3f}")
    for size in options.sizes:
        columns = defaultdict(list)
        for _ in range(options.draws):
            chosen = random.choice(pool, size, replace=False)
            for name, values in one_draw(A, B, truth, units, options.classes, chosen).items():
                columns[name].append(values)
        joined = {name: np.hstack(values) for name, values in columns.items()}
        shares = (f"{name} {values.mean():.3f}" for name, values in joined.items() if len(values))
        print(f"{size:,}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
