"""Kinds of plot, table writers and the pages. Knows no study."""
