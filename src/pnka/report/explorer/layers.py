"""How the layers are laid out and labeled: as a grid of every pair, or along a curve."""

from collections.abc import Sequence
from itertools import product
from typing import Any


def layout(pairs: Sequence[tuple[str, str]]) -> dict[str, Any] | None:
    """For a grid, its `rows`, `columns` and the view in each of its `cells`. For a curve, each view's label."""
    if len(pairs) == 1:
        return None
    in_a, in_b = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    if min(len(in_a), len(in_b)) > 1 and set(pairs) == set(product(in_a, in_b)):
        views = {pair: view for view, pair in enumerate(pairs)}
        return {
            "rows": _shortened(in_a),
            "columns": _shortened(in_b),
            "cells": [[views[a, b] for b in in_b] for a in in_a],
        }
    sides = (_shortened(side) for side in zip(*pairs, strict=True))
    return {"steps": [a if a == b else f"{a} / {b}" for a, b in zip(*sides, strict=True)]}


def _shortened(names: Sequence[str]) -> list[str]:
    """Without the leading parts that all share, but keeping two: `transformer.h.0` becomes `h.0`."""
    paths = [name.split(".") for name in names]
    while all(len(path) > 2 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    return [".".join(path) or "output" for path in paths]
