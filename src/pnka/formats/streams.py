"""Opens a file whatever it is compressed with, and turns the ways that can fail into one clear error."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from pnka.errors import InputError, require
from pnka.formats.limits import require_expansion, require_shape, require_text_size

ZIP_MAGIC = b"PK\x03\x04"
SEVERAL_FILES = (
    "has more in it than one file of its format, as saving twice to an open file or joining files leaves. "
    "Save each batch to a file of its own, numbered from 0, and name their folder."
)
_ZIP_END, _ZIP_END_BYTES = b"PK\x05\x06", 22
_BZ2_END = f"{0x177245385090:048b}"
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ": lzma.open,
    rb"BZh\d1AY": bz2.open,
}
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(!doctype\s+html|\?xml\s|html(\s+[a-z]|>\s*(<|\n))|head>\s*<)", re.IGNORECASE
)
_ARCHIVE_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.|readme|licen[sc]e)|/$", re.IGNORECASE)
_BLOCK_BYTES = 1 << 20


def first_bytes(path: Path) -> bytes:
    """The start of a file that exists, is not empty, and is not an error page."""
    require(path.exists(), f"{path} does not exist")
    require(not path.is_dir(), f"{path} is a folder, not a file")
    require(path.is_file(), f"{path} is a pipe or a device, which cannot be read twice. Save its content to a file.")
    with path.open("rb") as stream:
        head = stream.read(512)
    require(head, f"{path} is empty")
    require(not is_web_page(head), f"{path} is a web page, not data. Its download probably failed; fetch it again.")
    return head


def is_web_page(head: bytes) -> bool:
    return _WEB_PAGE.match(head) is not None


@contextmanager
def open_decompressed(path: Path, stored: IO[bytes] | None = None) -> Iterator[io.BufferedReader]:
    """Read a plain, zip, gz, xz or bz2 file, told apart by content. `stored` is the file, if it is open already."""
    head = first_bytes(path)
    try:
        with ExitStack() as stack:
            stream: Any = stored or stack.enter_context(path.open("rb"))
            if head.startswith(ZIP_MAGIC):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_data_member(archive, path)))
            for magic, decompressor in _DECOMPRESSORS.items():
                if re.match(magic, head):
                    stream = stack.enter_context(decompressor(stream))
            yield io.BufferedReader(stream, _BLOCK_BYTES)
    except (EOFError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Fetch it again.") from None


def require_within_limits(path: Path) -> None:
    """Pass over a file of lines without keeping any, so that one past the limits is refused before it fills memory."""
    size = lines = unfinished = 0
    with path.open("rb") as stored, open_decompressed(path, stored) as stream:
        require_text_size(path, path.stat().st_size)
        is_json = stream.peek(1).startswith((b"{", b"["))  # which json.dump writes as one line
        while block := stream.read(_BLOCK_BYTES):
            ending = b"\n" if b"\n" in block else b"\r"
            size, lines = size + len(block), lines + block.count(ending)
            unfinished = len(block) - block.rfind(ending) if ending in block else unfinished + len(block)
            require_expansion(path, size, stored.tell())
            require_text_size(path, size, 0 if is_json else unfinished)
            require_shape(path, rows=lines)
        _require_nothing_after_stream(path, stored.tell())


def zip_members(path: Path) -> list[str]:
    """Empty for a file that is no zip archive."""
    if not first_bytes(path).startswith(ZIP_MAGIC):
        return []
    try:
        with zipfile.ZipFile(path) as archive:
            _require_one_archive(archive, path)
            return archive.namelist()
    except zipfile.BadZipFile:
        raise InputError(f"{path} is truncated or damaged. Save it again.") from None


def is_archive_clutter(member: str) -> bool:
    return _ARCHIVE_CLUTTER.search(member) is not None


def _require_one_archive(archive: zipfile.ZipFile, path: Path) -> None:
    """An archive is read from its end, and a member by its name: neither shows what came before."""
    starts_the_file = min((member.header_offset for member in archive.infolist()), default=0) == 0
    ends_the_file = _last_bytes(path, _ZIP_END_BYTES + len(archive.comment)).startswith(_ZIP_END)
    names = archive.namelist()
    require(starts_the_file and ends_the_file and len(set(names)) == len(names), f"{path} {SEVERAL_FILES}")


def _require_nothing_after_stream(path: Path, bytes_read: int) -> None:
    """Python's readers of xz and bz2 stop in silence at bytes that they do not understand."""
    head, tail = first_bytes(path), _last_bytes(path, 11)
    if head.startswith(b"\xfd7zXZ"):
        has_end_mark = tail.rstrip(b"\0").endswith(b"YZ")
    elif re.match(rb"BZh\d1AY", head):
        has_end_mark = _BZ2_END in f"{int.from_bytes(tail):088b}"  # which need not start on a whole byte
    else:
        return
    require(
        has_end_mark and bytes_read == path.stat().st_size,
        f"{path} is truncated or damaged: it has bytes after its compressed data. Save it again.",
    )


def _last_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - count))
        return stream.read()


def _data_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    _require_one_archive(archive, path)
    names = [name for name in archive.namelist() if not is_archive_clutter(name)]
    # Embeddings are often published as text and as binary side by side.
    as_text = {PurePosixPath(name).stem for name in names if name.endswith((".txt", ".vec"))}
    names = [name for name in names if not (name.endswith(".bin") and PurePosixPath(name).stem in as_text)]
    require(len(names) == 1, f"{path} must hold one data file, but holds {names}. Unzip the one you want.")
    member = archive.getinfo(names[0])
    require(not member.flag_bits & 1, f"{path} is protected by a password. Unzip it first.")
    require(member.compress_type in (0, 8, 12, 14), f"{path} uses a compression that Python lacks. Unzip it first.")
    return member
