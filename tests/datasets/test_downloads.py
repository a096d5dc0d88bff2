import hashlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from pnka import InputError
from pnka.datasets import downloads
from pnka.datasets.downloads import download

LARGE = random.Random(0).randbytes(12 << 19)
CHECKSUM = f"md5:{hashlib.md5(LARGE).hexdigest()}"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_a_download_arrives_whole_or_not_at_all(server, tmp_path):
    server.files |= {"whole": b"a 1 2\n" * 99, "cut": b"a 1 2\n" * 99, "page": b"<!DOCTYPE html>", "empty": b""}
    server.cut = {"cut"}
    download(f"{server.url}/whole", tmp_path / "whole", None)
    for name, cause in {"cut": "broke", "page": "web page", "absent": "404", "empty": "empty"}.items():
        with pytest.raises(InputError, match=f"Could not download .*{name}: .*{cause}"):
            download(f"{server.url}/{name}", tmp_path / name, None)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["whole"]
    assert (tmp_path / "whole").stat().st_mode & 0o777 == (tmp_path / ".partial").stat().st_mode & 0o666
    assert server.requests.count("absent") == 1


def test_any_number_of_breaks_is_survived_while_the_file_grows(server, tmp_path):
    server.files["a"], server.breaks_after, server.refusals = LARGE, 600_000, 2
    download(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    assert contents(tmp_path) == {"a": LARGE}
    assert server.breaks > len(downloads.PAUSES)


@pytest.mark.parametrize("resumes", [True, False])
def test_the_next_run_goes_on_where_the_server_allows_it(resumes, server, tmp_path):
    server.files["a"], server.cut = LARGE, {"a"}
    with pytest.raises(InputError, match="Running again resumes"):
        download(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    # Whoever takes the first half again now gets a file that fails its checksum.
    server.files["a"] = bytes(len(LARGE) // 2) + LARGE[len(LARGE) // 2 :] if resumes else LARGE
    server.cut, server.resumes = set(), resumes
    download(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    assert contents(tmp_path) == {"a": LARGE}


def test_a_file_that_fails_its_checksum_is_not_kept(server, tmp_path):
    server.files["a"] = LARGE[::-1]
    with pytest.raises(InputError, match="checksum"):
        download(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    assert contents(tmp_path) == {}


def test_two_runs_download_a_file_once(server, tmp_path):
    server.files["a"], server.bytes_a_second = LARGE, 50e6
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: download(f"{server.url}/a", tmp_path / "a", CHECKSUM), range(2)))
    assert (server.requests, contents(tmp_path)) == (["a"], {"a": LARGE})


def test_a_silent_server_is_given_up(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="silent for"):
        download(f"http://127.0.0.1:{silent.getsockname()[1]}/a", tmp_path / "a", None)
    assert contents(tmp_path) == {}
