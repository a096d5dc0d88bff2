"""CIFAR architectures with a width multiplier."""
