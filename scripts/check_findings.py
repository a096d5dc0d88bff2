"""Check on real features that noise gives no finding, and that planted changes are found.

python scripts/check_findings.py --checkpoints tiny10/seed_*.pt --data data

It prints the tables of docs/findings.md, and fails if over 5% of the runs have a false finding, or if a ratio of 2
is found in under 90%. `--data` is the folder that holds cifar-10-batches-py.
"""

import argparse
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from pnka import PnkaWarning, compare_features

IMAGES = 2000
MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
CAT, SHIP = 3, 8
MOST_FALSE, LEAST_FOUND = 0.05, 0.9
RATIO_OF_TWO = "Another seed with noise of 2 on cats, 3 baselines"


class Case(NamedTuple):
    """A model to compare with A, and the points that were changed on purpose."""

    name: str
    b: np.ndarray
    baselines: tuple[np.ndarray, ...] = ()
    planted: int | None = None  # a class


def tiny10_features(checkpoints: list[Path], data: Path) -> tuple[np.ndarray, np.ndarray]:
    """(seeds, images, 64) inputs of the last layer, and the images' labels."""
    from torchvision.datasets import CIFAR10
    from torchvision.transforms.functional import normalize

    test_set = CIFAR10(str(data), train=False)
    images = normalize(torch.from_numpy(test_set.data[:IMAGES]).permute(0, 3, 1, 2) / 255, list(MEAN), list(STD))
    tiny10 = runpy.run_path(str(Path(__file__).parents[1] / "examples/cifar_networks.py"))["Tiny10"]
    features = []
    for checkpoint in checkpoints:
        model = tiny10().eval()
        model.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))
        model.fc = torch.nn.Identity()
        with torch.no_grad():
            features.append(torch.cat([model(batch) for batch in images.split(100)]).numpy())
    return np.stack(features), np.array(test_set.targets[:IMAGES])


def cases(a: np.ndarray, seeds: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Iterator[Case]:
    """`seeds` are four other seeds. Noise is in standard deviations of A's features."""

    def noise(size: Any) -> np.ndarray:
        return size * a.std() * random.standard_normal(a.shape, np.float32)

    other, *baselines = seeds
    is_cat, is_ship = (labels[:, None] == CAT), (labels[:, None] == SHIP)
    step = np.abs(a).max() / 127
    for size in (0.05, 0.5, 2):
        yield Case("A plus even noise of 0.05, 0.5 or 2", a + noise(size))
    yield Case("A times 1 + 0.1 noise, or rounded to int8", a * (1 + 0.1 * random.standard_normal(a.shape)))
    yield Case("A times 1 + 0.1 noise, or rounded to int8", (a / step).round() * step)
    for count in (0, 1, 3):
        yield Case("Another seed, with 0, 1 or 3 baselines", other, tuple(baselines[:count]))
    yield Case("A plus even noise of 0.5, 3 baselines", a + noise(0.5), tuple(baselines))
    yield Case(RATIO_OF_TWO, other + noise(2 * is_cat), tuple(baselines), CAT)
    yield Case("Another seed with noise of 1 on cats, 3 baselines", other + noise(1 * is_cat), tuple(baselines), CAT)
    yield Case("A with noise of 0.2, and of 0.6 on cats", a + noise(np.where(is_cat, 0.6, 0.2)), planted=CAT)
    yield Case("Ships shifted, and all else as it was", a + is_ship * noise(1)[0], planted=SHIP)


def outcome(a: np.ndarray, case: Case, labels: np.ndarray, random: np.random.Generator) -> dict[str, Any]:
    """What the classes show, beside a second column that agrees with them on 80% of the images; and the clusters."""
    guesses = np.where(random.random(len(labels)) < 0.8, labels, random.permutation(labels))
    metadata = {"label": labels, "guessed_label": guesses}
    groups = compare_features(a, case.b, baselines=case.baselines, metadata=metadata).groups()
    is_planted = (groups["column"] == "label") & (groups["group"] == str(case.planted))

    # A cluster is a right finding if the planted class has more than its share of it.
    clusters = compare_features(a, case.b, baselines=case.baselines).clusters()
    holds_planted = [(labels[rows] == case.planted).mean() > (labels == case.planted).mean() for rows in clusters.rows]
    return {
        "B": case.name,
        "ratio": groups.ratio[is_planted].mean(),
        "class found": groups.stands_out[is_planted].any(),
        "false group": groups.stands_out[~is_planted].any(),
        "cluster found": any(holds_planted),
        "false cluster": not all(holds_planted),
    }


def groups_table(features: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """Each seed in turn is A. The counts are of runs."""
    runs = []
    for seed in range(len(features)):
        a, *others = np.roll(features, -seed, axis=0)[:5]
        random = np.random.default_rng(seed)
        runs += [outcome(a, case, labels, random) for case in cases(a, np.array(others), labels, random)]
    by_case = pd.DataFrame(runs).groupby("B", sort=False)
    return by_case.sum().assign(ratio=by_case.ratio.median().round(1), runs=by_case.size())


def units_table() -> pd.DataFrame:
    """The mean scores of two unrelated models whose points are not independent."""
    random = np.random.default_rng(0)

    def tokens(texts: int) -> np.ndarray:
        return random.normal(size=(texts, 256)).repeat(8, axis=0) + 0.3 * random.normal(size=(8 * texts, 256))

    def scores(features: Callable[[], np.ndarray], **options: Any) -> pd.Series:
        return compare_features(features(), features(), **options).measures[["pnka", "unbiased"]].mean()

    table = {}
    for texts in (5, 20):
        units = {"metadata": {"document": np.arange(texts).repeat(8)}, "unit": "document"}
        table[f"{texts} texts of 8 tokens, 256 wide"] = scores(lambda texts=texts: tokens(texts), **units)
    table["20 rows of 768, each 100 times"] = scores(lambda: random.normal(size=(20, 768)).repeat(100, axis=0))
    return pd.DataFrame(table).T.round(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoints", type=Path, nargs="+", required=True, help="five or more seeds of Tiny10")
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    if len(options.checkpoints) < 5:
        parser.error("A, B and three baselines take five checkpoints")

    warnings.simplefilter("ignore", PnkaWarning)
    table = groups_table(*tiny10_features(options.checkpoints, options.data))
    print(table.to_string(), units_table().to_string(), sep="\n\n")
    false = max(table["false group"].sum(), table["false cluster"].sum()) / table.runs.sum()
    found = table["class found"][RATIO_OF_TWO] / table.runs[RATIO_OF_TWO]
    print(f"\nFalse findings in {false:.1%} of the runs. The ratio of 2 was found in {found:.0%}.")
    return 0 if false <= MOST_FALSE and found >= LEAST_FOUND else 1


if __name__ == "__main__":
    sys.exit(main())
