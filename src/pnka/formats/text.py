"""Turns a file's bytes into text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from pnka.errors import require
from pnka.formats.streams import open_decompressed, require_within_limits

# A few accents among numbers cannot tell one code page from another, so only that of Western Windows is offered.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: Path) -> str:
    """A whole text file, plain or compressed, with Unix line ends."""
    require_within_limits(path)
    with open_decompressed(path) as stream:
        content = stream.read()
    text = content.decode(_encoding(content), errors="replace")
    del content
    require("\0" not in text, f"{path} is not a text file, or is truncated")
    text = text.replace("\r\n", "\n").rstrip("\x1a")
    # Where lines end with LF, a stray CR belongs to a cell.
    return text.replace("\r", "\n") if text.count("\r") > text.count("\n") else text


def read_lines(path: Path) -> list[str]:
    """A text file's lines, without their endings.

    Blank lines are kept, so that positions are line numbers, except at the end of the file.
    """
    lines = read_text(path).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    require(lines, f"{path} is empty")
    return lines


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Stream a text of any size. Its first megabyte decides the encoding."""
    with open_decompressed(path) as stream:
        yield io.TextIOWrapper(stream, _encoding(stream.peek()), errors="replace")


def _encoding(content: bytes) -> str:
    return chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1)["encoding"] or "utf-8"
