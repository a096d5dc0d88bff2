"""Downloads that resume, go on to a file's next address, and appear under their name only when they are whole."""

import hashlib
import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import filelock
import gdown
from gdown.exceptions import DownloadError

from pnka.errors import InputError, require
from pnka.formats.streams import is_web_page
from pnka.saving import file_digest

Urls = str | Sequence[str]  # one address, or several that serve the same file

TIMEOUT_SECONDS = 30  # of silence, not for the whole download
# Seconds before each further try. A try that gets further starts the list again, so only a long outage ends a download.
PAUSES = (1, 2, 5, 15, 30, 60, 120, 180, 180)
TRIES_WITHOUT_A_NETWORK = 4  # a machine that has none should hear so soon
SECONDS_BETWEEN_REPORTS = 30  # the speed is judged over as long
CRAWLING = 500_000  # bytes a second, at which a CIFAR archive takes 6 minutes
# Crawling counts as much as so many failed tries, so a server that was busy for a moment is asked again first.
SETBACKS_FOR_CRAWLING = 2

_UNTRUSTED = "its certificate is not trusted (behind a proxy, set REQUESTS_CA_BUNDLE to the proxy's certificate)"
_UNREACHABLE = "the server could not be reached"
_CANNOT_RESUME = "the connection broke, and the server cannot resume"
# By the words of gdown and requests. The first that matches counts.
_CAUSES = {
    "CERTIFICATE_VERIFY_FAILED": _UNTRUSTED,
    "Max retries exceeded": _UNREACHABLE,
    "did not honor the requested byte range": _CANNOT_RESUME,
    "Download is incomplete": "the connection broke before the end",
    "timed out": "the server was silent for too long",
    # gdown blames permissions for every refusal, even for a 429 or 503.
    "Failed to retrieve file url": "Google Drive is busy, or the file is over its quota or no longer shared",
}

log = logging.getLogger(__name__)


def as_list(urls: Urls) -> list[str]:
    return [urls] if isinstance(urls, str) else list(urls)


def download(urls: Urls, path: Path, checksum: str | None, by_hand: str | None = None) -> None:
    """Fetch a file to `path`, unless another process does. What has arrived so far is kept in `.partial/` beside it.

    Args:
        urls: In the order in which to try them. The next takes over when one fails or crawls.
        checksum: Reads "sha256:..." or "md5:...". A file that fails it is deleted.
        by_hand: Tells the user another way.
    """
    advice = by_hand or f"Fetch it another way and put it at {path.absolute()}"
    folder = path.parent / ".partial" / path.name
    # A part for each address, so that the start of one server's file is never joined to the end of another's.
    addresses = [_Address(url, folder / _short_name(url) / path.name) for url in dict.fromkeys(as_list(urls))]
    require(addresses, f"There is no address for {path.name}. {advice}")
    try:
        with filelock.FileLock(f"{folder}.lock"):
            while not path.exists() and (usable := [address for address in addresses if not address.given_up]):
                best = min(usable, key=_Address.rank)
                # Once all have crawled, it may be our own line that is slow.
                has_hope = len(usable) > 1 and not all(address.crawls for address in usable)
                best.try_once(path, checksum, slowest=CRAWLING if has_hope else 0)
            if path.exists():
                shutil.rmtree(folder, ignore_errors=True)
                return
    except OSError as error:
        raise InputError(f"Could not download to {path}: {error}. {advice}") from None
    causes = "; nor ".join(f"{address.url}: {address.cause}" for address in addresses)
    resumes = " Running again resumes." if any(address.received() for address in addresses) else ""
    raise InputError(f"Could not download {causes}.{resumes} {advice}")


class _Crawling(Exception):
    """Ends a transfer, so that another address gets its turn."""


