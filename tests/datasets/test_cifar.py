import hashlib
import io
import pickle
import tarfile
from dataclasses import replace

import pytest
import torch
import torchvision
from samples import Payload, cifar_files, write_cifar

from pnka.datasets.cifar import releases as cifar
from pnka.datasets.cifar.stages import digit_images

RELEASE = cifar.RELEASES["cifar10"]


@pytest.mark.parametrize("name", cifar.RELEASES)
def test_layout_and_checksums_are_torchvisions(name):
    ours, theirs = cifar.RELEASES[name], getattr(torchvision.datasets, name.upper())
    assert (ours.folder, ours.archive, ours.archive_md5) == (theirs.base_folder, theirs.filename, theirs.tgz_md5)
    assert ours.file_md5s == dict(theirs.train_list + theirs.test_list) | {theirs.meta["filename"]: theirs.meta["md5"]}


@pytest.fixture
def mirrored(server):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in cifar_files(RELEASE).items():
            member = tarfile.TarInfo(f"{RELEASE.folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    server.files["cifar.tgz"] = buffer.getvalue()
    return replace(RELEASE, archive_md5=hashlib.md5(buffer.getvalue()).hexdigest())


def test_download_from_a_mirror(mirrored, server, tmp_path):
    cifar.fetch(mirrored, f"{server.url}/cifar.tgz", tmp_path)
    data = cifar.read(mirrored, tmp_path)
    assert (len(data.train), len(data.test), data.classes[1]) == (100, 20, "b")
    green_row_2 = pickle.loads(cifar_files(RELEASE)["test_batch"])["data"][3, 1024 + 64 : 1024 + 96]
    assert data.test.images[3, 1, 2].tolist() == green_row_2.tolist()


def test_an_archive_in_the_data_folder_is_used(mirrored, server, tmp_path):
    (tmp_path / RELEASE.archive).write_bytes(server.files["cifar.tgz"])
    cifar.fetch(mirrored, f"{server.url}/cifar.tgz", tmp_path)
    assert server.requests == []
    assert len(cifar.read(mirrored, tmp_path).test) == 20


@pytest.mark.parametrize(
    ("fault", "cause"), [("missing", "404"), ("cut", "broke"), ("other", "checksum"), ("page", "web page")]
)
def test_a_failed_download_says_what_to_put_where(fault, cause, mirrored, server, tmp_path):
    server.files |= {"cut": server.files["cifar.tgz"], "other": b"other", "page": b"<!DOCTYPE html><html>"}
    server.cut.add("cut")
    with pytest.raises(ValueError, match=f"{cause}.*unpack it in {tmp_path}.*data_batch_1"):
        cifar.fetch(mirrored, f"{server.url}/{fault}", tmp_path)
    assert list(tmp_path.glob("[!.]*")) == []


def test_a_users_broken_archive_is_passed_over_and_left_alone(mirrored, server, tmp_path):
    (tmp_path / RELEASE.archive).write_bytes(b"half")
    cifar.fetch(mirrored, f"{server.url}/cifar.tgz", tmp_path)
    assert (len(cifar.read(mirrored, tmp_path).test), (tmp_path / RELEASE.archive).read_bytes()) == (20, b"half")


def test_without_verifying_any_whole_archive_is_taken(mirrored, server, tmp_path):
    whole = server.files["cifar.tgz"]
    server.files["damaged"] = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    with pytest.raises(ValueError, match="not a whole archive"):
        cifar.fetch(RELEASE, f"{server.url}/damaged", tmp_path, verify=False)
    assert list(tmp_path.glob("[!.]*")) == []
    cifar.fetch(RELEASE, f"{server.url}/cifar.tgz", tmp_path, verify=False)
    assert len(cifar.read(RELEASE, tmp_path).test) == 20


def test_a_pickle_cannot_run_code(tmp_path):
    write_cifar(RELEASE, tmp_path)
    (tmp_path / RELEASE.folder / "test_batch").write_bytes(pickle.dumps({"data": Payload(tmp_path / "ran")}))
    with pytest.raises(ValueError, match=r"test_batch.*only numpy arrays"):
        cifar.read(RELEASE, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_digit_pairs_give_100_classes_and_subsets_are_balanced():
    data = digit_images(100)
    assert data.train.labels.unique().tolist() == list(range(100))
    assert torch.bincount(data.train.balanced_subset(300).labels).tolist() == [3] * 100
