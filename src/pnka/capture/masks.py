"""Recognizes padding: from masks, in the forms that models are given them, and from the inputs themselves."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_MASK_NAME = re.compile(r"(?!encoder_|memory_|cross_|global_)(\w+_)?(attention|attn|padding|pad)_masks?|(src_)?masks?")
_LENGTHS_NAME = re.compile(r"(\w+_)?(lengths|lens)")
# A value that fills more than this share of the real positions too is a part of the data, as in sparse counts.
_FILLER_ELSEWHERE = 0.05


def is_mask_name(name: Any) -> bool:
    return isinstance(name, str) and _MASK_NAME.fullmatch(name) is not None


def is_lengths_name(name: str) -> bool:
    return _LENGTHS_NAME.fullmatch(name) is not None


def real_positions(name: str, mask: Any) -> Tensor | None:
    """(B, T), True at real tokens, if an argument of this name and value marks padding."""
    if not isinstance(mask, Tensor) or mask.ndim != 2 or mask.layout != torch.strided:
        return None
    if mask.is_floating_point() and (mask.amin() < 0 or not mask.any()):  # it is added to the attention scores
        return mask == 0
    marked = mask != 0
    if name.endswith("attention_mask"):
        return marked
    if name.endswith("key_padding_mask"):
        return ~marked
    # Under other names both conventions are in use, so the mask itself has to tell.
    if not _has_padding_pattern(mask) or _is_causal(marked):
        return None
    for edge in (marked[:, :1], marked[:, -1:]):
        real = marked == edge
        if (edge == edge[0]).all() and real.any(dim=1).all():
            return real
    return None


def attended_positions(mask: Any) -> Tensor | None:
    """(B, T), from an attention mask that has been expanded to (B, heads or 1, T or 1, T)."""
    if not isinstance(mask, Tensor) or mask.ndim not in (3, 4):
        return None
    is_added = mask.is_floating_point() and mask.amax() <= 0
    return (mask == 0 if is_added else mask != 0).flatten(1, -2).any(dim=1)


def within_lengths(lengths: Tensor, total: int) -> Tensor:
    return torch.arange(total, device=lengths.device) < lengths.unsqueeze(1)


def mask_part(parts: Mapping[Any, Any]) -> int | None:
    """The position of the one part of a tuple that is a padding mask for its first part."""
    shape = getattr(parts.get(0), "shape", ())

    def could_be_mask(part: Any) -> bool:
        if not isinstance(part, Tensor) or part.ndim != 2 or part.shape != shape[:2]:
            return False
        # Booleans may mark the padding. Numbers mark the real tokens, of which every row has some.
        return _has_padding_pattern(part) and (part.dtype == torch.bool or bool(part.any(dim=1).all()))

    candidates = [key for key, part in parts.items() if key != 0 and could_be_mask(part)]
    return candidates[0] if len(candidates) == 1 else None


def with_named_mask(parts: dict[Any, Any]) -> dict[Any, Any]:
    """A mask in a tuple holds for the pooling even if the model is never given it."""
    key = mask_part(parts)
    return parts if key is None else parts | {_name_of_part(parts[key]): parts[key]}


def _name_of_part(mask: Tensor) -> str:
    """What a tuple's mask would be called: whole numbers mark real tokens, and booleans may mark either."""
    return "mask" if mask.dtype == torch.bool else "attention_mask"


def means_the_same(mask: Tensor, argument: str) -> bool:
    """Whether a tuple's mask marks the same tokens as real when it is given as `argument`."""
    own, given = real_positions(_name_of_part(mask), mask), real_positions(argument, mask)
    return own is None or given is None or own.equal(given)


def marks_filler(mask: Any, inputs: Tensor) -> Tensor | None:
    """(B, T), True at real tokens, if `mask`, whatever its name, marks row ends where `inputs` are all one value."""
    if not isinstance(mask, Tensor) or mask.ndim != 2 or mask.shape != inputs.shape[:2] or mask is inputs:
        return None
    if not (mask.layout == inputs.layout == torch.strided and _has_padding_pattern(mask)):
        return None
    for real in (mask != 0, mask == 0):
        filler = inputs[~real.to(inputs.device)]
        if len(filler) and real.any(dim=1).all() and (filler == filler[0]).all():
            return real
    return None


def before_filler(inputs: Any, size: int | None) -> Tensor | None:
    """(B, T), True at real positions, if `inputs` are sequences of floats that one value pads to a common length."""
    if not isinstance(inputs, Tensor) or not inputs.is_floating_point() or inputs.layout != torch.strided:
        return None
    if size not in inputs.shape[:2] or not inputs.numel():
        return None
    inputs = inputs.movedim(inputs.shape.index(size), 0)
    # Waveforms, frames with their features last or first, and clips of video. An image's border is not padding.
    time_axes = {2: [1], 3: [1, 2], 5: [1]}.get(inputs.ndim, [])
    for axis in time_axes:
        for end in (-1, 0):
            if (real := _before_filler_at(inputs.movedim(axis, 1), end)) is not None:
                return real
    return None


def _before_filler_at(frames: Tensor, end: int) -> Tensor | None:
    """For (B, T, ...) `frames` that may be padded at position `end` and inward from it."""
    at_the_end = frames[:, end].reshape(len(frames), -1)
    are_uniform = (at_the_end == at_the_end[:, :1]).all(dim=1)
    if not are_uniform.any():
        return None
    candidates = at_the_end[are_uniform, 0]
    filler = 0 if (candidates == 0).any() else candidates.cpu().mode().values.item()
    is_filler = (frames == filler).reshape(*frames.shape[:2], -1).all(dim=2)
    is_padding = is_filler.cummin(dim=1).values if end == 0 else is_filler.flip(1).cummin(dim=1).values.flip(1)
    real, runs = ~is_padding, is_padding.sum(dim=1)
    least_runs = 1 if filler == 0 and frames.ndim > 2 else 2  # one run of a single number could be chance
    has_runs = (runs > 1).sum() >= least_runs and len(runs.unique()) > 1
    if has_runs and real.any(dim=1).all() and is_filler[real].float().mean() <= _FILLER_ELSEWHERE:
        return real
    return None


def padding_token(tokens: Tensor, declared: int | None) -> int | None:
    """The id of which (B, T) `tokens` have runs at one end of their rows, and that is nowhere else."""
    commonest_at_the_ends = [int(tokens[:, end].mode().values) for end in (-1, 0)]
    candidates = commonest_at_the_ends if declared is None else [declared, *commonest_at_the_ends]
    for token in candidates:
        is_pad = padded_with(token, tokens)
        runs = (is_pad.sum(dim=1) > 1).sum()
        least_runs = 1 if token == declared else 2  # one run of an ordinary token could be chance
        if runs >= least_runs and not is_pad.all(dim=1).any() and _has_padding_pattern(is_pad):
            return token
    return None


def padded_with(token: int, tokens: Tensor) -> Tensor:
    is_pad = tokens == token
    if is_pad[:, 0].all():  # T5's decoder starts from the padding token, which is padding only if more follows
        is_pad[:, 0] = is_pad[:, :2].all(dim=1)
    return is_pad


def _has_padding_pattern(mask: Tensor) -> bool:
    """Zeros and ones, with at most one change along each row."""
    changes = (mask[:, 1:] != mask[:, :-1]).sum(dim=1)
    return bool(((mask == 0) | (mask == 1)).all() and (changes <= 1).all())


def _is_causal(marked: Tensor) -> bool:
    lower = torch.ones_like(marked).tril()
    return marked.shape[0] == marked.shape[1] and (marked.equal(lower) or marked.equal(~lower))
