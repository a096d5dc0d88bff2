"""A point for each real token, described by its example, its position and the token itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from pnka.errors import require
from pnka.models.capture.reading import Rows

CONTEXT = 8  # tokens on each side of a point's own, in its text


def require_same_tokens(rows: Mapping[str, Rows]) -> None:
    """The rows that each model and layer gave for one batch must be about the same tokens."""
    (first, expected), *others = rows.items()
    way_out = 'Tokens can only be paired if all see the same ones: use one tokenizer, or pooling="mean".'
    for name, found in others:
        assert expected.counts is not None and found.counts is not None
        require(
            found.counts.equal(expected.counts),
            f"In one batch {first} has {len(expected.features)} tokens, and {name} has {len(found.features)} or "
            f"divides them differently. {way_out}",
        )
        require(
            expected.tokens is None or found.tokens is None or expected.tokens.equal(found.tokens),
            f"{first} and {name} were given different tokens. {way_out}",
        )


def token_points(
    counts: list[int],
    tokens: torch.Tensor | None,
    ids: Sequence[str],
    columns: Mapping[str, Sequence[Any]],
    tokenizer: Any,
) -> tuple[list[str], dict[str, list[Any]]]:
    """Ids and annotations for tokens, from those of their examples, each of which has `counts` of them."""
    examples = [example for example, count in enumerate(counts) for _ in range(count)]
    positions = [position for count in counts for position in range(count)]
    described: dict[str, list[Any]] = {"example": [ids[example] for example in examples], "position": positions}
    if tokens is not None:
        described |= {"token": tokens.tolist()} if tokenizer is None else _decoded(tokens.split(counts), tokenizer)
    inherited = {name: [values[i] for i in examples] for name, values in columns.items() if name not in described}
    names = [f"{example}:{position}" for example, position in zip(described["example"], positions, strict=True)]
    return names, described | inherited


def _decoded(sequences: Sequence[torch.Tensor], tokenizer: Any) -> dict[str, list[Any]]:
    ids = torch.cat(list(sequences)).tolist()
    words = {token: tokenizer.decode([token]) for token in set(ids)}
    texts = [
        f"{tokenizer.decode(tokens[max(0, at - CONTEXT) : at])}«{words[token]}»"
        f"{tokenizer.decode(tokens[at + 1 : at + 1 + CONTEXT])}"
        for tokens in (sequence.tolist() for sequence in sequences)
        for at, token in enumerate(tokens)
    ]
    return {"token": [words[token] for token in ids], "token_id": ids, "text": texts}
