"""A comparison, or several layers' comparisons, as one self-contained page."""
