"""What a model returns besides its features, and for which examples that differs between two models."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.capture.layers import Keys, Layer, first_tensor, main_tensor, tensors_in
from pnka.capture.probe import ROUNDING
from pnka.capture.reading import Recorded
from pnka.capture.tracing import Trace
from pnka.errors import InputError

OUTPUT_CHANGED = "output_changed"
OUTPUT_COLUMNS = (OUTPUT_CHANGED, "same_prediction", "prediction_a", "prediction_b")
# An output has moved if it has by this share of the outputs' distance from their mean. It then is about as far from
# its old self as a cosine of 0.97, which leaves room for what quantizing does.
MOVED = 0.25
_ENCODERS_ENTRIES = ("sentence_embedding", "pooler_output")
_LOGITS = ("logits",)
_MAIN_ENTRIES = ("logits", "sentence_embedding", "embedding", "image_embeds", "text_embeds", "last_hidden_state")
_VALUES_TO_CHECK = 4096


class OutputReader:
    """Learns from the first batch which parts of a model's result are its output, and reads every batch by that.

    Attributes:
        names_its_logits: The result has an entry of several `logits`, so the model is surely a classifier.
    """

    def __init__(self, trace: Trace, size: int, layers: Sequence[Layer], is_function: bool) -> None:
        tensors = _float_tensors(trace)
        self._logits = _logits_among(tensors, trace, is_function)
        logits = None if self._logits is None else tensors[self._logits]
        self.names_its_logits = logits is not None and self._logits == _LOGITS and logits.shape[1:].numel() > 1
        self._is_probability = logits is not None and _is_probability(logits, trace)
        self._outputs = _outputs_among(list(tensors))
        # The scores speak for a result that is compared itself. Only logits beside it are still to be followed.
        compared = [(*own.keys, *trace.activation(own).keys) for own in layers if not own.name and not own.input]
        if compared:
            self._outputs = [keys for keys in self._outputs if keys == _LOGITS and keys not in compared]

    def logits(self, trace: Trace, size: int) -> Tensor | None:
        """(size, classes). One output is a choice between two classes."""
        logits = _float_tensors(trace).get(self._logits) if self._logits is not None else None
        if logits is None or logits.ndim > 2 or len(logits) != size:
            return None
        logits = logits.to("cpu", torch.float32, copy=True).reshape(size, -1)
        if logits.shape[1] > 1:
            return logits
        if self._is_probability:
            logits = logits.logit(torch.finfo(torch.float32).eps)
        return torch.cat([torch.zeros_like(logits), logits], dim=1)

    def outputs(self, trace: Trace, size: int) -> list[Tensor]:
        """(size, k) for each tensor of the output that has an entry for each example."""
        tensors = _float_tensors(trace) if self._outputs else {}
        wanted = [keys for keys in self._outputs if keys in tensors and size in tensors[keys].shape[:2]]
        return [_as_vectors(tensors[keys], keys, trace, size) for keys in wanted]


def _float_tensors(trace: Trace) -> dict[Keys, Tensor]:
    """Those of the result, by their keys, other than losses and the inputs that a dict passes through."""
    given = trace.given.get("", ()) if isinstance(trace.result, Mapping) else ()
    found = {}
    for keys, tensor in tensors_in(trace.result):
        if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or tensor.is_nested or not tensor.ndim:
            continue
        if tensor.is_quantized:
            found[keys] = tensor.dequantize()
        elif tensor.is_floating_point() and not any(tensor is own for own in given):
            found[keys] = tensor
    return found


def _logits_among(tensors: dict[Keys, Tensor], trace: Trace, is_function: bool) -> Keys | None:
    """The entry of that name; or, of a module's tensor or tuple, what its head gave, or else the first."""
    if _LOGITS in tensors:
        return _LOGITS
    if is_function or isinstance(trace.result, Mapping):
        return None
    of_the_head = [keys for keys, tensor in tensors.items() if tensor is trace.head_output]
    return next(iter(of_the_head or tensors), None)


