"""The studies on models that the user brings: from checkpoints, or as modules."""
