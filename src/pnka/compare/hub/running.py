"""Embeds the examples with each model, and scores the embeddings."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from pnka.compare.comparison import Points, compare
from pnka.compare.hub.examples import Examples
from pnka.compare.result import Comparison
from pnka.compare.settings import Settings
from pnka.compare.sides import side_by_side
from pnka.errors import InputError, require
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.measures.rbf import require_affordable
from pnka.models.capture.piles import Pile
from pnka.models.hub import embedders, sources
from pnka.points import thumbnails

_SECONDS_BETWEEN_LOG_LINES = 30


def compare_by_name(
    names: Sequence[str],
    examples: Examples,
    batch_size: int,
    device: str | None,
    *,
    group_by: Sequence[str] | None,
    **settings: Any,
) -> Comparison:
    """Compare the first two models of `names`, with any others as baselines. `settings` are those of `compare`."""
    count = len(examples.ids)
    require(count >= MIN_ROWS, f"There are {count} {examples.kind}, and at least {MIN_ROWS} are needed")
    require(batch_size > 0, f"--batch-size must be at least 1, not {batch_size}")
    Settings(**settings).require_enough(count)
    if settings["kernel"] == "rbf":
        require_affordable(count, count)
    Points.of(examples.ids, examples.annotations, group_by, None, ())  # a mistaken --group-by is refused now
    place = _device(device)
    found = [sources.find(name, examples.kind) for name in names]
    models = [embedders.load(source, examples.kind, examples.items, place) for source in found]
    features = _embedded(models, names, examples, batch_size)
    a, b, *baselines = (Matrix.of(values, name) for values, name in zip(features, names, strict=True))
    return compare(
        a,
        b,
        baselines,
        examples.ids,
        examples.annotations,
        **settings,
        group_by=group_by,
        thumbnails=thumbnails.from_files(examples.items) if examples.kind == "images" else None,
        compared=examples.compared | side_by_side(models[0].compared, models[1].compared),
    )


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
    with tqdm(desc="embedding", total=len(examples.ids), unit=f" {examples.kind}", mininterval=interval) as progress:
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