def _is_probability(output: Tensor, trace: Trace) -> bool:
    """A single logit may lie in [0, 1] too, but is then what the last linear layer gave."""
    head = trace.head_output
    if output.shape[1:].numel() > 1 or not ((output >= 0) & (output <= 1)).all():
        return False
    is_comparable = isinstance(head, Tensor) and head.dtype == output.dtype and head.device == output.device
    return not (is_comparable and head.flatten().equal(output.flatten()))


def _outputs_among(keys: list[Keys]) -> list[Keys]:
    """All of a result's tensors, unless the name of one says that it is what the model is for."""
    for name in _MAIN_ENTRIES:
        if (name,) in keys:
            return [(name,)]
    return keys


def _as_vectors(output: Tensor, keys: Keys, trace: Trace, size: int) -> Tensor:
    """(size, k). A sequence gives its mean over the real positions."""
    output = output.movedim(output.shape.index(size), 0)
    if output.ndim == 3:
        moment = trace.moment_of(Layer(""), keys)
        weights = torch.ones(output.shape[:2])
        for axis in (1, 2):
            if fitting := trace.sequences.masks(moment, (size, output.shape[axis])):
                output, weights = output.movedim(axis, 1), fitting[0].values.float()
                break
        weights = weights / weights.sum(dim=1, keepdim=True)
        # As a product, since a language model's logits are too many to copy.
        output = weights.to(output).unsqueeze(1) @ output
    return output.to("cpu", torch.float32, copy=True).reshape(size, -1)


class OutputChanges:
    """Follows two models' outputs over a pass, and tells at its end for which examples they differ."""

    def __init__(self) -> None:
        self._predictions_a: list[int] = []
        self._predictions_b: list[int] = []
        self._logits = _Distances()
        self._outputs: dict[int, _Distances] = {}
        self._classes = 0
        self._are_unit_vectors = True
        self._count = 0

    def add(self, a: Recorded, b: Recorded) -> None:
        self._count += a.size
        if a.logits is not None and b.logits is not None:
            self._predictions_a += a.logits.argmax(dim=1).tolist()
            self._predictions_b += b.logits.argmax(dim=1).tolist()
            self._logits.add(a.logits, b.logits)
            self._classes = a.logits.shape[1]
            self._are_unit_vectors &= bool(((a.logits.norm(dim=1) - 1).abs() < ROUNDING).all())
        for index, pair in enumerate(zip(a.outputs, b.outputs, strict=False)):
            self._outputs.setdefault(index, _Distances()).add(*pair)

    def columns(self, labels: Sequence[Any], names_its_logits: bool) -> dict[str, list[Any]]:
        """Those of `OUTPUT_COLUMNS` that can be told, with a value for each example in the order of arrival.

        A row of numbers may be a classifier's or an encoder's. Where A's result or the `labels` show a classifier,
        only its predictions count. Otherwise an output has also changed if it has moved.
        """
        is_classifier = names_its_logits or _class_count(labels) == self._classes
        is_embedding = self._are_unit_vectors and not is_classifier
        has_predictions = len(self._predictions_a) == self._count and not is_embedding
        columns: dict[str, list[Any]] = {}
        changes = []
        if has_predictions:
            same = torch.tensor(self._predictions_a) == torch.tensor(self._predictions_b)
            changes.append(~same & self._logits.beyond_rounding())  # rounding may break a tie either way
            columns["same_prediction"] = same.tolist()
            columns["prediction_a"], columns["prediction_b"] = self._predictions_a, self._predictions_b
        if not (has_predictions and is_classifier):
            changes += [output.moved() for output in self._outputs.values() if len(output) == self._count]
        if changes:
            columns[OUTPUT_CHANGED] = torch.stack(changes).any(dim=0).tolist()
        return columns


def _class_count(labels: Sequence[Any]) -> int | None:
    """If the labels are numbers of classes, from 0."""
    are_classes = len(labels) > 0 and all(isinstance(label, Real) and float(label).is_integer() for label in labels)
    return int(max(labels)) + 1 if are_classes else None


