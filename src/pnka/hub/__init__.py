"""Hugging Face models, by name or from a folder, as plain functions."""
