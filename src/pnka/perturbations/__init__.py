"""Ways to disturb images. Pixels in, pixels out."""

from pnka.perturbations.kinds import PERTURBATIONS, Adversary, Distortion, register_perturbation

__all__ = ["PERTURBATIONS", "Adversary", "Distortion", "register_perturbation"]