class _Distances:
    """How far each example's vector in B is from that in A, beside the typical length and spread of A's.

    All three are roots of a mean square over the entries, so vectors of several widths are on one scale.
    """

    def __init__(self) -> None:
        self._distances: list[float] = []
        self._sum = torch.empty(0)  # of A's vectors that are as wide as the first
        self._sum_of_squares = 0.0
        self._summed = 0

    def __len__(self) -> int:
        return len(self._distances)

    def add(self, a: Tensor, b: Tensor) -> None:
        a, b = (vectors.nan_to_num(0, 0, 0) for vectors in (a, b))  # such as the logits of forbidden classes
        distances = (a - b).square().mean(dim=1).sqrt() if a.shape == b.shape else torch.full((len(a),), torch.inf)
        self._distances += distances.tolist()
        if not self._summed:
            self._sum = torch.zeros(a.shape[1], dtype=torch.float64)
        if a.shape[1] == len(self._sum):
            self._sum += a.sum(dim=0, dtype=torch.float64)
            self._sum_of_squares += float(a.square().mean(dim=1).sum(dtype=torch.float64))
            self._summed += len(a)

    def beyond_rounding(self) -> Tensor:
        length = (self._sum_of_squares / self._summed) ** 0.5
        return torch.tensor(self._distances) > ROUNDING * length

    def moved(self) -> Tensor:
        mean = self._sum / self._summed
        variance = self._sum_of_squares / self._summed - float(mean.square().mean())
        spread = max(variance, 0) ** 0.5
        return self.beyond_rounding() & (torch.tensor(self._distances) > MOVED * spread)


def _main_floats(value: Any, trace: Trace) -> Tensor | None:
    found = main_tensor(value, trace.given.get("", ()))
    tensor = found[1] if found else None
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or not tensor.ndim:
        return None
    return tensor.dequantize() if tensor.is_quantized else tensor


def examples_in(trace: Trace) -> int:
    """For a batch that does not show its size: the rows of the result, or else of the first layer."""
    activations = [call.values for calls in trace.calls.values() for call in calls]
    tensor = first_tensor([_main_floats(trace.result, trace), *activations])
    if tensor is None or not tensor.ndim:
        raise InputError("Neither the batch nor the model's result shows how many examples there are")
    return len(tensor)


def ends_in_head(trace: Trace) -> bool:
    """Whether the model returns what its last linear layer gave, or that after a softmax, a scaling or the like."""
    returned = trace.result if trace.output is None else trace.output
    results = dict(tensors_in(returned))
    # A head may be one of several results, but an encoder's pooler is returned whether it is used or not.
    is_encoder = any(key in _ENCODERS_ENTRIES for keys in results for key in keys)
    if not is_encoder and any(tensor is trace.head_output for tensor in results.values()):
        return True
    head, result = _main_floats(trace.head_output, trace), _main_floats(returned, trace)
    if head is None or result is None:
        return False
    if head.numel() != result.numel():
        return head.shape[1:] == (1,) and result.shape == (len(head), 2)  # one logit, for two classes
    width = head.shape[-1]
    rows = max(1, _VALUES_TO_CHECK // width) if head.shape == result.shape else 1
    head, result = (tensor.reshape(-1, width)[:rows].float() for tensor in (head, result))
    in_the_heads_order = result.gather(1, head.argsort(dim=1))
    return not (in_the_heads_order.diff(dim=1) < 0).any()


def is_reordered(trace: Trace) -> bool:
    """Whether a `forward` function returned the model's rows in another order than the model made them."""
    made, returned = _main_floats(trace.output, trace), _main_floats(trace.result, trace)
    if made is None or returned is None or made is returned or made.ndim != 2 or made.shape != returned.shape:
        return False
    cosines = F.normalize(returned.cpu().double()) @ F.normalize(made.cpu().double()).T
    same = cosines > 1 - 1e-9
    return bool(same.any(dim=1).all() and not same.diagonal().all())
