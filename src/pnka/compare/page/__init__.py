"""A comparison, or several layers' comparisons, as one self-contained page."""

from pnka.compare.page.assembly import comparison_page, layers_page

__all__ = ["comparison_page", "layers_page"]
