"""What a model's result says about the model."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.capture.layers import first_tensor, main_tensor, tensors_in
from pnka.capture.tracing import Trace
from pnka.errors import InputError

_VALUES_TO_CHECK = 4096


def _floats(value: Any, trace: Trace | None = None) -> Tensor | None:
    found = main_tensor(value, trace.given.get("", ()) if trace else ())
    if found is None or not isinstance(tensor := found[1], Tensor) or tensor.layout != torch.strided or not tensor.ndim:
        return None
    return tensor.dequantize() if tensor.is_quantized else tensor


def logits_in(result: Any, size: int) -> Tensor | None:
    logits = _floats(result.get("logits") if isinstance(result, Mapping) else result)
    if logits is None or logits.ndim != 2 or len(logits) != size or logits.shape[1] < 2:
        return None
    return logits.to("cpu", torch.float32, copy=True)


def examples_in(trace: Trace) -> int:
    """For a batch that does not show its size: the rows of the result, or else of the first layer."""
    result = _floats(trace.result, trace)
    tensor = first_tensor([result, *(call.values for calls in trace.calls.values() for call in calls)])
    if tensor is None or not tensor.ndim:
        raise InputError("Neither the batch nor the model's result shows how many examples there are")
    return len(tensor)


def ends_in_head(trace: Trace) -> bool:
    """Whether the model returns what its last linear layer gave, or that after a softmax, a scaling or the like."""
    returned = trace.result if trace.output is None else trace.output
    results = dict(tensors_in(returned))
    # A head may be one of several results, but an encoder's pooler is returned whether it is used or not.
    is_encoder = any(key in ("sentence_embedding", "pooler_output") for keys in results for key in keys)
    if not is_encoder and any(tensor is trace.head_output for tensor in results.values()):
        return True
    head, result = _floats(trace.head_output), _floats(returned, trace)
    if head is None or result is None:
        return False
    if head.numel() != result.numel():
        return head.shape[1:] == (1,) and result.shape == (len(head), 2)  # one logit, for two classes
    width = head.shape[-1]
    rows = max(1, _VALUES_TO_CHECK // width) if head.shape == result.shape else 1
    head, result = (tensor.reshape(-1, width)[:rows].float() for tensor in (head, result))
    return not (result.gather(1, head.argsort(dim=1)).diff(dim=1) < 0).any()


def is_reordered(trace: Trace) -> bool:
    """Whether a `forward` function returned the model's rows in another order than the model made them."""
    made, returned = _floats(trace.output, trace), _floats(trace.result, trace)
    if made is None or returned is None or made is returned or made.ndim != 2 or made.shape != returned.shape:
        return False
    same = F.normalize(returned.cpu().double()) @ F.normalize(made.cpu().double()).T > 1 - 1e-9
    return bool(same.any(dim=1).all() and not same.diagonal().all())
