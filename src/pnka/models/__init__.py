"""The networks that the studies run on: architectures, training and checkpoints."""
