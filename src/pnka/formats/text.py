"""Turns a file's bytes into text."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import chardet

from pnka.errors import InputError, require, warn
from pnka.formats.streams import open_decompressed, require_within_limits

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# A few accents among numbers tell no code page from another: chardet takes "café" in a table of features for Thai.
AMONG_NUMBERS = (*_UNICODE, "ascii", "cp1252")
_WITHIN_ASCII = ("hz", "utf-7")  # which plain text can resemble, as LaTeX's ~{...~} does


@contextmanager
def decoded(path: Path, encoding: str | None = None, choices: Sequence[str] | None = None) -> Iterator[tuple[str, str]]:
    """A whole text file, plain or compressed, with Unix line ends; and words on its encoding if that is a guess.

    A refusal inside the block gets those words too, since the guess may be its cause.

    Args:
        encoding: The user's, which applies unless the file is Unicode. So one flag serves files of both kinds.
        choices: The encodings to guess among; by default, all.
    """
    require_within_limits(path)
    with open_decompressed(path) as stream:
        content = stream.read()
    name, is_guess = _encoding(content, encoding, choices)
    try:
        text = content.decode(name)
    except UnicodeDecodeError as error:
        warn(f"{path.name} has bytes that are not {name}, the first at {error.start:,}. Each is read as \ufffd.")
        text = content.decode(name, errors="replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path} has a NUL character in line {line:,}: it is not a text file, or is truncated")
    del content
    text = text.replace("\r\n", "\n").rstrip("\x1a")
    if text.count("\r") > text.count("\n"):  # where lines end with LF, a stray CR belongs to a cell
        text = text.replace("\r", "\n")
    try:
        yield text, f" (read as {name}, a guess that --encoding settles)" if is_guess else ""
    except InputError as error:
        if is_guess:
            error.args = (f"{str(error).rstrip('.')}. It was read as {name}; if that is wrong, pass --encoding.",)
        raise


def decoded_word(word: bytes, encoding: str | None) -> str:
    """word2vec cuts long words in the middle of a character, so one such word says nothing of the file."""
    try:
        return word.decode()
    except UnicodeDecodeError:
        return word.decode(_known(encoding or "utf-8"), errors="backslashreplace")


def read_text(path: Path, encoding: str | None = None) -> str:
    with decoded(path, encoding) as (text, _):
        return text


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """A text file's lines. Blank ones are kept, so that positions are line numbers, except at the end of the file."""
    lines = read_text(path, encoding).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    require(lines, f"{path} is empty")
    return lines


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Stream a text of any size. Its first megabyte decides the encoding."""
    with open_decompressed(path) as stream:
        name, _ = _encoding(stream.peek(), choices=AMONG_NUMBERS)
        yield io.TextIOWrapper(stream, name, errors="replace")


def _encoding(content: bytes, given: str | None = None, choices: Sequence[str] | None = None) -> tuple[str, bool]:
    """The encoding, and whether it is a guess."""
    found = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=choices, exclude_encodings=_WITHIN_ASCII
    )["encoding"]
    if found and found.lower() in _UNICODE:
        return found, False
    if given is not None:
        return _known(given), False
    return ("utf-8", False) if found in (None, "ascii") else (found, True)


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Use a name such as utf-8, cp1252 or gbk.") from None
    return encoding
