"""Time ours beside plainly written baselines, in one run. `make bench` runs this."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import torch
from bench_measures import MEASURES, RATIOS
from measuring import HEADING, best_time, peak_megabytes, row, time_and_peak

from pnka.datasets.cifar import releases as cifar
from pnka.datasets.cifar.digits import digit_images
from pnka.engine.executors.machine import placements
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


def bench_embedding(device: torch.device) -> None:
    count, vectors = 322_636, [" ".join(f"{value:.6f}" for value in line) for line in np.random.randn(1000, 300)]
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"word{index} {vectors[index % 1000]}\n" for index in range(count))
        file.flush()
        seconds, megabytes, _ = time_and_peak(lambda: read_embedding(Path(file.name)))
    row(f"Reading a {count:,} x 300 GloVe text file", "", None, seconds, megabytes, "")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*MEASURES, "embedding", "training"]
    parser.add_argument(
        "--only", nargs="+", choices=[*names, "neighbours"], default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument(
        "--ratios", dest="only", action="store_const", const=list(RATIOS), help=f"only {', '.join(RATIOS)}"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds CIFAR-10; else the digits are used")
    parser.add_argument("--images", type=int, default=50_000, help="in the timed epoch")
    parser.add_argument("--project", action="store_true", help="also project the paper profile's time")
    options = parser.parse_args()
    device = Runtime.choose(options.device).device
    print(f"{describe_device(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print(HEADING)
    benchmarks = MEASURES | {"embedding": bench_embedding, "training": partial(bench_training, options=options)}
    for name in options.only:
        benchmarks[name.replace("neighbours", "neighbors")](device)
    if options.project:
        project_paper_profile(device)


if __name__ == "__main__":
    main()
