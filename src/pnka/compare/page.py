"""A comparison as one self-contained page."""

from typing import TYPE_CHECKING

import numpy as np

from pnka.measures import nearest_neighbors
from pnka.report.explorer import Explorer, detailed_points

if TYPE_CHECKING:
    from pnka.compare.comparison import Comparison

NEIGHBORS = 8


def comparison_page(comparison: "Comparison") -> str:
    frame, detailed, thumbnails = comparison.to_frame(), detailed_points(comparison.scores), comparison.thumbnails
    count = min(NEIGHBORS, len(frame) - 1)
    first, second = (nearest_neighbors(space, detailed, count) for space in comparison.spaces)
    shown = np.unique(np.concatenate([detailed, first.ravel(), second.ravel()])).tolist()
    page = Explorer(
        points=frame,
        names=comparison.names,
        kernel=comparison.kernel,
        cka=comparison.cka,
        chance=comparison.chance,
        caution=" ".join(comparison.cautions),
        false_alarm_rate=None if comparison.noise is None else comparison.false_alarm_rate,
        group_by=comparison.group_by,
        neighbours={
            point: (a, b) for point, a, b in zip(detailed.tolist(), first.tolist(), second.tolist(), strict=True)
        },
        thumbnails={point: url for point in shown if (url := thumbnails(point))} if thumbnails else {},
    )
    return page.html()
