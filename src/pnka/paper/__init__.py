"""The paper as a preset: its grid of models, its figures and tables, its claims and its numbers."""
