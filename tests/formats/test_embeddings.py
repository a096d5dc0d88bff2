import bz2
import gzip
import lzma
import zipfile
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import glove_text, word2vec_binary, word2vec_text, zipped

from pnka.formats.embeddings import read_embedding
from pnka.formats.files import read_features

WORDS = ["the", '"', "null", "nan", "a\N{NO-BREAK SPACE}b", "1990", "#", "é\N{LINE SEPARATOR}", ","]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)
LAYOUTS = [glove_text, word2vec_text, word2vec_binary, partial(word2vec_binary, end=b"")]


def read(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    return read_features(tmp_path / "vectors")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("compress", [bytes, zipped, gzip.compress, lzma.compress, bz2.compress])
def test_every_layout_is_told_from_its_content(layout, compress, tmp_path):
    rows = read(tmp_path, compress(layout(WORDS, VECTORS)))
    assert rows.ids == WORDS
    assert_array_equal(rows.values, VECTORS)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_words_with_spaces_and_windows_habits(layout, tmp_path):
    words = [". . .", *WORDS[1:]]
    rows = read(tmp_path, b"\xef\xbb\xbf" + layout(words, VECTORS).replace(b"\n", b"\r\n") + b"\r\n")
    assert rows.ids == words
    assert_array_equal(rows.values, VECTORS)


def test_a_tab_after_the_word(tmp_path):
    (tmp_path / "vectors").write_bytes(glove_text([f"{word}\t" for word in WORDS], VECTORS).replace(b"\t ", b"\t"))
    for rows in (read_embedding(tmp_path / "vectors"), read_features(tmp_path / "vectors")):
        assert rows.ids == WORDS
        assert_array_equal(rows.values, VECTORS)


def test_an_archive_with_one_embedding_as_text_and_as_binary(tmp_path):
    with zipfile.ZipFile(tmp_path / "vectors", "w") as archive:
        archive.writestr("gp/vectors.bin", word2vec_binary(WORDS, VECTORS))
        archive.writestr("gp/vectors.txt", word2vec_text(WORDS, VECTORS))
    assert_array_equal(read_embedding(tmp_path / "vectors").values, VECTORS)
    with zipfile.ZipFile(tmp_path / "vectors", "a") as archive:
        archive.writestr("gp/other.bin", word2vec_binary(WORDS, -VECTORS))
    with pytest.raises(ValueError, match=r"vectors\.txt.*other\.bin"):
        read_embedding(tmp_path / "vectors")


TEXT = glove_text(WORDS, VECTORS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>\n<html>quota exceeded", "web page"),
        (TEXT[:-30], "truncated or damaged: line 9"),
        (TEXT + b"extra 0.5 0.1 0.2 0.3 0.4 0.5\n", "line 10 has 6 numbers, not 5"),
        (TEXT + b"two 0.1 0.2 0.3 0.4 0.5lines 0.1 0.2 0.3 0.4 0.5\n", "line 10 has 10 numbers, not 5"),
        (TEXT + b"typo 0.1 0.2 O.3 0.4 0.5\n", "line 10"),
        (TEXT + b"odd 0.1 0.2 nan 0.4 0.5\n", "'odd' is not finite"),
        (b"10 5\n" + TEXT, "announces 10 words and has 9"),
        (word2vec_binary(WORDS, VECTORS)[:-7], "truncated"),
        (gzip.compress(TEXT)[:-20], "truncated"),
        (lzma.compress(TEXT)[:-20], "truncated"),
        (zipped(TEXT)[:-40], "truncated"),
        (b"just some prose\nand more of it\n", "no numeric columns"),
    ],
)
def test_broken_files_are_refused_by_name(content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"vectors.*{cause}"):
        read(tmp_path, content)
