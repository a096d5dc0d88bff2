"""Takes features from any model's layers, and leaves the model as it was."""
