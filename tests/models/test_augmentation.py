import torch
from torchvision.transforms import functional as reference

from pnka.models.training.augmentation import augment, draw
from pnka.models.training.recipe import Augmentation

ADJUSTMENTS = (reference.adjust_brightness, reference.adjust_contrast, reference.adjust_saturation)


def test_equals_torchvision_image_by_image():
    generator, settings = torch.Generator().manual_seed(0), Augmentation(4, True, 0.25, 10)
    images = torch.randint(256, (24, 3, 32, 32), dtype=torch.uint8, generator=generator)
    draws = draw(24, settings, generator)
    for ours, image, corner, flipped, order, factors, degrees in zip(
        augment(images, draws, settings), images, *draws, strict=True
    ):
        expected = reference.crop(reference.pad(image / 255, 4), *corner.tolist(), 32, 32)
        expected = reference.hflip(expected) if flipped else expected
        for adjustment, factor in zip(order, factors, strict=True):
            expected = ADJUSTMENTS[adjustment](expected, float(factor))
        torch.testing.assert_close(ours, reference.rotate(expected, float(degrees)))


def test_each_image_draws_from_the_whole_range():
    draws = draw(5000, Augmentation(4, True, 0.25, 2), torch.Generator().manual_seed(0))
    assert len(draws.corner.unique(dim=0)) == 81
    assert len(draws.adjustments.unique(dim=0)) == 6
    assert 0.47 < draws.flipped.float().mean() < 0.53
    assert [round(float(value), 2) for value in (*draws.factors.aminmax(), *draws.degrees.aminmax())] == [
        0.75,
        1.25,
        -2,
        2,
    ]
