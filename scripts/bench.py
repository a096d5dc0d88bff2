"""Time ours beside plainly written baselines, in one run. `make bench` runs this."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import baselines
import numpy as np
import torch
from measuring import best_time, peak_megabytes, time_and_peak
from torch import Tensor

from pnka import neighbor_overlap, neuron_ablation, pnka
from pnka.datasets.cifar import releases as cifar
from pnka.datasets.cifar.digits import digit_images
from pnka.engine.executors.local import placements
from pnka.engine.provenance import describe_device
from pnka.engine.runtime import Runtime, tune_process
from pnka.formats.embeddings import read_embedding
from pnka.models.architectures import Architecture
from pnka.models.inference import infer
from pnka.models.training.learner import Learner
from pnka.models.training.loop import train_epoch
from pnka.pipeline.config import load_settings
from pnka.pipeline.estimate import projected_seconds
from pnka.pipeline.reproduction import reproduction_outline
from pnka.pipeline.targets import goal_of

CPU = torch.device("cpu")


def features(count: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Two related, non-negative representations with a shared low-rank part, like those after a ReLU."""
    torch.manual_seed(0)
    shared = torch.randn(count, 32)
    first, second = ((shared @ torch.randn(32, width) / 4 + torch.randn(count, width)).relu_().to(device) for _ in "YZ")
    return first, second


def row(work: str, baseline: str, theirs: float, ours: float, megabytes: float, note: str) -> None:
    print(
        f"| {work} | {baseline} | {theirs:.3g} s | {ours:.3g} s | {theirs / ours:.3g} | {megabytes:.0f} MB | {note} |",
        flush=True,
    )


def race(
    work: str, ours: Callable, rivals: dict[str, Callable], check: Callable[[Any, Any], str], device: torch.device
) -> None:
    (seconds, result), megabytes = best_time(ours, device), peak_megabytes(ours, device)
    for name, rival in rivals.items():
        rival_seconds, rival_result = best_time(rival, device)
        row(work, name, rival_seconds, seconds, megabytes, check(result, rival_result))


def error(ours: Tensor, Y: Tensor, Z: Tensor) -> str:
    return f"error {(ours - baselines.row_cosines(Y.double(), Z.double())).abs().max():.0e}"


def bench_pnka(device: torch.device, options: argparse.Namespace) -> None:
    Y, Z = features(10_000, 512, device)
    rivals = {
        "kernel product": lambda: baselines.kernel_product(Y, Z),
        "row cosines": lambda: baselines.row_cosines(Y, Z),
    }
    note = error(pnka(Y, Z), Y, Z)
    race("PNKA, 10,000 x 512", lambda: pnka(Y, Z), rivals, lambda *_: note, device)


def bench_wide(device: torch.device, options: argparse.Namespace) -> None:
    Y, Z = features(500, 100_000, device)
    rivals = {"row cosines": lambda: baselines.row_cosines(Y, Z)}
    race("PNKA, 500 x 100,000", lambda: pnka(Y, Z), rivals, lambda ours, _: error(ours, Y, Z), device)


def bench_streaming(device: torch.device, options: argparse.Namespace) -> None:
    """Always on the CPU: this is about reading from a file."""
    with tempfile.TemporaryDirectory() as folder:
        for name, part in zip("YZ", features(100_000, 512, CPU), strict=True):
            mapped = np.lib.format.open_memmap(f"{folder}/{name}.npy", "w+", np.float32, (10, *part.shape))
            mapped[:] = part.numpy()
            mapped.flush()
        Y, Z = (np.load(f"{folder}/{name}.npy", mmap_mode="r").reshape(-1, 512) for name in "YZ")
        # Each tenth in turn, so that both timings cover the same bytes and as much of the machine's noise.
        tenths, few = best_time(lambda: list(map(pnka, np.split(Y, 10), np.split(Z, 10))), CPU)
        tenth = tenths / 10
        whole, megabytes, many = time_and_peak(lambda: pnka(Y, Z))
    # The file repeats its first tenth, which leaves every score as it is.
    note = f"{whole / tenth:.1f} times the time; differs by {np.abs(many.reshape(10, -1) - few).max():.0e}"
    row("PNKA, 1,000,000 x 512, memory-mapped", "ours at 100,000", tenth, whole, megabytes, note)


