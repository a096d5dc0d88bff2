"""Feeds the examples to each model, in the same pass that `compare_models` makes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from pnka.capture.layers import Layer
from pnka.capture.recorder import Recorder
from pnka.compare.hub.examples import Examples
from pnka.compare.models import by_layer, require_equally_deep
from pnka.compare.passes import run_pass
from pnka.compare.result import Comparison, LayerComparisons
from pnka.compare.scoring import Scoring
from pnka.compare.sides import side_by_side
from pnka.errors import InputError, noted_warnings
from pnka.hub import embedders, sources
from pnka.hub.embedders import Embed, Embedder
from pnka.measures.memory import CPU

_SECONDS_BETWEEN_LOG_LINES = 30


@dataclass(frozen=True)
class HubModel:
    """A model as the command names it. Without `layers`, it gives its own embedding."""

    name: str
    layers: str | None
    prompt: str | None


def compare_by_name(
    models: Sequence[HubModel],
    baselines: Sequence[HubModel],
    examples: Examples,
    scoring: Scoring,
    *,
    pooling: str,
    max_length: int | None,
    batch_size: int,
    device: str | None,
) -> Comparison | LayerComparisons:
    """What `pnka compare-models` does."""
    if pooling != "tokens":  # whose points are not known yet
        scoring.require_fits(examples.points)
    chosen, place = [*models, *baselines], _device(device)
    names = [model.name for model in chosen]
    with noted_warnings() as noted:
        found = [sources.find(name, examples.kind) for name in names]
        loaded = [
            embedders.of_texts(repository, place, examples.items, model.prompt, max_length)
            if examples.kind == "texts"
            else embedders.of_images(repository, place, *examples.load([0]))
            for model, repository in zip(chosen, found, strict=True)
        ]
        if models[0].layers is None:
            kinds = embedders.like_for_like(loaded, names)
            recorders = [
                Recorder(_explained(own.embeddings[kind], name), name, None, pooling)
                for own, kind, name in zip(loaded, kinds, names, strict=True)
            ]
            records = [{"embedding": kind} | own.facts for own, kind in zip(loaded, kinds, strict=True)]
        else:
            recorders = [_layer_recorder(model, own, pooling) for model, own in zip(chosen, loaded, strict=True)]
            records = [own.facts for own in loaded]
    count = len(models)
    require_equally_deep(recorders[:count], recorders[count:])

    interval = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(desc="embedding", total=len(examples.items), unit=f" {examples.kind}", mininterval=interval) as progress:

        def load(positions: list[int]) -> list[Any]:
            progress.update(len(positions))
            return examples.load(positions)

        positions: Any = range(len(examples.items))
        loader = DataLoader(positions, batch_sampler=examples.batches(batch_size), collate_fn=load)
        source = examples.points.noting(cautions=noted)
        features, points = run_pass(recorders, loader, scoring, source=source, tokenizer=loaded[0].tokenizer)
    facts = side_by_side(*records[:count]) | {
        f"baseline {number}": ", ".join(f"{key} {value}" for key, value in record.items())
        for number, record in enumerate(records[count:], 1)
    }
    return by_layer(recorders[:count], features, points, scoring, models[0].layers, names[:count], facts)


def _layer_recorder(model: HubModel, embedder: Embedder, pooling: str) -> Recorder:
    states = _explained(embedder.states, model.name)
    return Recorder(embedder.model, model.name, [Layer(model.layers or "")], pooling, lambda _, batch: states(batch))


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or CPU
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {name} cannot be used: {str(error).splitlines()[0]}") from None


def _explained(embed: Embed, name: str) -> Embed:
    """With one line for what the model raises."""

    def run(batch: list[Any]) -> Tensor:
        try:
            return embed(batch)
        except InputError:
            raise
        except torch.OutOfMemoryError:
            raise InputError(f"{name} ran out of memory. Lower --batch-size, or use --device cpu.") from None
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError, KeyError) as error:
            cause = str(error).partition("\n")[0]
            way_out = "If it needs other inputs, load it in Python and use compare_models."
            raise InputError(f"{name} could not embed a batch ({cause}). {way_out}") from None

    return run
