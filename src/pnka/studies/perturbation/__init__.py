"""Section 4.3: the scores of perturbed points among untouched ones. One study for each perturbation."""
