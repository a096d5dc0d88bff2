"""`pnka compare-models`: two Hugging Face models, by name or from a folder, on texts or images."""
