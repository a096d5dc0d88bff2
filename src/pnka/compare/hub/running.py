"""Embeds the examples with each model, and scores the embeddings."""

import sys
from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from pnka.compare.comparison import compare
from pnka.compare.hub.examples import Examples
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring
from pnka.compare.sides import side_by_side
from pnka.errors import InputError, noted_warnings, require
from pnka.measures.matrix import Matrix
from pnka.models.capture.piles import Pile
from pnka.models.hub import embedders, sources

_SECONDS_BETWEEN_LOG_LINES = 30


def compare_by_name(
    models: Sequence[str],
    baselines: Sequence[str],
    examples: Examples,
    scoring: Scoring,
    batch_size: int,
    device: str | None,
) -> Comparison:
    """What `pnka compare-models` does."""
    require(batch_size > 0, f"--batch-size must be at least 1, not {batch_size}")
    scoring.require_fits(examples.points)
    names, place = [*models, *baselines], _device(device)
    with noted_warnings() as noted:
        found = [sources.find(name, examples.kind) for name in names]
        loaded = [embedders.load(source, examples.kind, examples.items, place) for source in found]
        matrices = list(map(Matrix.of, _embedded(loaded, names, examples, batch_size), names))
    points, facts = examples.points.noting(cautions=noted), side_by_side(loaded[0].compared, loaded[1].compared)
    return compare(matrices[: len(models)], points, scoring, matrices[len(models) :], facts)


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {name} cannot be used: {str(error).splitlines()[0]}") from None


@torch.no_grad()
def _embedded(
    models: Sequence[embedders.Embedder], names: Sequence[str], examples: Examples, size: int
) -> list[Tensor]:
    """Each model's (N, d) embeddings. All get the first batch before any gets the second, so a failure comes early."""
    batches = examples.batches(size)
    piles = [Pile() for _ in models]
    interval = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(desc="embedding", total=len(examples.items), unit=f" {examples.kind}", mininterval=interval) as progress:
        for positions in batches:
            batch = examples.load(positions)
            for model, name, pile in zip(models, names, piles, strict=True):
                try:
                    pile.add(model.embed(batch).float())
                except torch.OutOfMemoryError:
                    raise InputError(f"{name} ran out of memory. Lower --batch-size, or use --device cpu.") from None
                except (RuntimeError, ValueError, TypeError, IndexError, AttributeError, KeyError) as error:
                    cause = str(error).partition("\n")[0]
                    raise InputError(
                        f"{name} could not embed the {examples.kind} ({cause}). If it needs other inputs, load it in "
                        "Python and use compare_models."
                    ) from None
            progress.update(len(positions))
    arrival = torch.tensor([position for positions in batches for position in positions])
    return [pile.rows()[arrival.argsort()] for pile in piles]
