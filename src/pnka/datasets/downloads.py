"""Downloads that appear under their name only when they are whole."""

import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import gdown
import pooch

from pnka.errors import InputError, require
from pnka.formats.streams import is_web_page

DRIVE_HOST = "drive.google.com"
TIMEOUT_SECONDS = 30  # of silence, not for the whole download


def download(url: str, path: Path, checksum: str | None, by_hand: str | None = None) -> None:
    """Fetch `url` to `path`. `checksum` reads "sha256:..." or "md5:..."; `by_hand` tells the user another way."""
    pooch.get_logger().setLevel(logging.WARNING)
    logging.getLogger(__name__).info("Downloading %s", url)
    try:
        pooch.retrieve(url, checksum, fname=path.name, path=path.parent, downloader=_fetch)
    except (OSError, ValueError, gdown.exceptions.DownloadError) as error:
        advice = by_hand or f"Fetch it another way and put it at {path.absolute()}"
        raise InputError(f"Could not download {url}: {_cause(error)}. {advice}") from None


def _fetch(url: str, output: str, owner: Any) -> None:
    if urlparse(url).hostname == DRIVE_HOST:  # Drive puts a confirmation page before large files
        with Path(output).open("wb") as stream:
            gdown.download(url, stream, use_cookies=False, timeout=TIMEOUT_SECONDS)
    else:
        pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)(url, output, owner)
    with Path(output).open("rb") as written:
        head = written.read(512)
    require(head, "the server sent an empty file")
    require(not is_web_page(head), "the server sent a web page in place of the file")


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    if "does not match the known hash" in text:
        return "its checksum is not the published one"
    if "IncompleteRead" in text:
        return "the connection broke before the end"
    if "timed out" in text:
        return f"the server was silent for {TIMEOUT_SECONDS:g} seconds"
    if "Max retries exceeded" in text:
        return "the server could not be reached"
    return text[:200].rstrip(".")
