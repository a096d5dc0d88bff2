"""Takes the chosen layers' features from one model, batch by batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from torch import Tensor, nn

from pnka.capture import outputs, probe
from pnka.capture.feeding import OWN_FORWARD, Feed, copied_for, feeds
from pnka.capture.functions import Function, as_module, as_tensors
from pnka.capture.layers import Layer, first_tensor
from pnka.capture.layouts import Survey
from pnka.capture.names import is_sealed, possible_heads, resolve
from pnka.capture.pooling import POOLINGS, Pooling
from pnka.capture.reading import Reader, Rows
from pnka.capture.tracing import Trace, Tracer
from pnka.errors import InputError, require, require_choice, warn
from pnka.points.batches import ONE_AT_A_TIME, Batch

Forward = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Recorded:
    """One model's answer to one batch of `size` examples: rows for each layer, and (size, classes) logits, if any."""

    size: int
    rows: list[Rows]
    logits: Tensor | None


class Recorder:
    """Use within `evaluating(recorder.model)`. With `layers` None, it takes the input of the last linear layer to run.

    Attributes:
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
        require_choice("pooling", pooling, [pooling] if callable(pooling) else POOLINGS)
        self.model, self.title, self._pooling = as_module(model, title, forward), title, pooling
        self.forward, self._probing = forward, probing
        self.is_function = isinstance(self.model, Function)
        if self.is_function:
            layers, self.forward = layers or [Layer("")], nn.Module.__call__
            require(
                not any(layer.name or layer.input for layer in layers),
                f'{title} is a function, so it has no layers. Use "", its result.',
            )
        self._tracer = Tracer(self.model, title)
        resolved = resolve(layers or [], self.model, title)
        self.labels, self.layers = [label for label, _ in resolved], [layer for _, layer in resolved]
        self._sought = self.layers or possible_heads(self._tracer.modules, title)
        self._feed: Feed | None = None
        self._readers: list[Reader] = []
        self._batch_record = ""
        self._cautioned: set[str] = set()

    def record(self, batch: Batch) -> Recorded:
        return self._recorded(batch, self._trace(batch, self.layers)) if self._readers else self._survey(batch)

    def _recorded(self, batch: Batch, trace: Trace) -> Recorded:
        size = batch.size or outputs.examples_in(trace)
        if self.forward and any(layer.name for layer in self.layers):
            require(
                not outputs.is_reordered(trace),
                f"forward= gives {self.title} the examples in another order than the batch's, as `encode` does, so its "
                "layers' rows would belong to the wrong points. Tokenize in forward= and call the model on the result.",
            )
        is_classifier = not self.is_function and "default layer" not in self._cautioned
        logits = outputs.logits_in(trace.result, size) if is_classifier else None
        return Recorded(size, [reader.rows(trace, size) for reader in self._readers], logits)

    def fed(self, batch: Batch) -> list[Any]:
        """The parts of `batch` that the model is known to read."""
        return self._feed.keys(batch) if self._feed else []

    def compared(self, index: int) -> dict[str, str]:
        """In words, how the features of `layers[index]` were taken."""
        return self._readers[index].compared | ({"call": self._batch_record} if self._batch_record else {})

    def _caution(self, kind: str, message: str) -> None:
        if kind not in self._cautioned:
            self._cautioned.add(kind)
            warn(message)

    def _trace(self, batch: Batch, layers: list[Layer], survey: bool = False) -> Trace:
        def call() -> Any:
            if self.forward is None:
                assert self._feed
                return self._feed(self.model, batch)
            return as_tensors(self.forward(self.model, copied_for(self.model, batch.whole)), batch.size, self.title)

        try:
            return self._tracer.trace(call, batch, layers, survey=survey, last_only=not self.layers)
        except InputError:
            raise
        except Exception as error:  # refuse for a known cause, or else add how the model was called
            if self._feed and hasattr(self.model, "encode") and first_tensor(batch.inputs) is None:
                way_out = "Pass its encode method as the model, or tokenize the batches."
                raise InputError(f"{self.title} takes tokens, not text. {way_out}") from error
            if is_sealed(self.model) and "Guard failed" in str(error):
                way_out = "Export it with dynamic_shapes, or give only batches of that shape."
                raise InputError(f"{self.title} was exported for inputs of another shape. {way_out}") from error
            receiver = self.title if self.is_function else "forward="
            whole = f"{receiver} is given the whole batch, here a {type(batch.whole).__name__}."
            error.add_note(f"{self.title} was called as {self._feed}. {OWN_FORWARD}" if self._feed else whole)
            raise

    def _first_trace(self, batch: Batch) -> Trace:
        """Try the ways to feed the model, and keep the first that it takes."""
        errors = []
        for feed in [None] if self.forward else feeds(self.model, batch, self.title):
            self._feed = feed
            try:
                return self._trace(batch, self._sought, survey=True)
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def _survey(self, batch: Batch) -> Recorded:
        """Learn from the first batch what holds for all."""
        state = probe.random_state()
        trace = self._first_trace(batch)
        draws = state != probe.random_state()
        size = batch.size or outputs.examples_in(trace)
        if not self.layers:
            self.labels, self.layers = [str(layer) for layer in trace.calls], list(trace.calls)
            require(self.layers, f"No linear layer of {self.title} ran. Name a layer with layer=.")
            if not outputs.ends_in_head(trace):
                self._caution(
                    "default layer",
                    f"{self.title} does not end in a linear head, so the default layer, the {self.layers[0]}, may not "
                    'be the representation that you mean. Name one with layer=; "" is the output.',
                )
        if self._feed:
            self._account_for_parts(self._feed, batch, size)
        # One further batch serves both the search for the batch axis and the probe.
        company = probe.other_company(size)
        resized = company if size > 1 else [0, 0]
        trace_resized = cache(lambda: self._trace_some(batch, resized))
        survey = Survey(trace, size, self._tracer.modules, lambda: (len(resized), trace_resized()))
        self._readers = [Reader(layer, self.title, self._pooling, survey, self._caution) for layer in self.layers]
        are_vectors = all(trace.activation(layer).values.ndim == 1 for layer in self.layers)
        require(
            not (are_vectors and (batch.size is None or getattr(batch.inputs, "ndim", None) == 1)),
            f"{self.title} gave a single vector for a batch. {ONE_AT_A_TIME}",
        )
        recorded = self._recorded(batch, trace)
        if self._probing:
            again = self._rows_off_record(trace_resized(), company) if size > 1 else []
            if not again:  # the batch cannot be cut, so only randomness can show
                company = list(range(size))
                again = self._rows_off_record(self._trace(batch, self.layers), company)
            second_run = probe.Probe(self.model, size, company, draws, trace.result, self._caution)
            for reader, first, second in zip(self._readers, recorded.rows, again, strict=False):
                second_run.judge(reader, first, second)
        return recorded

    def _rows_off_record(self, trace: Trace | None, positions: list[int]) -> list[Rows]:
        try:
            return [] if trace is None else [reader.rows_off_record(trace, positions) for reader in self._readers]
        except InputError:  # the model saw more than the examples that were taken
            return []

    def _account_for_parts(self, feed: Feed, batch: Batch, size: int) -> None:
        unused = ", ".join(feed.unused(batch, size))
        if unused or len(batch.parts) > 2 or len(feed.keys(batch)) > 1:
            self._batch_record = f"{feed}, without {unused}" if unused else str(feed)
        if unused and feed.leaves_room(self.model):
            self._caution("unused", f"{self.title} is called as {feed}, without the batch's {unused}. {OWN_FORWARD}")

    def _trace_some(self, batch: Batch, positions: list[int]) -> Trace | None:
        try:
            return None if batch.size is None else self._trace(batch.take(positions), self.layers)
        except Exception:  # a model may take one batch size only, and a batch may be of a kind that cannot be cut
            return None
