"""Apart from the package's front door, which imports from every layer."""

__version__ = "0.2.0"
