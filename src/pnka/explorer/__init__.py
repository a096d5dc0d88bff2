"""The page for exploring comparisons point by point: one file that opens offline."""
