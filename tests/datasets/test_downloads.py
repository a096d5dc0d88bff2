import hashlib
import random
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import requests
from mirror import serving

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


def test_a_machine_without_a_network_hears_so_soon(server, tmp_path, caplog):
    caplog.set_level("INFO")
    with socket.socket() as deaf, pytest.raises(InputError, match="could not be reached"):
        deaf.bind(("127.0.0.1", 0))
        download(f"http://127.0.0.1:{deaf.getsockname()[1]}/a", tmp_path / "a", None)
    assert caplog.text.count("Downloading") == downloads.TRIES_WITHOUT_A_NETWORK


@pytest.fixture
def drive(server, monkeypatch):
    """An address at Google Drive. Every request goes to the loopback server instead."""
    get = requests.Session.get
    monkeypatch.setattr(
        requests.Session, "get", lambda own, url, **options: get(own, f"{server.url}/{url.split('/')[-1]}", **options)
    )
    server.files["uc?id=glove"] = LARGE
    return "https://drive.google.com/uc?id=glove"


@pytest.mark.parametrize("status", [429, 503])
def test_google_drive_is_asked_again_while_it_is_busy(status, drive, server, tmp_path):
    server.refusals, server.refusal_status = len(downloads.PAUSES) - 1, status
    download(drive, tmp_path / "a", CHECKSUM)
    assert contents(tmp_path) == {"a": LARGE}


def test_a_lasting_refusal_by_google_drive_is_not_blamed_on_permissions(drive, server, tmp_path):
    server.refusals = 99
    with pytest.raises(InputError, match="Google Drive is busy") as raised:
        download(drive, tmp_path / "a", CHECKSUM)
    assert "permission" not in str(raised.value)


def test_an_untrusted_certificate_is_named_and_the_advice_works(server, tmp_path, monkeypatch, caplog):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=proxy"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    caplog.set_level("INFO")
    with serving(tls) as signed:
        signed.files["a"] = LARGE
        with pytest.raises(InputError, match=r"certificate is not trusted.*REQUESTS_CA_BUNDLE"):
            download(f"{signed.url}/a", tmp_path / "a", CHECKSUM)
        assert caplog.text.count("Downloading") == 1
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        download(f"{signed.url}/a", tmp_path / "a", CHECKSUM)
    assert (tmp_path / "a").read_bytes() == LARGE


@pytest.fixture
def second(server):
    with serving() as mirror:
        server.files["a"] = mirror.files["a"] = LARGE
        yield mirror


FAULTS = {
    "absent": {"files": {}},
    "busy": {"refusals": 99},
    "broken": {"cut": {"a"}},
    "another file": {"files": {"a": LARGE[::-1]}},
    "the start of another file": {"files": {"a": LARGE[::-1]}, "cut": {"a"}},
    "a web page": {"files": {"a": b"<!DOCTYPE html>"}},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_next_address_takes_over_from_one_that_fails(fault, server, second, tmp_path):
    vars(server).update(FAULTS[fault])
    download([f"{server.url}/a", f"{second.url}/a"], tmp_path / "a", CHECKSUM)
    assert (contents(tmp_path), second.requests) == ({"a": LARGE}, ["a"])
    assert len(server.requests) <= 3


def test_an_address_that_delivers_is_kept_across_breaks(server, second, tmp_path):
    server.breaks_after = 2_000_000
    download([f"{server.url}/a", f"{second.url}/a"], tmp_path / "a", CHECKSUM)
    assert (contents(tmp_path), second.requests) == ({"a": LARGE}, [])


def test_when_all_addresses_fail_each_has_its_cause(server, second, tmp_path):
    second.files["a"] = LARGE[::-1]
    with pytest.raises(InputError, match=f"{server.url}/gone: 404.*; nor {second.url}/a: its checksum"):
        download([f"{server.url}/gone", f"{second.url}/a"], tmp_path / "a", CHECKSUM)


@pytest.fixture
def pace(monkeypatch):
    """The clock follows the bytes that each host sends, at the pace that is set here for its address."""
    paces, now, pieces = {}, [0.0], requests.Response.iter_content

    def timed(response, **options):
        for piece in pieces(response, **options):
            now[0] += len(piece) / paces[response.url]
            yield piece

    monkeypatch.setattr(requests.Response, "iter_content", timed)
    monkeypatch.setattr(downloads, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=lambda seconds: None))
    return paces


@pytest.mark.parametrize("breaks_after", [None, 600_000])
@pytest.mark.parametrize("refusals", [0, 1, 2])
def test_an_address_that_crawls_is_left(breaks_after, refusals, pace, server, second, tmp_path):
    pace |= {f"{server.url}/a": 75e3, f"{second.url}/a": 5e6}
    server.breaks_after, second.refusals = breaks_after, refusals
    download(list(pace), tmp_path / "a", CHECKSUM)
    assert (contents(tmp_path), len(second.requests)) == ({"a": LARGE}, 1 + refusals)
    turns = 1 + refusals // downloads.SETBACKS_FOR_CRAWLING
    assert downloads.time.monotonic() < 15 + turns * downloads.SECONDS_BETWEEN_REPORTS  # the whole crawl takes 84 s


@pytest.mark.parametrize("other", ["slower", "absent"])
def test_the_fastest_of_slow_addresses_is_resumed(other, pace, server, second, tmp_path):
    pace |= {f"{server.url}/a": 100e3, f"{second.url}/{'a' if other == 'slower' else other}": 20e3}
    download(list(pace), tmp_path / "a", CHECKSUM)
    assert (contents(tmp_path), len(second.requests)) == ({"a": LARGE}, 1)
    assert len(server.requests) == 3  # gdown resumes with a second request
