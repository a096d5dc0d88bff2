"""CIFAR-10 and CIFAR-100, and their offline stand-ins."""
