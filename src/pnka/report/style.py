"""One style for every figure: a text width of 7 inches, and Okabe and Ito's color-blind-safe palette."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.rcsetup import cycler

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, INK, GRAY = PALETTE[0], "#222222", "#666666"
# Shapes repeat what the colors say, for print in gray.
MARKERS = "os^Dv"
LINES = ("-", "--", ":", "-.")
WIDTH = 7.0

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "figure.constrained_layout.w_pad": 0.06,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "text.parse_math": False,  # names come from users, and a $ in one is not a formula
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
}


class Look(NamedTuple):
    color: str
    marker: str
    line: str


def look_of(series: int, colors: Sequence[str] = PALETTE) -> Look:
    """For any number of series. The three lists differ in length, so the first 60 looks are all different."""
    return Look(colors[series % len(colors)], MARKERS[series % len(MARKERS)], LINES[series % len(LINES)])
