import copy
from types import SimpleNamespace

import pytest
import torch
from robustness.attacker import Attacker

from pnka.datasets.cifar.stages import digit_images
from pnka.models.architectures.architecture import Architecture
from pnka.perturbations.distortions import Blur, Elastic
from pnka.perturbations.pgd import Attack

IMAGES = digit_images(10).test[:6]


def test_the_attack_equals_the_robustness_packages_own(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "cuda", lambda self: self)
    torch.manual_seed(0)
    # In float64, since a rounding difference at a ReLU would send the two paths apart.
    model = Architecture("resnet18", 0.125, 2).build(10).placed(torch.device("cpu")).double()
    pixels = IMAGES.images.double() / 255
    model(pixels)  # gives BatchNorm statistics of its own to be folded
    model.eval()
    plain = copy.deepcopy(model).to(memory_format=torch.contiguous_format)  # their step fails on channels-last
    attacker = Attacker(plain, SimpleNamespace(mean=torch.zeros(3), std=torch.ones(3)))
    theirs = attacker(pixels, IMAGES.labels, constraint="2", eps=1, step_size=0.5, iterations=8, should_normalize=False)
    ours = Attack(1, 0.5, 8)(model.for_attack(), pixels, IMAGES.labels)
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)  # their steps fall short by 1e-10 over the gradient
    distances = (ours - pixels).flatten(1).norm(dim=1)
    assert 0.3 < distances.min() <= distances.max() <= 1 + 1e-9


def test_an_attack_on_a_confident_model_does_not_depend_on_the_batch():
    def model(pixels):
        return torch.stack([torch.full([len(pixels)], 20.0), pixels.sum(dim=(1, 2, 3)) / 10], dim=1)

    pixels, labels = torch.zeros(500, 3, 4, 4, dtype=torch.float64), torch.zeros(500, dtype=torch.int64)
    alone, together = (Attack(1, 0.5, 2)(model, pixels[:size], labels[:size])[0] for size in (1, 500))
    torch.testing.assert_close(alone, together)
    assert alone.norm() > 0.9


@pytest.mark.parametrize("distortion", [Blur(9, 0.5, 2.5), Elastic(80.0, 5.0)])
def test_distortions_draw_anew_for_each_image(distortion):
    torch.manual_seed(0)
    image = IMAGES.images[0]
    assert len(torch.stack([image, distortion(image), distortion(image), distortion(image)]).unique(dim=0)) == 4


@pytest.mark.parametrize("distortion", [Blur(9, 0.5, 2.5), Elastic(80.0, 5.0), Elastic(80.0, 2.2)])
def test_a_distortion_knows_its_smallest_image(distortion):
    side = distortion.smallest_side
    assert distortion(torch.rand(3, side, side)).shape == (3, side, side)
    with pytest.raises(RuntimeError, match=r"[Pp]adding"):
        distortion(torch.rand(3, side - 1, side - 1))
