import socket

import pytest

from pnka import InputError
from pnka.datasets import downloads


@pytest.fixture(autouse=True, params=["plain", "as Google Drive"])
def host(request, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if request.param != "plain":
        monkeypatch.setattr(downloads, "DRIVE_HOST", "127.0.0.1")


def test_a_download_arrives_whole_or_not_at_all(server, tmp_path):
    server.files |= {"whole": b"a 1 2\n" * 99, "cut": b"a 1 2\n" * 99, "page": b"<!DOCTYPE html>"}
    server.cut = {"cut"}
    downloads.download(f"{server.url}/whole", tmp_path / "whole", None)
    for name in ("cut", "page", "absent"):
        with pytest.raises(InputError, match=f"Could not download .*{name}"):
            downloads.download(f"{server.url}/{name}", tmp_path / name, None)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"whole": server.files["whole"]}


def test_a_silent_server_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="silent for"):
        downloads.download(f"http://127.0.0.1:{silent.getsockname()[1]}/a", tmp_path / "a", None)
    assert not list(tmp_path.iterdir())
