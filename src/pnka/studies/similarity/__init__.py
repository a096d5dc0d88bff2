"""Sections 3.2, 4.1 and 4.2: the scores between models, and how they relate to predictions."""
