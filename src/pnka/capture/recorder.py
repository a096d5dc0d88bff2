"""Takes the chosen layers' features from one model, batch by batch, and leaves the model as it was."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import nn

from pnka.capture.axes import Survey
from pnka.capture.feeding import OWN_FORWARD, Feed, Function, as_module, copied_for, feeds, with_tensors
from pnka.capture.layers import NO_MASK, Layer, first_tensor, tensors_in
from pnka.capture.names import is_sealed, possible_heads, resolve
from pnka.capture.outputs import OutputReader, ends_in_head, examples_in, is_reordered
from pnka.capture.pooling import POOLINGS, Pooling
from pnka.capture.probe import Probe, random_state
from pnka.capture.reading import Reader, Recorded
from pnka.capture.tracing import Trace, Tracer
from pnka.errors import InputError, require, require_choice
from pnka.points.batches import ONE_AT_A_TIME, Batch

Forward = Callable[[Any, Any], Any]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients. Afterward every module's mode and statistics are as they were."""
    # Frozen TorchScript has no mode.
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    # Quantization observers update their statistics even in eval mode.
    buffers = [
        (buffer, buffer.clone())
        for buffer in model.buffers()
        if not nn.parameter.is_lazy(buffer) and buffer.layout == torch.strided and not buffer.is_meta
    ]
    try:
        with suppress(NotImplementedError):  # an exported model's mode was fixed by the export
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training
        for buffer, before in buffers:
            if not buffer.equal(before):
                buffer.data = before


