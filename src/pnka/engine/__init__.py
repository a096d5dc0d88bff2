"""Stages, their keys, the store, the scheduler and the executors. Knows no image, model or study."""
