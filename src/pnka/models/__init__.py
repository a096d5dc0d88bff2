"""Architectures, training, checkpoints, and the one way to capture a layer."""