class Recorder:
    """Use within `evaluating(recorder.model)`. With `layers` None, it takes the input of the last linear layer to run.

    The first batch is a survey: it shows how to call the model, and how to read its layers and its output.

    Attributes:
        title: What messages call the model.
        layers: Under their full names in the model.
        labels: The same layers as the caller named them, without the prefixes of wrappers.
    """

    def __init__(
        self,
        model: Any,
        title: str,
        layers: list[Layer] | None,
        pooling: Pooling,
        forward: Forward | None = None,
        probing: bool = True,
    ) -> None:
        if not callable(pooling):
            require_choice("pooling", pooling, POOLINGS)
        self.model = as_module(model, title, forward)
        self.title = title
        self.is_function = isinstance(self.model, Function)
        self.forward = nn.Module.__call__ if self.is_function else forward
        if self.is_function:
            layers = layers or [Layer("")]
            require(
                not any(layer.name or layer.input for layer in layers),
                f'{title} is a function, so it has no layers. Use "", its result.',
            )
        resolved = resolve(layers or [], self.model, title)
        self.labels = [label for label, _ in resolved]
        self.layers = [layer for _, layer in resolved]
        self._pooling = pooling
        self._probing = probing
        self._tracer = Tracer(self.model, title)
        self._sought = self.layers or possible_heads(self._tracer.modules, title)
        # What the survey finds:
        self._feed: Feed | None = None
        self._readers: list[Reader] = []
        self._output_reader: OutputReader | None = None
        self._probe: Probe | None = None
        self._call = ""
        # For each layer, what the batches so far have shown:
        self._widths: dict[int, int] = {}
        self._how: dict[int, dict[str, str]] = {}

    def record(self, batch: Batch) -> Recorded:
        trace = self._trace(batch, self.layers) if self._readers else self._survey(batch)
        recorded = self._read(batch, trace)
        del trace  # the probe may need its memory
        if self._probe:
            recorded = self._probe.settle(batch, recorded)
            if self._probe.has_random_output:
                recorded = replace(recorded, outputs=[], logits=None)
        self._accept(recorded)
        return recorded

    @property
    def runs_alone(self) -> bool:
        """Whether each example has had to run by itself."""
        return self._probe is not None and self._probe.runs_alone

    @property
    def names_its_logits(self) -> bool:
        return self._output_reader is not None and self._output_reader.names_its_logits

    def fed(self, batch: Batch) -> list[Any]:
        """The parts of `batch` that the model is known to read."""
        return self._feed.keys(batch) if self._feed else []

    def compared(self, index: int) -> dict[str, str]:
        """In words, how the features of `layers[index]` were taken."""
        facts = {"layer": self._readers[index].description, **self._how[index]}
        if self._call:
            facts["call"] = self._call
        return facts | self.precautions()

    def precautions(self) -> dict[str, str]:
        """In words, what the probe has made necessary."""
        facts = {}
        if self.runs_alone:
            facts["batches"] = "each example ran alone, as its features depended on its padding or its batch"
        if self._probe and self._probe.has_random_output:
            facts["output"] = "random, and so not compared"
        return facts

    def _answer(self, batch: Batch) -> Recorded:
        return self._read(batch, self._trace(batch, self.layers))

    def _read(self, batch: Batch, trace: Trace) -> Recorded:
        assert self._output_reader
        size = batch.size or examples_in(trace)
        if self.forward and any(layer.name for layer in self.layers):
            require(
                not is_reordered(trace),
                f"forward= gives {self.title} the examples in another order than the batch's, as `encode` does, so its "
                "layers' rows would belong to the wrong points. Tokenize in forward= and call the model on the result.",
            )
        rows = [reader.rows(trace, size) for reader in self._readers]
        logits = self._output_reader.logits(trace, size)
        outputs = self._output_reader.outputs(trace, size)
        # A caller who names every layer's mask has said what is to become of the padding.
        is_settled = all(layer.mask is not None for layer in self.layers)
        return Recorded(size, rows, logits, outputs, None if is_settled else trace.sequences.padding(size))

    def _accept(self, recorded: Recorded) -> None:
        """Refuse rows that cannot stand beside the earlier ones, and keep account of how they were taken."""
        for index, (reader, rows) in enumerate(zip(self._readers, recorded.rows, strict=True)):
            if rows.fault:
                raise InputError(rows.fault)
            width = rows.features.shape[1]
            first_width = self._widths.setdefault(index, width)
            require(
                width == first_width,
                f"{reader.where} has {first_width} features in one batch and {width} in another. "
                'Use pooling="mean", or say where the features are with Layer(..., feature_axis=...).',
            )
            if index not in self._how or self._how[index].get("mask") == NO_MASK:  # a later batch may need a mask
                self._how[index] = rows.how

    def _trace(self, batch: Batch, layers: list[Layer], survey: bool = False) -> Trace:
        def call() -> Any:
            if self.forward is None:
                assert self._feed
                return self._feed(self.model, batch)
            result = self.forward(self.model, copied_for(self.model, batch.whole))
            return with_tensors(result, batch.size, self.title)

        try:
            return self._tracer.trace(call, batch, layers, survey=survey, last_only=not self.layers)
        except InputError:
            raise
        except Exception as error:
            self._explain(error, batch)
            raise

    def _explain(self, error: Exception, batch: Batch) -> None:
        """Refuse for a known cause of the model's own `error`, or else add to it how the model was called."""
        if self._feed and hasattr(self.model, "encode") and first_tensor(batch.inputs) is None:
            way_out = "Pass its encode method as the model, or tokenize the batches."
            raise InputError(f"{self.title} takes tokens, not text. {way_out}") from error
        if is_sealed(self.model) and "Guard failed" in str(error):
            way_out = "Export it with dynamic_shapes, or give only batches of that shape."
            raise InputError(f"{self.title} was exported for inputs of another shape. {way_out}") from error
        if self._feed:
            error.add_note(f"{self.title} was called as {self._feed}. {OWN_FORWARD}")
        else:
            receiver = self.title if self.is_function else "forward="
            error.add_note(f"{receiver} is given the whole batch, here a {type(batch.whole).__name__}.")

    def _survey(self, batch: Batch) -> Trace:
        """Learn from the first batch what holds for all."""
        state = random_state()
        trace = self._first_trace(batch)
        draws = state != random_state()
        size = batch.size or examples_in(trace)
        if not self.layers:
            self._take_default_layer(trace)
        if self._feed:
            self._account_for_parts(self._feed, batch, size)
        are_vectors = all(trace.activation(layer).values.ndim == 1 for layer in self.layers)
        is_one_example = batch.size is None or getattr(batch.inputs, "ndim", None) == 1
        require(not (are_vectors and is_one_example), f"{self.title} gave a single vector for a batch. {ONE_AT_A_TIME}")
        survey = Survey(trace, size, self._tracer.modules, cache(lambda: self._resized(batch, size)))
        self._readers = [Reader(layer, self.title, self._pooling, survey) for layer in self.layers]
        self._output_reader = OutputReader(trace, size, self.layers, self.is_function)
        if self._probing:
            self._probe = self._new_probe(trace, size, draws)
        return trace

    def _first_trace(self, batch: Batch) -> Trace:
        """Try the ways to feed the model, and keep the first that it takes."""
        if self.forward:
            return self._trace(batch, self._sought, survey=True)
        errors = []
        for feed in feeds(self.model, batch, self.title):
            self._feed = feed
            try:
                return self._trace(batch, self._sought, survey=True)
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def _take_default_layer(self, trace: Trace) -> None:
        require(trace.calls, f"No linear layer of {self.title} ran. Name a layer with layer=.")
        (layer,) = trace.calls
        require(
            ends_in_head(trace),
            f"{self.title} has no linear head to default to: it does not return what its last linear layer gives. Name "
            f'its representation with layer= or --layer. "" is its output, and {layer.written_with()} is the input of '
            "that linear layer.",
        )
        self.labels, self.layers = [str(layer)], [layer]

    def _account_for_parts(self, feed: Feed, batch: Batch, size: int) -> None:
        """Refuse to leave out a tensor that the model may want, and note any call but the plainest."""
        unused = ", ".join(feed.unused(batch, size))
        left_open = feed.left_open(self.model)
        require(
            not (unused and left_open),
            f"{self.title} would be called as {feed}, without the batch's {unused}, which may be meant for an argument "
            f"such as {', '.join(left_open[:3])}. {OWN_FORWARD}",
        )
        if unused:
            self._call = f"{feed}, without {unused}"
        elif len(batch.parts) > 2 or len(feed.keys(batch)) > 1:
            self._call = str(feed)

    def _resized(self, batch: Batch, size: int) -> tuple[int, Trace | None]:
        """Another size, and the trace of a batch of that size, if one can be made and run."""
        other_size = 3 if size == 2 else 2
        try:
            return other_size, self._trace(batch.take([0] * other_size), self.layers) if batch.size else None
        except Exception:  # a model may take one batch size only, and a batch may be of a kind that cannot be divided
            return other_size, None

    def _new_probe(self, trace: Trace, size: int, draws: bool) -> Probe:
        results = {keys: tensor for keys, tensor in tensors_in(trace.result) if isinstance(tensor, torch.Tensor)}
        tensors = (*self.model.parameters(), *results.values())
        is_half = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in tensors)
        against_chance = (
            "Switch off what is random in it, such as F.dropout without training=, sampling or masking, and any state "
            "that it keeps from one batch to the next."
        )
        against_mixing = "Look for a BatchNorm without running statistics, or a missing batch_first=True."
        entries = {keys[0]: tensor.shape for keys, tensor in results.items() if len(keys) == 1}
        if len(entries) > 1 and not self.layers[0].name:
            square_ones_last = sorted(entries, key=lambda key: entries[key] == (size, size))  # likely similarities
            choices = ", ".join(map(repr, square_ones_last))
            against_mixing = f'Choose another result with Layer("", select=...), from {choices}.'
        if is_sealed(self.model):
            against_chance = against_mixing = "If it was traced or exported in train mode, call eval() first."
        return Probe(self._answer, self._readers, draws, is_half, against_chance, against_mixing)
