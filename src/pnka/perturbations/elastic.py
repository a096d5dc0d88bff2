"""A smooth random warp, drawn for each image."""

from dataclasses import dataclass

from pydantic import PositiveFloat
from torch import Tensor

from pnka.perturbations.kinds import Distortion, register_perturbation


@register_perturbation("elastic", "Elastic transform", "Elastically warped", position=20)
@dataclass
class Elastic(Distortion):
    alpha: PositiveFloat
    sigma: PositiveFloat

    def __call__(self, image: Tensor) -> Tensor:
        from torchvision.transforms import ElasticTransform  # takes seconds, which most commands can save

        return ElasticTransform(self.alpha, self.sigma)(image)

    @property
    def smallest_side(self) -> int:
        """torchvision smooths the displacements with a kernel 8 sigma wide, mirrored at the edges."""
        return int(8 * self.sigma + 1) // 2 + 1
