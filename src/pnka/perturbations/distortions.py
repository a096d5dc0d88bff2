"""The paper's two distortions, each drawn anew for every image: a Gaussian blur, and a smooth random warp."""

from dataclasses import dataclass

from pydantic import PositiveFloat
from torch import Tensor

from pnka.errors import require
from pnka.perturbations.kinds import Distortion, register_perturbation


@register_perturbation("blur", "Blur", "Blurred", position=10)
@dataclass
class Blur(Distortion):
    kernel_size: int
    min_sigma: PositiveFloat
    max_sigma: PositiveFloat

    def __post_init__(self) -> None:
        require(self.kernel_size in range(1, 64, 2), f"kernel_size must be odd and below 64, not {self.kernel_size}")
        require(self.min_sigma <= self.max_sigma, "min_sigma must not be above max_sigma")

    def __call__(self, image: Tensor) -> Tensor:
        from torchvision.transforms import GaussianBlur  # takes seconds, which most commands can save

        return GaussianBlur(self.kernel_size, (self.min_sigma, self.max_sigma))(image)

    @property
    def smallest_side(self) -> int:
        return self.kernel_size // 2 + 1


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
