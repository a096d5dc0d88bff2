"""Two matrices in, scores out. Imports only torch and numpy."""

from pnka.measures.ablation import neuron_ablation
from pnka.measures.alignment import chance_level, cka, kernel_row_length, pnka
from pnka.measures.neighbors import neighbor_overlap
from pnka.measures.procrustes import aligned_cosine

__all__ = [
    "aligned_cosine",
    "chance_level",
    "cka",
    "kernel_row_length",
    "neighbor_overlap",
    "neuron_ablation",
    "pnka",
]
