import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pnka import InputError, PnkaWarning
from pnka.points import thumbnails
from pnka.points.images import class_of, decode, shared_levels

BYTES = np.arange(256).reshape(16, 16)


def pixels(*paths):
    return [np.asarray(decode(path, shared_levels(paths))) for path in paths]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_on_nothing_is_on_white(mode, tmp_path):
    drawing = Image.new("RGBA", (4, 4))
    drawing.putpixel((0, 0), (0, 0, 0, 255))
    drawing.convert(mode).save(tmp_path / "a.png")
    assert pixels(tmp_path / "a.png")[0][0, :2].tolist() == [[0] * 3, [255] * 3]


@pytest.mark.parametrize(("name", "bits"), [("png", 10), ("png", 12), ("png", 16), ("tif", 12), ("pgm", 12)])
def test_deep_images_share_the_range_that_they_use(name, bits, tmp_path):
    paths = tmp_path / f"bright.{name}", tmp_path / f"dark.{name}"
    for path, values in zip(paths, (BYTES, BYTES // 8), strict=True):
        Image.fromarray((values << bits - 8).astype(np.uint16)).save(path)
    bright, dark = pixels(*paths)
    assert (bright[..., 1] == BYTES).all() and (dark[..., 1] == BYTES // 8).all()


def test_twelve_bits_in_color(tmp_path):
    color = np.stack([BYTES, BYTES.T, 255 - BYTES], axis=2)
    rows = b"".join(b"\0" + (16 * row).astype(">u2").tobytes() for row in color)
    chunks = b"IHDR" + struct.pack(">2I5B", 16, 16, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert (pixels(tmp_path / "a.png")[0] == color).all()


def test_twelve_bits_in_a_color_tiff(tmp_path):
    color = np.stack([BYTES, BYTES.T, 255 - BYTES], axis=2)
    data, start = (16 * color).astype("<u2").tobytes(), 8
    # Size, 16 bits, no compression, RGB, where the one strip is, three samples, and the strip's rows and bytes.
    tags = {256: 16, 257: 16, 258: 16, 259: 1, 262: 2, 273: start, 277: 3, 278: 16, 279: len(data)}
    directory = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", start + len(data))
    (tmp_path / "a.tif").write_bytes(header + data + struct.pack("<H", len(tags)) + directory + bytes(4))
    assert (pixels(tmp_path / "a.tif")[0] == color).all()


def test_one_saturated_pixel_does_not_darken_a_folder(tmp_path):
    values = (16 * BYTES).astype(np.uint16)
    Image.fromarray(values).save(tmp_path / "a.png")
    values[3, 3] = 65535
    Image.fromarray(values).save(tmp_path / "glint.png")
    assert (pixels(tmp_path / "a.png", tmp_path / "glint.png")[0][..., 0] == BYTES).all()


@pytest.mark.parametrize(
    ("path", "label"), [("a.png", ""), ("cat/a.png", "cat"), ("cat/sub/a.png", "cat"), ("val/cat/sub/a.png", "cat")]
)
def test_the_class_is_the_first_folder(path, label):
    assert class_of(Path("photos", path), Path("photos")) == label


def test_pictures_are_found_by_any_spelling_of_their_names(tmp_path):
    for name in ("cat/1.png", "dog/1.png", "cat/2.jpg", "St.Louis.png", "._3.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    with pytest.warns(PnkaWarning, match="1 ids have no image.*'._3'"):
        thumbnail = thumbnails.from_folder(tmp_path, ["cat/1", "dog/1.png", "2", "St.Louis", "._3"])
    assert [thumbnail(row) is not None for row in range(5)] == [True] * 4 + [False]
    with pytest.raises(InputError, match="is named after an id"):
        thumbnails.from_folder(tmp_path, ["1"])
