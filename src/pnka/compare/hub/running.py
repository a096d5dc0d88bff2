"""Feeds the examples to each model, in the same pass that `compare_models` makes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from pnka.capture.layers import Layer
from pnka.capture.recorder import Recorder
from pnka.compare.hub.examples import Examples
from pnka.compare.models import by_layer, require_equally_deep
from pnka.compare.passes import run_pass
from pnka.compare.result import Result
from pnka.compare.scoring import Scoring
from pnka.compare.sides import side_by_side
from pnka.errors import InputError, noted_warnings, require
from pnka.formats.arrays import embedded_npz
from pnka.gpus import gpu_problem, usable_gpus
from pnka.hub import embedders, sources
from pnka.hub.embedders import Embed, Embedder
from pnka.hub.loading import Placement
from pnka.measures.matrix import Matrix
from pnka.measures.memory import CPU
from pnka.points.groups import LENGTH_COLUMNS, category_names
from pnka.points.points import Points

_SECONDS_BETWEEN_LOG_LINES = 30


@dataclass(frozen=True)
class HubModel:
    """A model as the command names it. Without `layers`, it gives its own embedding."""

    name: str
    layers: str | None
    prompt: str | None


@dataclass(frozen=True)
class Running:
    """How all the models run. Each field is described by the flag of its name."""

    pooling: str
    max_length: int | None
    batch_size: int
    device: str | None
    dtype: str | None


class _Loaded(NamedTuple):
    recorders: list[Recorder]
    facts: list[dict[str, str]]  # for each model, what is needed to run it again
    examples: Examples  # with their lengths in A's tokens
    tokenizer: Any  # A's


def compare_by_name(
    models: Sequence[HubModel],
    baselines: Sequence[HubModel],
    examples: Examples,
    scoring: Scoring,
    running: Running,
    against: str | None = None,
) -> Result:
    """What `pnka compare-models` does."""
    needs_a_tokenizer = running.pooling == "tokens" or not set(LENGTH_COLUMNS).isdisjoint(scoring.columns)
    if not needs_a_tokenizer:  # so a mistake is found before any model is loaded
        scoring.require_fits(examples.points)
    loaded, count = _load([*models, *baselines], examples, running), len(models)
    compared = loaded.recorders[:count]
    require_equally_deep(compared, loaded.recorders[count:])
    features, points = _run(loaded, count, scoring, running)

    of_each = [own | recorder.precautions() for own, recorder in zip(loaded.facts, loaded.recorders, strict=True)]
    facts = side_by_side(*of_each[:count])
    for number, own in enumerate(of_each[count:], start=1):
        facts[f"baseline {number}"] = ", ".join(f"{key} {value}" for key, value in own.items())
    names = [model.name for model in models]
    return by_layer(compared, features, points, scoring, models[0].layers, names, facts, against)


def embed_by_name(model: HubModel, examples: Examples, running: Running) -> bytes:
    """What `pnka embed` saves: the features that `compare_by_name` would score, and how they were made."""
    loaded = _load([model], examples, running)
    (recorder,), (facts,) = loaded.recorders, loaded.facts
    layers = recorder.labels
    require(len(layers) == 1, f"A file holds one layer, and --layer matches {len(layers)}, such as {layers[0]!r}")
    [[matrix]], points = _run(loaded, 1, Scoring(), running)
    facts = facts | (recorder.precautions() if model.layers is None else recorder.compared(0))
    columns = {name: category_names(values).tolist() for name, values in points.columns.items()}
    of_the_model = {name: columns.pop(name) for name in LENGTH_COLUMNS if name in columns}
    unit = "example" if running.pooling == "tokens" else None
    return embedded_npz(matrix.read().numpy(), points.ids, columns, of_the_model, facts, unit)


def _load(models: Sequence[HubModel], examples: Examples, running: Running) -> _Loaded:
    placement = Placement(_device(running.device), getattr(torch, running.dtype) if running.dtype else None)
    names = [model.name for model in models]
    with noted_warnings() as noted:
        found = [sources.find(name, examples.kind) for name in names]  # all of them, before any is loaded
        loaded = []
        for model, repository in zip(models, found, strict=True):
            if examples.kind == "texts":
                own = embedders.of_texts(repository, placement, examples.items, model.prompt, running.max_length)
            else:
                own = embedders.of_images(repository, placement, *examples.load([0]))
            loaded.append(own)
        recorders, facts = [], []
        if models[0].layers is None:
            for name, own, kind in zip(names, loaded, embedders.like_for_like(loaded, names), strict=True):
                recorders.append(Recorder(_explained(own.embeddings[kind], name), name, None, running.pooling))
                facts.append({"embedding": kind} | own.facts)
        else:
            for model, own in zip(models, loaded, strict=True):
                recorders.append(_layer_recorder(model, own, running.pooling))
                facts.append(own.facts)
    lengths = {name: values for name, values in loaded[0].lengths.items() if name not in examples.points.columns}
    points = examples.points.with_columns(lengths).noting(cautions=noted)
    return _Loaded(recorders, facts, replace(examples, points=points), loaded[0].tokenizer)


def _run(loaded: _Loaded, compared: int, scoring: Scoring, running: Running) -> tuple[list[list[Matrix]], Points]:
    examples = loaded.examples
    interval = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(desc="embedding", total=len(examples.items), unit=f" {examples.kind}", mininterval=interval) as progress:

        def load(positions: list[int]) -> list[Any]:
            progress.update(len(positions))
            return examples.load(positions)

        positions: Any = range(len(examples.items))
        loader = DataLoader(positions, batch_sampler=examples.batches(running.batch_size), collate_fn=load)
        return run_pass(
            loaded.recorders, loader, scoring, compared=compared, source=examples.points, tokenizer=loaded.tokenizer
        )


def _layer_recorder(model: HubModel, embedder: Embedder, pooling: str) -> Recorder:
    states = _explained(embedder.states, model.name)
    return Recorder(embedder.model, model.name, [Layer(model.layers or "")], pooling, lambda _, batch: states(batch))


def _device(name: str | None) -> torch.device:
    chosen = name or torch.accelerator.current_accelerator(check_available=True) or CPU
    try:
        device = torch.device(chosen)
        if device.type == "cuda" and (device.index or 0) not in usable_gpus() and (problem := gpu_problem()):
            raise InputError(f"{problem} Or pass --device cpu.")
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {chosen} cannot be used: {str(error).splitlines()[0]}") from None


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
