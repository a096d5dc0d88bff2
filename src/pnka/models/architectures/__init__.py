"""CIFAR architectures with a width multiplier."""

from pnka.models.architectures.architecture import ARCHITECTURES, Architecture, register_architecture
from pnka.models.architectures.classifier import Classifier

__all__ = ["ARCHITECTURES", "Architecture", "Classifier", "register_architecture"]
