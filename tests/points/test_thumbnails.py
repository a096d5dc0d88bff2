import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

from pnka import PnkaWarning
from pnka.points import thumbnails


def decoded(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), dtype=int)


def dark_then_bright(bright, dtype):
    return Image.fromarray(np.repeat([[bright // 2] * 48 + [bright] * 48], 64, axis=0).astype(dtype))


@pytest.mark.parametrize(
    ("name", "image", "left", "right"),
    [
        ("bytes.png", dark_then_bright(200, np.uint8), 100, 200),
        ("sixteen_bits.png", dark_then_bright(60_000, np.uint16), 117, 234),
        ("twelve_bits.png", dark_then_bright(4000, np.uint16), 125, 250),
        ("floats.tiff", dark_then_bright(4, np.float32), 128, 255),
        ("transparent.png", Image.new("RGBA", (96, 64), (0, 0, 0, 0)), 255, 255),
        ("palette.gif", dark_then_bright(200, np.uint8).convert("P"), 100, 200),
        ("print.jpg", dark_then_bright(200, np.uint8).convert("CMYK"), 100, 200),
    ],
)
def test_every_kind_of_file_gives_its_picture(tmp_path, name, image, left, right):
    image.save(tmp_path / name)
    pixels = decoded(thumbnails.from_files([tmp_path / name])(0))
    assert pixels.shape == (32, 48, 3)
    np.testing.assert_allclose(pixels[16, [4, -4]], [[left] * 3, [right] * 3], atol=3)


def test_a_photo_is_turned_upright_and_loses_its_comment(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # taken with the camera on its side
    Image.new("RGB", (960, 640)).save(tmp_path / "photo.jpg", exif=exif, comment="private")
    url = thumbnails.from_files([tmp_path / "photo.jpg"])(0)
    assert decoded(url).shape == (48, 32, 3)
    assert b"private" not in base64.b64decode(url.partition(",")[2])


def test_unreadable_files_give_one_warning(tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    thumbnail = thumbnails.from_files([tmp_path / "broken.png", tmp_path / "gone.png", None])
    with pytest.warns(PnkaWarning, match="broken.png") as caught:
        assert [thumbnail(row) for row in range(3)] == [None] * 3
    assert len(caught) == 1


@pytest.mark.parametrize("images", [torch.full((2, channels, 16, 8), 51, dtype=torch.uint8) for channels in (3, 1)])
def test_tensors_keep_their_colors(images):
    np.testing.assert_allclose(decoded(thumbnails.from_tensor(images)(1)), np.full((16, 8, 3), 51), atol=1)
