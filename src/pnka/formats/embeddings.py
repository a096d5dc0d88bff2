"""Word vectors in GloVe's text format and in word2vec's text and binary formats, told apart by content."""

import codecs
import io
import itertools
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pnka.errors import InputError, require
from pnka.formats.cells import is_number
from pnka.formats.columns import Column
from pnka.formats.format import NamedRows, register_format
from pnka.formats.limits import require_shape
from pnka.formats.reading import Reading
from pnka.formats.streams import open_decompressed, require_within_limits
from pnka.formats.text import decoded_word

_HEADER = re.compile(rb"(\xef\xbb\xbf)?(\d{1,40}) (\d{1,40}) *\r?\n")
_WORD_AND_NUMBERS = re.compile(rb"(?P<word>[^\r]{1,200}?)(?P<numbers>(?:[ \t][-+]?\.?\d[-+.\deE]*+)++)")
_LINES_AT_ONCE = 8192


def _is_embedding(path: Path) -> bool:
    """Whether each line is a word and its numbers. Such a file is streamed, and its words may hold anything."""
    if {".csv", ".tsv", ".json", ".jsonl"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    with open_decompressed(path) as stream:
        head = stream.read(1 << 20)
    if _HEADER.match(head):
        return True
    lines = [line.rstrip(b"\r ") for line in head.split(b"\n")[:-1][:100] if line.strip()]
    found = [_WORD_AND_NUMBERS.fullmatch(line) for line in lines]
    entries = [(entry["word"], entry["numbers"].split()) for entry in found if entry]
    if 2 * len(entries) <= len(lines):
        return False

    # Each of these calls for the rules of tables.
    first, last = entries[0][1], entries[-1][1]
    is_numbered = all(map(bytes.isdigit, first)) and len(set(first)) == len(first) and not all(map(bytes.isdigit, last))
    has_header = found[0] is None or is_numbered
    has_no_words = all(is_number(word.decode(errors="replace")) for word, _ in entries)
    has_cells = all(re.search(rb'[\t,;|"]', word) for word, _ in entries)
    whole_ends = [all(numbers[end].lstrip(b"-").isdigit() for _, numbers in entries) for end in (0, -1)]
    has_label = any(whole_ends) and any(b"." in number for _, numbers in entries for number in numbers)
    return not (has_header or has_no_words or has_cells or has_label)


@register_format("embedding", _is_embedding, memory=1, position=40)
def _read(path: Path, reading: Reading) -> NamedRows:
    return read_embedding(path, reading.encoding)


def read_embedding(path: Path, encoding: str | None = None) -> NamedRows:
    """Return the words and their float32 vectors, in the file's order. `encoding` is for words that are not UTF-8."""
    require_within_limits(path)
    with open_decompressed(path) as stream:
        first_line = stream.readline()
        header = _HEADER.fullmatch(first_line)
        if header is None:
            words, vectors = _read_text(itertools.chain([first_line.removeprefix(codecs.BOM_UTF8)], stream), None, path)
        else:
            count, width = int(header[2]), int(header[3])
            require_shape(path, count, width)
            require(count and width, f"{path} holds no word vectors")
            if _is_text(stream.peek(1 << 16), width):
                words, vectors = _read_text(stream, width, path)
            else:
                words, vectors = _read_binary(stream, width, path)
            require(
                len(words) == count, f"{path} is truncated or damaged: it announces {count} words and has {len(words)}"
            )
    names = [decoded_word(word, encoding) for word in words]
    broken = np.flatnonzero(~np.isfinite(vectors.sum(axis=1, dtype=np.float64)))
    if broken.size:
        raise InputError(f"{path}: the vector of {names[broken[0]]!r} is not finite")
    return NamedRows(vectors, id_column=Column.of_text("word", names), names=["word"])


def _is_number(field: bytes) -> bool:
    return b"," not in field and is_number(field.decode("latin1"))


def _trailing_numbers(line: bytes) -> int:
    return sum(1 for _ in itertools.takewhile(_is_number, reversed(line.rstrip(b"\r\n ").split(b" ")[1:])))


def _is_text(head: bytes, width: int) -> bool:
    line = head.lstrip(b"\r\n").split(b"\n", 1)[0].replace(b"\t", b" ")
    return _trailing_numbers(line) >= min(width, 2)


def _read_text(lines: Iterable[bytes], width: int | None, path: Path) -> tuple[list[bytes], np.ndarray]:
    # Only the ASCII space and the tab separate fields: words may hold any other kind.
    spaced = (line.replace(b"\t", b" ").rstrip(b"\r\n ") for line in lines)
    stripped = enumerate(spaced, start=1 if width is None else 2)
    numbered = ((number, line) for number, line in stripped if line)
    words: list[bytes] = []
    blocks = []
    while block := list(itertools.islice(numbered, _LINES_AT_ONCE)):
        if width is None:
            require_shape(path, columns=max(line.count(b" ") for _, line in block[:100]))
            width = max(statistics.multimode(_trailing_numbers(line) for _, line in block[:100]))
            require(width, f"{path} is not a word embedding: its lines are not a word followed by numbers")
        new_words, numbers = zip(*(_split(number, line, width, path) for number, line in block), strict=True)
        words += new_words
        try:
            blocks.append(np.loadtxt(numbers, np.float32, delimiter=" ", comments=None, ndmin=2, encoding="latin1"))
        except ValueError:
            number = next((number for number, line in block if _trailing_numbers(line) < width), block[0][0])
            raise InputError(f"{path}, line {number}: the last {width} fields are not all numbers") from None
    require(words, f"{path} holds no word vectors")
    return words, np.concatenate(blocks)


def _split(number: int, line: bytes, width: int, path: Path) -> tuple[bytes, bytes]:
    spaces_in_word = line.count(b" ") - width
    *pieces, numbers = line.split(b" ", max(0, spaces_in_word) + 1)
    # A word may hold spaces, but a decimal after one means a longer vector, or lines that have run together.
    if spaces_in_word < 0 or (spaces_in_word and any(b"." in piece and _is_number(piece) for piece in pieces[1:])):
        require(b"\r" not in line, f"{path} ends its lines with CR alone. Convert them to LF or CRLF.")
        raise InputError(f"{path} is truncated or damaged: line {number} has {line.count(b' ')} numbers, not {width}")
    return b" ".join(pieces), numbers


def _read_binary(stream: io.BufferedReader, width: int, path: Path) -> tuple[list[bytes], np.ndarray]:
    words: list[bytes] = []
    values = bytearray()
    while True:
        word = bytearray()
        while (byte := stream.read(1)) not in (b" ", b""):
            word += byte
        if not byte and not word.strip():
            return words, np.frombuffer(values, "<f4").reshape(-1, width)
        words.append(bytes(word.lstrip(b"\n")))
        values += stream.read(4 * width)
        require(len(values) == 4 * width * len(words), f"{path} is truncated inside the vector of word {len(words)}")
