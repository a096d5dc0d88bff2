"""The benchmarks of the measures and of comparing, which scripts/bench.py runs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import combinations
from typing import Any
from unittest.mock import patch

import baselines
import numpy as np
import torch
from measuring import CPU, best_time, peak_megabytes, race, row, time_and_peak
from torch import Tensor

from pnka import cka, compare_features, compare_many, neighbor_overlap, neuron_ablation, pnka
from pnka.compare.comparison import score_grid
from pnka.compare.scoring import Scoring
from pnka.measures import products, registry
from pnka.measures.changes import axes_of
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.points.points import Points


def features(count: int, width: int, device: torch.device, models: int = 2) -> list[Tensor]:
    """Related, non-negative representations with a shared low-rank part, like those after a ReLU."""
    torch.manual_seed(0)
    shared = torch.randn(count, 32)
    return [(shared @ torch.randn(32, width) / 4 + torch.randn(count, width)).relu_().to(device) for _ in range(models)]


def error(ours: Tensor, Y: Tensor, Z: Tensor) -> str:
    """Against the definition in float64, for the first 500 points."""
    Y, Z = (values.double() - values.double().mean(dim=0) for values in (Y, Z))
    return f"error {(ours[:500] - torch.cosine_similarity(Y[:500] @ Y.T, Z[:500] @ Z.T)).abs().max():.0e}"


def bench_pnka(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    rivals = {
        "kernel product": lambda: baselines.kernel_product(Y, Z),
        "row cosines": lambda: baselines.row_cosines(Y, Z),
    }
    race("PNKA, 10,000 x 512", lambda: pnka(Y, Z), rivals, lambda ours, _: error(ours, Y, Z), device)


def bench_limit(device: torch.device) -> None:
    """The limit is 8 N d^2 operations, at the machine's best rate for one large product."""
    (Y, Z), square = features(10_000, 512, device), torch.randn(2048, 2048, device=device)
    calls = (lambda: products.matmul(square, square), lambda: pnka(Y, Z))
    product, ours = np.min([[best_time(call, device, patience=0.7)[0] for call in calls] for _ in range(4)], axis=0)
    rate = 2 * len(square) ** 3 / product
    limit = 8 * len(Y) * Y.shape[1] ** 2 / rate
    row("PNKA, 10,000 x 512", f"its limit at {rate / 1e9:.0f} GFLOP/s", limit, ours, None, f"{limit / ours:.0%} of it")


def bench_backends(device: torch.device) -> None:
    """Always on the CPU. A ratio below 1 means that this processor is given the slower back end."""
    if not products.has_onednn():
        return
    (Y, Z), chosen = features(10_000, 512, CPU), products.backend()
    (other,) = set(products.BACKENDS) - {chosen}

    def with_the_other() -> Tensor:
        with patch.object(products, "backend", lambda: other):
            return pnka(Y, Z)

    work = f"PNKA, 10,000 x 512, through {chosen}"
    race(work, lambda: pnka(Y, Z), {f"through {other}": with_the_other}, lambda _, theirs: error(theirs, Y, Z), CPU)