def bench_ablation(device: torch.device, options: argparse.Namespace) -> None:
    Y, _ = features(10_000, 512, device)
    rivals = {"row cosines, one neuron": lambda: baselines.row_cosines(Y, Y[:, 1:])}
    race(
        "All 512 ablations, N = 10,000",
        lambda: neuron_ablation(Y),
        rivals,
        lambda ours, _: error(ours[:, 0], Y, Y[:, 1:]),
        device,
    )


def bench_neighbours(device: torch.device, options: argparse.Namespace) -> None:
    (Y, Z), sizes = features(10_000, 512, device), [250, 500, 1000, 2000]
    race(
        "Neighbour overlap, 10,000 x 512, four k",
        lambda: neighbor_overlap(Y, Z, sizes),
        {"scikit-learn and sets": lambda: baselines.overlap_by_sets(Y.cpu().numpy(), Z.cpu().numpy(), sizes)},
        lambda ours, theirs: f"mean difference {np.abs(ours.cpu().numpy() - theirs).mean():.0e}",
        device,
    )


def bench_embedding(device: torch.device, options: argparse.Namespace) -> None:
    count, vectors = 322_636, [" ".join(f"{value:.6f}" for value in line) for line in np.random.randn(1000, 300)]
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"word{index} {vectors[index % 1000]}\n" for index in range(count))
        file.flush()
        seconds, megabytes, _ = time_and_peak(lambda: read_embedding(Path(file.name)))
    print(f"| Reading a {count:,} x 300 GloVe text file | | | {seconds:.3g} s | | {megabytes:.0f} MB | |", flush=True)


def bench_training(device: torch.device, options: argparse.Namespace) -> None:
    release, runtime = cifar.RELEASES["cifar10"], Runtime.choose(str(device))
    real = all(path.exists() for path in release.files(options.data))
    data = cifar.read(release, options.data) if real else digit_images(10)
    train, test = data.train[: options.images], data.test[:2000]
    recipe = replace(load_settings("profile=paper").training, epochs=1, schedule="triangle")
    models = []
    for _ in range(3):
        torch.manual_seed(0)
        models.append(Architecture("resnet18", 0.25, 1).build(10).to(device))
    spare, plain, ours = models

    baselines.loader_epoch(spare, train[:256], recipe, device)
    theirs, _ = best_time(lambda: baselines.loader_epoch(plain, train, recipe, device), device, patience=0)

    tune_process(torch.get_num_threads())  # after the baseline, since it is part of what is being measured
    learner, resident = Learner(ours, recipe, runtime), train.to(device)
    start = [
        {name: tensor.clone() for name, tensor in part.items()}
        for part in (learner.weights(), learner.optimizer_state())
    ]
    megabytes = peak_megabytes(
        lambda: train_epoch(learner, resident[:512], recipe, 0, 1, runtime), device
    )  # also compiles
    learner.restore(*start)
    seconds, _ = best_time(lambda: train_epoch(learner, resident, recipe, 0, 1, runtime), device, patience=0)

    hits = [
        infer(model.placed(device), test.images.split(64), device).logits.argmax(dim=1).cpu() == test.labels
        for model in (plain, ours)
    ]
    note = (
        f"{runtime.training_dtype('auto')}; accuracy {hits[1].float().mean():.1%} against {hits[0].float().mean():.1%}"
    )
    work = f"An epoch, quarter-width ResNet-18, {len(train):,} {'CIFAR-10 images' if real else 'digits'}"
    row(work, "DataLoader, float32", theirs, seconds, megabytes, note)


def project_paper_profile(device: torch.device) -> None:
    settings = load_settings("profile=paper", f"device={device}")
    loads = [stage.load for stage in goal_of("report", reproduction_outline(settings), settings).stages if stage.load]
    hours = projected_seconds(loads, settings.training, placements(settings)[:1], compile=device.type == "cuda") / 3600
    print(f"\nThe paper profile's training, attacks and features project to {hours:.1f} hours with one worker.")


BENCHMARKS = {
    name.removeprefix("bench_"): function for name, function in list(globals().items()) if name.startswith("bench_")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds CIFAR-10; else the digits are used")
    parser.add_argument("--images", type=int, default=50_000, help="in the timed epoch")
    parser.add_argument("--project", action="store_true", help="also project the paper profile's time")
    options = parser.parse_args()
    device = Runtime.choose(options.device).device
    print(f"{describe_device(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| Work | Baseline | Its time | Our time | Ratio | Our peak memory | Check |\n|---|---|--:|--:|--:|--:|---|")
    for name in options.only:
        BENCHMARKS[name](device, options)
    if options.project:
        project_paper_profile(device)


if __name__ == "__main__":
    main()
