"""A point for each real token, described by its example, its position and the token itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from pnka.capture.reading import Rows
from pnka.errors import require
from pnka.points.points import Points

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


def token_points(examples: Points, counts: list[int], tokens: torch.Tensor | None, tokenizer: Any) -> Points:
    """A point for each token of the examples, which have `counts` of them each.

    The tokens of one example share its place in `Points.rows`, which makes them one unit.
    """
    points = examples.select(np.repeat(np.arange(len(counts)), counts))
    positions = [position for count in counts for position in range(count)]
    own: dict[str, Any] = {"example": points.ids, "position": positions}
    if tokens is not None:
        own |= {"token": tokens.tolist()} if tokenizer is None else _decoded(tokens.split(counts), tokenizer)
    ids = [f"{example}:{position}" for example, position in zip(points.ids, positions, strict=True)]
    inherited = points.columns.drop(columns=list(own), errors="ignore")
    return replace(points, renamed=ids, columns=pd.DataFrame(own).join(inherited), pictures=None)


def _decoded(sequences: Sequence[torch.Tensor], tokenizer: Any) -> dict[str, list[Any]]:
    """The columns that show each token as text, alone and among its neighbors."""
    ids = torch.cat(list(sequences)).tolist()
    words = {token: tokenizer.decode([token]) for token in set(ids)}
    texts = []
    for sequence in sequences:
        tokens = sequence.tolist()
        for position, token in enumerate(tokens):
            before = tokenizer.decode(tokens[max(0, position - CONTEXT) : position])
            after = tokenizer.decode(tokens[position + 1 : position + 1 + CONTEXT])
            texts.append(f"{before}«{words[token]}»{after}")
    return {"token": [words[token] for token in ids], "token_id": ids, "text": texts}
