"""Training a classifier, with a resume that survives a kill."""