@dataclass
class _Address:
    """One place that serves a file, and how the download from there has gone."""

    url: str
    file: Path  # gdown keeps the unfinished part beside it
    cause: str = ""  # of the last failure
    failures: int = 0  # tries in a row that got no further
    crawls: int = 0  # how often it was left for being slow
    given_up: bool = False
    next_try: float = 0  # as time.monotonic()

    def __post_init__(self) -> None:
        self._furthest = self.received()
        self._speedometer = _Speedometer(self.file.name, self._furthest)

    def received(self) -> int:
        return sum(part.stat().st_size for part in self.file.parent.glob("*"))

    def rank(self) -> tuple[int, int]:
        """The lowest is tried next: the one with the fewest setbacks and, among equals, the one that got furthest."""
        setbacks = self.failures + SETBACKS_FOR_CRAWLING * self.crawls
        return setbacks, -self._furthest

    def try_once(self, path: Path, checksum: str | None, slowest: float) -> None:
        """Put the file at `path`, or note what went wrong."""
        time.sleep(max(0, self.next_try - time.monotonic()))
        log.info("Downloading %s", self.url)
        try:
            self._transfer(slowest)
            _accept(self.file, path, checksum)
        except _Crawling:
            self.crawls, self._furthest = self.crawls + 1, self.received()
            log.info("%s is slow, so the other addresses get a turn.", self.url)
        except (OSError, ValueError, DownloadError) as error:
            self._note_failure(error)
        else:
            log.info("Downloaded %s", path.name)

    def _transfer(self, slowest: float) -> None:
        """gdown resumes, and passes Google Drive's confirmation page. Its own retries leave out 429 and 503."""

        def watch(received: int, total: int | None) -> None:
            speed = self._speedometer.read(received, total)
            if speed is not None and speed < slowest and received != total:
                raise _Crawling

        self.file.parent.mkdir(parents=True, exist_ok=True)
        self._speedometer.start()
        gdown.download(
            self.url,
            str(self.file),
            quiet=True,
            use_cookies=False,
            resume=True,
            timeout=TIMEOUT_SECONDS,
            progress=watch,
        )

    def _note_failure(self, error: Exception) -> None:
        earlier_cause, self.cause = self.cause, _cause(error)
        received = self.received()
        self.failures = 0 if received > self._furthest else self.failures + 1
        self._furthest = max(received, self._furthest)
        if self.cause == earlier_cause == _CANNOT_RESUME:  # once may be a passing error
            shutil.rmtree(self.file.parent)

        lacks_network = self.cause == _UNREACHABLE and not self._furthest
        most_failures = TRIES_WITHOUT_A_NETWORK if lacks_network else len(PAUSES)
        self.given_up = _is_final(error) or self.failures >= most_failures
        if self.given_up:
            log.info("%s: %s. Giving this address up.", self.url, self.cause)
        else:
            self.next_try = time.monotonic() + PAUSES[self.failures]
            log.info(
                "%s: %s, at %.1f MB. It rests for %g s.", self.url, self.cause, received / 1e6, PAUSES[self.failures]
            )


class _Speedometer:
    """Logs a line now and then, since a bar would fight with the workers'. Pauses between tries do not count."""

    def __init__(self, name: str, received: int) -> None:
        self._name = name
        self._received_at_report = received
        self._seconds_since_report = 0.0
        self.start()

    def start(self) -> None:
        self._last_reading = time.monotonic()

    def read(self, received: int, total: int | None) -> float | None:
        """The bytes a second since the last report, if the next is due."""
        self._seconds_since_report += time.monotonic() - self._last_reading
        self.start()
        if self._seconds_since_report < SECONDS_BETWEEN_REPORTS:
            return None
        speed = max(0, received - self._received_at_report) / self._seconds_since_report
        self._received_at_report, self._seconds_since_report = received, 0.0
        of_all = f" of {total / 1e6:.0f}" if total else ""
        log.info("%s: %.0f%s MB, at %.2f MB/s", self._name, received / 1e6, of_all, speed / 1e6)
        return speed


def _accept(file: Path, path: Path, checksum: str | None) -> None:
    try:
        with file.open("rb") as stream:
            head = stream.read(512)
        require(head, "the server sent an empty file")
        require(not is_web_page(head), "the server sent a web page in place of the file")
        if checksum:
            algorithm, _, expected = checksum.partition(":")
            require(file_digest(file, algorithm) == expected, "its checksum is not the published one")
        file.chmod(file.parent.stat().st_mode & 0o666)  # gdown makes its files private, and data is shared
        file.replace(path)
    finally:
        shutil.rmtree(file.parent)


def _is_final(error: Exception) -> bool:
    """Whether asking again is pointless: the file is absent, forbidden or wrong, or our own disk is at fault."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status is not None:
        return status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    from_our_disk = getattr(error, "errno", None) is not None
    return from_our_disk or isinstance(error, ValueError) or _cause(error) == _UNTRUSTED


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    return next((cause for words, cause in _CAUSES.items() if words in text), text[:200].rstrip("."))


def _short_name(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:8]
