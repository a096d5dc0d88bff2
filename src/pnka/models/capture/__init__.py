"""Takes features from any model's layers, and leaves the model as it was."""

from pnka.models.capture.extraction import Extracted, extract
from pnka.models.capture.layers import Layer
from pnka.models.capture.modes import evaluating

__all__ = ["Extracted", "Layer", "evaluating", "extract"]
