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
from pnka.datasets.cifar.stages import digit_images
from pnka.datasets.images import Split
from pnka.engine.provenance import describe_device
from pnka.engine.resolver import Resolver
from pnka.engine.runtime import Runtime, tune_process
from pnka.engine.store import Store
from pnka.formats.embeddings import read_embedding
from pnka.gpus import release_memory
from pnka.models.architectures.architecture import Architecture
from pnka.models.inference import infer
from pnka.models.training.learner import Learner
from pnka.models.training.loop import train_epoch
from pnka.models.training.recipe import Recipe
from pnka.pipeline.config import load_settings
from pnka.pipeline.estimate import seconds_an_image
from pnka.pipeline.reproduction import reproduction_outline
from pnka.pipeline.targets import goal_of
from pnka.pipeline.workload import SizedModel, Workload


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


def project_paper_profile(device: torch.device, images: int, overrides: list[str]) -> None:
    """Time a real epoch and attack steps of each architecture, as the paper profile runs them, and scale up."""
    settings = load_settings("profile=paper", *overrides)
    stages = goal_of("report", reproduction_outline(settings), settings).stages
    with tempfile.TemporaryDirectory() as empty:
        works = list(filter(None, map(Workload(Resolver(Store(Path(empty)))).left, stages)))
    tune_process(torch.get_num_threads())
    print(f"\n| Architecture | Epoch of {images:,} images | Compiled | Peak memory | Estimated need | All its work |")
    print("|---|--:|---|--:|--:|--:|", flush=True)
    total = 0.0
    for model in dict.fromkeys(work.model for work in works):
        runtime = Runtime.choose(str(device), settings.compile)
        seconds, megabytes = time_epoch(model, settings.training, images, runtime)
        torch.compiler.reset()
        release_memory()
        pace = {False: seconds / images, True: seconds_an_image(model, True, settings.training, runtime)}
        hours = sum(work.images * pace[work.attacking] for work in works if work.model == model) / 3600
        need, compiled = model.bytes_for(settings.training.batch_size) / 1e6, runtime.observed.get("compile", False)
        cells = [model.blueprint.name, f"{seconds:.2f} s", compiled, f"{megabytes:.0f} MB", f"{need:.0f} MB"]
        print(f"| {' | '.join(map(str, cells))} | {hours:.2f} h |", flush=True)
        total += hours
    print(f"\nThe paper profile's training, attacks and features project to {total:.1f} hours with one worker.")
    print("That leaves out compiling, validation and the studies. The aim on one H100 is under 6 hours in all.")


def time_epoch(model: SizedModel, recipe: Recipe, images: int, runtime: Runtime) -> tuple[float, float]:
    """Seconds and peak megabytes, on random images, once the step is compiled."""
    pixels = torch.randint(256, (images, *model.image), dtype=torch.uint8)
    split, learner = (
        Split(pixels, torch.arange(images) % 10).to(runtime.device),
        Learner(model.build(), recipe, runtime),
    )
    few = split[: 4 * recipe.batch_size + images % recipe.batch_size]  # with the short last batch
    megabytes = peak_megabytes(lambda: train_epoch(learner, few, recipe, 0, 1, runtime), runtime.device)
    seconds, _ = best_time(lambda: train_epoch(learner, split, recipe, 0, 1, runtime), runtime.device, patience=0)
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*MEASURES, "embedding", "training"]
    parser.add_argument("--only", nargs="*", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument(
        "--ratios", dest="only", action="store_const", const=list(RATIOS), help=f"only {', '.join(RATIOS)}"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds CIFAR-10; else the digits are used")
    parser.add_argument("--images", type=int, default=50_000, help="in the timed epoch")
    parser.add_argument("--project", action="store_true", help="also project the paper profile's time")
    parser.add_argument("--set", nargs="+", default=[], metavar="key=value", help="overrides for that projection")
    options = parser.parse_args()
    device = Runtime.choose(options.device).device
    print(f"{describe_device(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    if options.only:
        print(HEADING)
    benchmarks = MEASURES | {"embedding": bench_embedding, "training": partial(bench_training, options=options)}
    for name in options.only:
        benchmarks[name](device)
    if options.project:
        project_paper_profile(device, options.images, options.set)


if __name__ == "__main__":
    main()
