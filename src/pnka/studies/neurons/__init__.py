"""Section 5: which images each neuron matters for, and probes on the neurons chosen that way."""
