"""A train_size or test_size above the data's is reported, whatever the data set."""

from PIL import Image
from samples import write_cifar

from pnka.datasets.cifar.releases import RELEASES
from pnka.datasets.cifar.stages import digit_images
from pnka.datasets.dataset import DATASETS, register_dataset

TOO_MANY = ["dataset.train_size=2000", "dataset.test_size=600"]


def assert_reported(finished, log, train, test):
    first, second = finished.outline.notices[-2:]
    assert first.startswith("dataset.train_size is 2,000") and f"has {train} train images" in first
    assert second.startswith("dataset.test_size is 600") and f"has {test} test images" in second
    assert first in log and second in log


def test_digits_and_again_from_the_store(empty, caplog):
    for _ in range(2):
        caplog.clear()
        assert_reported(empty.run("target=data", *TOO_MANY), caplog.text, "only 1,300", "only 497")


def test_cifar(empty, caplog):
    write_cifar(RELEASES["cifar10"], empty.root / "data")
    finished = empty.run("target=data", "dataset.source=cifar", "verify_data=false", *TOO_MANY)
    assert_reported(finished, caplog.text, "only 100", "only 20")


def test_a_folder_without_training_images(empty, tmp_path, caplog):
    for name in ("cat", "dog"):
        (tmp_path / "pets" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / "pets" / name / "0.png")
    folder = [f"+dataset.folders.pets={tmp_path / 'pets'}", "dataset.names=[pets]"]
    assert_reported(empty.run("target=folder_images", *folder, *TOO_MANY), caplog.text, "no", "only 2")


def test_a_reader(empty, caplog, monkeypatch):
    monkeypatch.setattr(DATASETS, "_entries", dict(DATASETS))
    register_dataset("sized", "Sized")(lambda: digit_images(10))
    finished = empty.run("target=read_data", "dataset.names=[sized]", *TOO_MANY)
    assert_reported(finished, caplog.text, "only 1,300", "only 497")


def test_sizes_that_fit_give_no_notice(empty):
    finished = empty.run("target=data", "dataset.train_size=1300", "dataset.test_size=null")
    assert not any("_size is" in notice for notice in finished.outline.notices)