def bench_cka(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    rivals = {
        "ReSi-style": lambda: baselines.whole_matrix_cka(Y, Z),
        "torch-cka-style, an estimate": lambda: baselines.minibatch_cka([Y], [Z]).item(),
    }
    race(
        "CKA, 10,000 x 512",
        lambda: cka(Y, Z),
        rivals,
        lambda ours, theirs: f"differs by {abs(ours - theirs):.0e}",
        device,
    )


def against(work: str, ours: Callable, baseline: str, theirs: Callable, device: torch.device) -> None:
    """For work that does more than its baseline. They take turns, so both meet as much of the machine's noise."""
    rounds = [[best_time(call, device, patience=0.7)[0] for call in (theirs, ours)] for _ in range(3)]
    less, more = np.min(rounds, axis=0)
    row(work, baseline, less, more, peak_megabytes(ours, device), f"{more / less:.2f} times the time")


def compared(Y: Any, Z: Any) -> tuple[float, float]:
    """All that a default comparison leads with."""
    return compare_features(Y, Z).unbiased_interval


def bench_unbiased(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    against("The unbiased score, 10,000 x 512", lambda: pnka(Y, Z, unbiased=True), "pnka", lambda: pnka(Y, Z), device)


def bench_comparison(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    against(
        "compare_features with its interval, 10,000 x 512", lambda: compared(Y, Z), "pnka", lambda: pnka(Y, Z), device
    )


def bench_groups(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    random = np.random.default_rng(0)
    metadata = {"label": random.integers(10, size=10_000), "source": random.integers(3, size=10_000)}
    metadata["brightness"] = random.random(10_000)
    work = "compare_features with three columns and their groups"
    against(work, lambda: compare_features(Y, Z, metadata=metadata).groups(), "pnka", lambda: pnka(Y, Z), device)


def bench_axes(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    against("Three axes, 10,000 x 512", lambda: axes_of(Pair(Y, Z)), "pnka", lambda: pnka(Y, Z), device)


def bench_wide_axes(device: torch.device) -> None:
    Y, Z = features(10_000, 4096, CPU)
    seconds, megabytes, _ = time_and_peak(lambda: axes_of(Pair(Y, Z)))
    row("Three axes, 10,000 x 4,096", "", None, seconds, megabytes, "")


def bench_neighbor_measures(device: torch.device) -> None:
    Y, Z = features(10_000, 512, device)
    four = [measure for measure in registry.MEASURES.values() if measure.uses_neighbors]

    def scored(measures: list[registry.Measure]) -> list[np.ndarray]:
        pair = Pair(Y, Z)
        return [measure.scores(pair) for measure in measures]

    against(
        "Four neighbor measures, 10,000 x 512", lambda: scored(four), four[0].name, lambda: scored(four[:1]), device
    )


def bench_many(device: torch.device) -> None:
    models = features(10_000, 64, device, models=20)

    def ours() -> np.ndarray:
        result = compare_many(models)
        assert result.unbiased_interval
        return result.matrix.to_numpy()[np.triu_indices(20, 1)]

    def one_by_one(with_intervals: bool) -> list[float]:
        results = (compare_features(*pair) for pair in combinations(models, 2))
        return [own.measures.unbiased.mean() for own in results if not with_intervals or own.unbiased_interval]

    rivals = {"190 comparisons": lambda: one_by_one(True), "the same without intervals": lambda: one_by_one(False)}
    race(
        "20 models, 10,000 x 64",
        ours,
        rivals,
        lambda ours, theirs: f"differs by {abs(ours - theirs).max():.0e}",
        device,
    )


def bench_grid(device: torch.device) -> None:
    layers, points = features(2000, 384, device, models=24), Points.named(map(str, range(2000)))
    a, b = (
        {str(i): Matrix.of(layer, "a layer") for i, layer in enumerate(side)} for side in (layers[:12], layers[12:])
    )
    rivals = {
        "144 comparisons": lambda: [[compare_features(Y, Z).cka for Z in layers[12:]] for Y in layers[:12]],
        "torch-cka-style, CKA alone": lambda: baselines.minibatch_cka(layers[:12], layers[12:]).cpu(),
    }
    race(
        "A 12 x 12 grid, 2,000 x 384",
        lambda: score_grid([("A", a), ("B", b)], points, Scoring()),
        rivals,
        lambda ours, theirs: f"CKA differs by {np.abs(ours.cka.to_numpy() - np.asarray(theirs)).max():.0e}",
        device,
    )


def bench_ablation(device: torch.device) -> None:
    Y, _ = features(10_000, 512, device)
    rivals = {"row cosines, one neuron": lambda: baselines.row_cosines(Y, Y[:, 1:])}
    race(
        "All 512 ablations, N = 10,000",
        lambda: neuron_ablation(Y),
        rivals,
        lambda ours, _: error(ours[:, 0], Y, Y[:, 1:]),
        device,
    )


def bench_neighbors(device: torch.device) -> None:
    (Y, Z), sizes = features(10_000, 512, device), [250, 500, 1000, 2000]
    race(
        "Neighbor overlap, 10,000 x 512, four k",
        lambda: neighbor_overlap(Y, Z, sizes),
        {"scikit-learn and sets": lambda: baselines.overlap_by_sets(Y.cpu().numpy(), Z.cpu().numpy(), sizes)},
        lambda ours, theirs: f"mean difference {np.abs(ours.cpu().numpy() - theirs).mean():.0e}",
        device,
    )


def bench_help(device: torch.device) -> None:
    def seconds_and_status(*arguments: str) -> tuple[float, int]:
        command = [sys.executable, *arguments]
        return best_time(lambda: subprocess.run(command, capture_output=True).returncode, CPU, patience=0.5)

    importing, _ = seconds_and_status("-c", "import torch")
    for arguments in (["--help"], ["compare", "only_one.npy"]):
        seconds, status = seconds_and_status("-m", "pnka", *arguments)
        row(f"pnka {' '.join(arguments)}", "importing torch", importing, seconds, None, f"exit status {status}")


def bench_wide(device: torch.device) -> None:
    Y, Z = features(500, 100_000, device)
    rivals = {"row cosines": lambda: baselines.row_cosines(Y, Z)}
    race("PNKA, 500 x 100,000", lambda: pnka(Y, Z), rivals, lambda ours, _: error(ours, Y, Z), device)


def bench_rbf(device: torch.device) -> None:
    """Always on the CPU: the first row is about its heap."""
    Y, Z = features(20_000, 8, CPU)
    seconds, megabytes, _ = time_and_peak(lambda: pnka(Y, Z, kernel="rbf"))
    row("RBF PNKA, 20,000 x 8", "", None, seconds, megabytes, "")
    Y, _ = features(2000, 512, CPU)
    one, expected = best_time(lambda: pnka(Y.double(), Y[:, 1:], kernel="rbf"), CPU)
    seconds, megabytes, scores = time_and_peak(lambda: neuron_ablation(Y, kernel="rbf"))
    note = f"differs by {(scores[:, 0] - expected).abs().max():.0e}"
    row("All 512 RBF ablations, N = 2,000", "512 times one pnka call", 512 * one, seconds, megabytes, note)


def bench_streaming(device: torch.device) -> None:
    """Always on the CPU: this is about reading from a file."""
    with tempfile.TemporaryDirectory() as folder:
        writable = []
        for name, part in zip("YZ", features(100_000, 512, CPU), strict=True):
            mapped = np.lib.format.open_memmap(f"{folder}/{name}.npy", "w+", np.float32, (10, *part.shape))
            for number, tenth in enumerate(mapped):  # no two rows are equal
                tenth[:] = (part + 0.01 * number).numpy()
            mapped.flush()
            writable.append(mapped)
        Y, Z = (np.load(f"{folder}/{name}.npy", mmap_mode="r").reshape(-1, 512) for name in "YZ")
        tenth, _ = best_time(lambda: pnka(Y[:100_000], Z[:100_000]), CPU)
        whole, megabytes, _ = time_and_peak(lambda: pnka(Y, Z))
        row("PNKA, 1,000,000 x 512, memory-mapped", "ours at 100,000", tenth, whole, megabytes, "")
        labels = {"label": np.arange(len(Y)) % 10}

        def beside_pnka(work: str, call: Callable[[], object]) -> None:
            seconds, megabytes = time_and_peak(call)[:2]
            row(work, "pnka", whole, seconds, megabytes, f"{seconds / whole:.2f} times the time")

        def groups() -> object:
            return compare_features(Y, Z, metadata=labels).groups()

        beside_pnka("Three axes of the same", lambda: axes_of(Pair(Y, Z)))
        beside_pnka("compare_features on the same, with a column and its groups", groups)
        for mapped in writable:
            mapped[0, 1] = mapped[0, 0]
        beside_pnka("That again, once a row repeats", groups)


RATIOS = {
    "pnka": bench_pnka,
    "limit": bench_limit,
    "backends": bench_backends,
    "neighbors": bench_neighbors,
    "ablation": bench_ablation,
    "unbiased": bench_unbiased,
    "comparison": bench_comparison,
    "groups": bench_groups,
    "axes": bench_axes,
    "neighbor_measures": bench_neighbor_measures,
    "many": bench_many,
    "cka": bench_cka,
    "help": bench_help,
}
MEASURES = RATIOS | {
    "grid": bench_grid,
    "wide": bench_wide,
    "wide_axes": bench_wide_axes,
    "rbf": bench_rbf,
    "streaming": bench_streaming,
}
