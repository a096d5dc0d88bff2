"""Gaussian blur of a strength drawn for each image."""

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
