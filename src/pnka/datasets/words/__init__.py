"""Word lists and corpora."""
