"""Recognizes padding masks, in the forms that models are given them."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_MASK_NAME = re.compile(r"(?!encoder_|memory_|cross_|global_)(\w+_)?(attention|attn|padding|pad)_masks?|(src_)?masks?")
_LENGTHS_NAME = re.compile(r"(\w+_)?(lengths|lens)")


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
    candidates = [
        key
        for key, value in parts.items()
        if key != 0 and isinstance(value, Tensor) and value.ndim == 2 and value.shape == shape[:2]
        if _has_padding_pattern(value) and (value.dtype == torch.bool or value.any(dim=1).all())
    ]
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
    if mask.layout == inputs.layout == torch.strided and _has_padding_pattern(mask):
        for real in (mask != 0, mask == 0):
            filler = inputs[~real.to(inputs.device)]
            if len(filler) and real.any(dim=1).all() and (filler == filler[0]).all():
                return real
    return None


def padding_token(tokens: Tensor, declared: int | None) -> int | None:
    """The id of which (B, T) `tokens` have runs at one end of their rows, and that is nowhere else."""
    commonest_at_the_ends = [int(tokens[:, end].mode().values) for end in (-1, 0)]
    for token in commonest_at_the_ends if declared is None else [declared, *commonest_at_the_ends]:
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
