from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import glove_text

from pnka import InputError, PnkaWarning
from pnka.compare.files import compare_files
from pnka.compare.hub.examples import read_texts
from pnka.formats.files import read_features
from pnka.formats.reading import Reading
from pnka.points.points import Points

TEXTS = {
    "cp1251": ["Сегодня хорошая погода, и мы идём гулять в парк.", "Кошка спит на окне.", "Я люблю читать книги."],
    "shift_jis": ["今日はとても良い天気ですね。", "猫が窓のそばで寝ています。", "私は毎晩本を読むのが好きです。"],
    "gbk": ["今天天气很好。", "猫在窗边睡觉。", "我喜欢在晚上读书。", "我们去公园散步。"],
    "cp1252": ["Le café est très bon à Paris.", "En été, il fait chaud.", "Une idée naïve de l'élève."],
}
VALUES = np.random.default_rng(0).normal(size=(30, 2))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).write_bytes(content)
    return Path(name)


@pytest.mark.parametrize("encoding", TEXTS)
@pytest.mark.parametrize("name", ["texts.txt", "texts.tsv"])
def test_texts_in_a_code_page(encoding, name):
    path = saved(name, "\n".join(["text"] * name.endswith("tsv") + TEXTS[encoding]).encode(encoding))
    with pytest.warns(PnkaWarning, match="a guess that --encoding settles"):
        guessed = read_texts(path, "text")
    named = read_texts(path, "text", encoding)
    assert guessed.items == named.items == TEXTS[encoding]
    assert "read as" in guessed.points.facts["texts"] and "read as" not in named.points.facts["texts"]


def test_one_stray_byte_costs_one_character_once_the_advice_is_followed():
    path = saved("texts.txt", "\n".join(TEXTS["cp1251"]).encode() + b"\nit\x92s")
    with pytest.warns(PnkaWarning, match="For stray bytes, name utf-8"):
        read_texts(path, "text")
    with pytest.warns(PnkaWarning, match="bytes that are not utf-8"):
        assert read_texts(path, "text", "utf-8").items == [*TEXTS["cp1251"], "it\ufffds"]
    with pytest.raises(InputError, match="no encoding 'utf-9'"):
        read_texts(path, "text", "utf-9")


@pytest.mark.parametrize("text", [r"see \ref~{fig:one1~} here", "+AKM-5 and +ACE-"])
def test_plain_text_is_never_taken_for_a_code(text):
    assert read_texts(saved("texts.txt", f"{text}\n".encode() * 3), "text").items == [text] * 3


def test_labels_in_a_code_page():
    path = saved("labels.txt", "\n".join(TEXTS["cp1251"]).encode("cp1251"))
    points = Points.numbered(3).described_by(path)
    assert points.columns.label.tolist() == TEXTS["cp1251"]
    assert "read as Windows-1251" in points.facts["metadata"]


def test_one_flag_joins_a_code_page_with_unicode():
    ids = [f"кошка{row}" for row in range(30)]
    table = pd.DataFrame(VALUES, ids).add_prefix("f").to_csv()
    files = saved("a.csv", table.encode("cp1251")), saved("b.csv", table.encode())
    with pytest.raises(InputError, match=r"a\.csv \(read as Windows-1252, a guess that --encoding settles"):
        compare_files(*files)
    assert compare_files(*files, reading=Reading(encoding="cp1251")).ids == ids
    assert "a.csv (read as" in compare_files(files[0], files[0]).compared["encoding"]
    words = saved("words.txt", glove_text(ids, VALUES).decode().encode("cp1251"))
    assert read_features(words, encoding="cp1251").ids == ids


def test_a_table_of_texts_in_capitals_with_an_id_that_is_not_unicode():
    lines = '{"ID": "\\ud83d", "TEXT": "one \\udc00", "n": 1}\n{"ID": "b", "TEXT": "two", "n": 2}'
    examples = read_texts(saved("t.jsonl", lines.encode()), "text")
    assert (examples.points.ids, examples.items) == (["\\ud83d", "b"], ["one \\udc00", "two"])
    assert examples.points.columns.n.tolist() == [1, 2]


def test_metadata_joins_texts_by_any_of_their_distinct_columns():
    points = read_texts(saved("t.csv", b"doc,text\nx,one\ny,two\nz,three\n"), "text").points
    assert points.described_by(saved("m.csv", b"doc,label\nz,3\nx,1\ny,2\n")).columns.label.tolist() == [1, 2, 3]


@pytest.mark.parametrize("top", ["text", "My corpus\n\nTEXT", '"text"'])
@pytest.mark.parametrize(
    ("lines", "texts"),
    [
        ("one, two\nthree, four\nfive", ["one, two", "three, four", "five"]),
        ('"one; ""two""\nthree"\nfour, five', ['one; "two"\nthree', "four, five"]),
        ('"Yes," he said\nno', ['"Yes," he said', "no"]),
    ],
)
def test_a_table_of_one_column_keeps_its_commas(top, lines, texts):
    assert read_texts(saved("t.csv", f"{top}\n{lines}\n".encode()), "text").items == texts


def test_both_ways_out_of_a_table_without_a_text_column():
    path = saved("t.csv", b"body\none\ntwo\n")
    with pytest.raises(InputError, match=r"--text-column, or give a \.txt"):
        read_texts(path, "text")
    assert read_texts(path, "body").items == read_texts(saved("t.txt", b"one\ntwo"), "text").items == ["one", "two"]


@pytest.mark.parametrize(("above", "below"), [("", ""), ("```csv\n", "```\n"), ("Here:\n```\n", "```\nEnjoy!\n")])
def test_a_markdown_block_around_one_column_adds_no_text(above, below):
    path = saved("t.csv", f'{above}text\none, two\n"Run\n```\nls\n```\nnow"\n{below}'.encode())
    assert read_texts(path, "text").items == ["one, two", "Run\n```\nls\n```\nnow"]
