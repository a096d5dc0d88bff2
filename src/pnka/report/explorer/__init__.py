"""The page for exploring comparisons point by point: one file that opens offline."""

from pnka.report.explorer.content import Breakdown, Content, Space, View
from pnka.report.explorer.document import forwarding_page, render

__all__ = ["Breakdown", "Content", "Space", "View", "forwarding_page", "render"]
