import base64
import io

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from pnka import InputError
from pnka.compare.hub.examples import read_images
from pnka.datasets import stored
from pnka.datasets.dataset import DatasetSettings
from pnka.datasets.folder import folder_dataset
from pnka.engine.resolver import Resolver
from pnka.engine.store import Store
from pnka.pipeline.given.intake import computed
from pnka.points import thumbnails

PICTURE = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)


def write(folder, *names, image=None, **options):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (image or Image.fromarray(PICTURE)).save(folder / name, **options)


def read(folder, **options):
    settings = DatasetSettings(["cifar10"], "cifar", None, None, {}, **options)
    (data,) = computed(Resolver(Store(folder.parent / "store")), folder_dataset("own", folder, settings).images)
    return data


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "images"


def test_classes_and_order_are_torchvisions(folder):
    write(folder, "10/a.png", "2/a.png", "2/b.JPG", "Zebra/c.png", "ant/d.png", ".ipynb_checkpoints/e.png")
    (folder / "2" / "notes.txt").touch()
    data = read(folder)
    (folder / ".ipynb_checkpoints").rename(folder.parent / "aside")
    theirs = torchvision.datasets.ImageFolder(folder, torchvision.transforms.PILToTensor())
    assert (data.json("classes"), stored.load_labels(data).tolist()) == (theirs.classes, theirs.targets)
    assert stored.load_split(data, "test").images.equal(torch.stack([image for image, _ in theirs]))
    assert stored.load_ids(data).kept() == ["10/a.png", "2/a.png", "2/b.JPG", "Zebra/c.png", "ant/d.png"]
    assert "1 other files skipped, such as notes.txt" in data.table("about").data[0]


def test_splits_share_their_classes(folder):
    write(folder, "train/cat/a.png", "train/dog/b.png", "val/dog/c.png")
    data = read(folder)
    assert [stored.load_labels(data, split).tolist() for split in ("train", "test")] == [[0, 1], [1]]


def test_gray_deep_and_turned_images_give_the_pixels_that_a_viewer_shows(folder):
    gray, exif = PICTURE[..., 0], Image.Exif()
    exif[0x0112] = 6
    write(folder, "gray.png", image=Image.fromarray(gray))
    write(folder, "deep.png", image=Image.fromarray(257 * gray.astype(np.uint16)))
    write(folder, "turned.png", image=Image.fromarray(np.rot90(gray)), exif=exif)
    data = read(folder)
    assert (stored.load_split(data, "test").images.numpy() == gray).all()
    assert data.json("classes") == []


@pytest.mark.parametrize(("options", "shape"), [({}, (3, 12, 12)), ({"image_size": 20, "channels": 1}, (1, 20, 20))])
def test_mixed_sizes_become_squares_and_the_report_says_so(options, shape, folder):
    write(folder, "a.png", "b.png")
    write(folder, "c.png", image=Image.new("RGB", (50, 90)))
    data = read(folder, **options)
    assert stored.stored_images(data).shape == (3, *shape)
    assert f"resized and cropped to {shape[1]} x {shape[2]}" in data.table("about").data[0]


@pytest.mark.parametrize(
    "names",
    [
        ["train/cat/a.png", "train/dog/b.png", "val/c.png", "val/d.png"],
        ["train/cat/a.png", "val/images/c.png", "val/images/d.png"],
        ["train/a.png", "val/c.png", "val/d.png"],
    ],
)
def test_a_split_without_class_folders_is_studied_without_classes(names, folder):
    write(folder, *names)
    data = read(folder)
    assert (stored.load_ids(data).kept(), data.json("classes")) == (["c.png", "d.png"], [])
    assert "without classes from val/" in data.table("about").data[0]


def test_a_split_with_classes_goes_before_one_without(folder):
    write(folder, "train/cat/a.png", "train/dog/b.png", "test/c.png", "val/dog/d.png")
    assert stored.load_ids(read(folder)).kept() == ["d.png"]


def test_a_lone_train_folder_can_be_named_as_advised(folder):
    write(folder, "train/cat/a.png", "train/dog/b.png")
    with pytest.raises(InputError, match=f"name {folder / 'train'}"):
        read(folder)
    assert read(folder / "train").json("classes") == ["cat", "dog"]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["cat/a.png", "b.png"], "1 images outside them, such as b.png"), (["train/cat/a.png"], "has a train folder")],
)
def test_an_unclear_layout_is_refused(names, message, folder):
    write(folder, *names)
    with pytest.raises(InputError, match=message):
        read(folder)


def test_every_command_sees_the_same_classes_and_pixels(folder):
    write(folder, "cat/a.png", image=Image.new("LA", (16, 16), (0, 128)))
    write(folder, "cat/sub/b.png", image=Image.fromarray(np.full((16, 16), 4000, np.uint16)))
    write(folder, "dog/c.png", image=Image.fromarray(np.full((16, 16), 800, np.uint16)))
    data, examples = read(folder), read_images(folder)
    assert stored.load_ids(data).kept() == ["a.png", "b.png", "c.png"]
    assert examples.points.ids == ["cat/a.png", "cat/sub/b.png", "dog/c.png"]
    labels = [data.json("classes")[label] for label in stored.load_labels(data)]
    assert labels == examples.points.columns.label.tolist() == ["cat", "cat", "dog"]

    pages = examples.points.pictures, thumbnails.from_folder(folder, ["a", "b", "c"])
    urls = [[pictures(row).partition(",")[2] for row in range(3)] for pictures in pages]
    shown = [[Image.open(io.BytesIO(base64.b64decode(url))) for url in own] for own in urls]
    for images in (stored.load_split(data, "test").images, examples.load([0, 1, 2]), *shown):
        np.testing.assert_allclose([np.asarray(image).mean() for image in images], [127, 250, 50], atol=1)
