import gzip
import io
import struct
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from pnka import PnkaWarning
from pnka.formats.files import read_features

IDS = ["007", "nan", "café", "a b", "NULL", "x"]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["f1", "f2", "f3"])
WITH_IDS = FRAME.assign(id=IDS)[["id", *FRAME]]
CLEAN = WITH_IDS.to_csv(index=False)
GERMAN = WITH_IDS.to_csv(index=False, sep=";", decimal=",")


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_features(tmp_path / "a.csv", **options)


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "tabs": WITH_IDS.to_csv(index=False, sep="\t"),
    "pipes": WITH_IDS.to_csv(index=False, sep="|"),
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": WITH_IDS.to_csv(index=False, decimal=","),
    "all quoted": WITH_IDS.to_csv(index=False, quoting=1),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
    "title": "Features, layer 4\n\n" + CLEAN,
    "padded title": "Features;;;\nExported;2024;;\n" + GERMAN,
    "comment": "# made by a script\n" + CLEAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "an index as well": WITH_IDS.to_csv(),
    "ids as the index": FRAME.set_axis(IDS).to_csv(),
    "id last": FRAME.assign(id=IDS).to_csv(index=False),
    "a numeric label": WITH_IDS.assign(label=range(6), note="text").to_csv(index=False),
    "no header": WITH_IDS.to_csv(index=False, header=False),
    "numbered columns": WITH_IDS.set_axis(["id", 0, 1, 2], axis=1).to_csv(index=False),
    "a title as wide as the table": "Features,of,layer,four\n" + CLEAN,
    "trailing delimiters on rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces before quotes": WITH_IDS.to_csv(index=False, quoting=2).replace(",", ", "),
    "spaces and decimal commas": WITH_IDS.to_csv(index=False, sep=" ", decimal=","),
    "another separator in every row": WITH_IDS.assign(tags="a|b;c").to_csv(index=False),
    "blank lines in a cell": WITH_IDS.assign(note="a\n\n,,,,\nb").to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variations_give_the_clean_values(variant, tmp_path):
    rows = read(tmp_path, VARIANTS[variant])
    assert rows.ids == IDS
    np.testing.assert_allclose(rows.values, FRAME, rtol=1e-14)


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_axis(range(3), axis=1)])
@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
def test_what_pandas_writes(frame, options, tmp_path):
    np.testing.assert_allclose(read(tmp_path, frame.to_csv(**options)).values, FRAME, rtol=1e-14)


def test_an_index_without_a_header_is_no_feature(tmp_path):
    with pytest.warns(PnkaWarning, match="taken as the id"):
        np.testing.assert_allclose(read(tmp_path, FRAME.to_csv(header=False)).values, FRAME)
        assert read(tmp_path, FRAME.to_csv(header=False), id_column="none").values.shape == (6, 3)
    assert read(tmp_path, FRAME.to_csv(header=False), features=["1:4"]).values.shape == (6, 4)


def test_a_feature_without_any_value_is_not_dropped_in_silence(tmp_path):
    content = WITH_IDS.assign(f4=np.nan).to_csv(index=False)
    with pytest.raises(ValueError, match=r"'f4'.*--exclude"):
        read(tmp_path, content)
    np.testing.assert_allclose(read(tmp_path, content, exclude=["f4"]).values, FRAME)


def test_an_ambiguous_first_row_is_not_guessed(tmp_path):
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(tmp_path, "0,1,2\n5,3,1\n2,2,7\n")
    assert [len(read(tmp_path, "0,1,2\n5,3,1\n2,2,7\n", header=header).values) for header in (True, False)] == [2, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "y,1.5\n", r"row 7 \('y'\), column 'f2': the cell is empty"),
        (CLEAN + "y,1.5,n/a,2\n", "'n/a' is not a finite number"),
        (CLEAN + "y,1.5,NaN,2\n", "'NaN' is not a finite number"),
        (CLEAN + "y,1,2,3,4\n", "'y' has 5 cells, not 4"),
        (CLEAN + "y,1,2,3,4,5\n", "'y' has 6 cells, not 4"),
        (GERMAN + "y;1.234,5;2;3\n", "'1.234,5' is not a finite number"),
        ("id;a;b\nx;1,234;5\ny;2,500;7\nz;3;1\n", "decimals or thousands"),
        ("id,a,b\nx,5%,1.5\ny,7%,2\nz,9%,1\n", "'5%' is not a finite number"),
        ("id,a,b\nx,1.5,2\ny,3,4.5\nz,5,1\nTotal,9.5,7.5\n", "sum of the others"),
        ("id,a,b\nx,1.5,NA\ny,2.5,NA\nz,0.5,1.5\n", "'NA' is not a finite number"),
        ("1.5,2.5\n" + "1.5,0.5,2.5,3.5,1\n" * 3, "'1.5' is cut short"),
        (CLEAN + '"y,1,2,3\nz\n', "a quote is left open"),
        (f'id,n,v\nx,1,"{np.zeros(2000)}"\ny,2,"{np.ones(2000)}"\n', "printed with '...'"),
        ('id,v\nx,"[1.5, 2]"\ny,"[1, 2]"\nz,"[1, 2, 3]"\n', r"\('z'\).*3 numbers, where others have 2"),
        (f"id,n,embedding\nx,1,{'AAB4' * 20}\ny,5,{'Q+8A' * 20}\n", "'embedding' holds 'AAB4.*not lists of numbers"),
        ('{"id": "x", "v": [1, 2]}\n{"id": "y", "v": [1,', "line 2: the JSON is truncated"),
        ('{"x": {"0": 1.5}, "y": {"0": 3.5}}', "one JSON object without lists"),
        ('{"ids": ["a", "b", "c"], "embeddings": [[1.5, 2], [3, 4]]}', "columns of different lengths"),
        (CLEAN + "y\0,1,2,3\n", "NUL character in line 8"),
        ("id,a,b\n", "no rows"),
        ("id,a\nx,red\ny,blue\n", "no numeric columns"),
        ("\n\n", "empty"),
    ],
)
def test_faults_are_named(content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"a.csv.*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "words", [['"', "a", "b", '."', "c"], ["a", '"', '"x', "b", 'y"'], ["a", "b", "c", '""x', "d"]]
)
@pytest.mark.parametrize("separator", "\t,")
def test_quotes_that_are_words_swallow_no_rows(words, separator, tmp_path):
    lines = [separator.join([word, *map(str, row)]) for word, row in zip(words, FRAME.to_numpy(), strict=False)]
    rows = read(tmp_path, "\n".join(lines))
    assert rows.ids == words
    np.testing.assert_allclose(rows.values, FRAME[:5], rtol=1e-14)


@pytest.mark.parametrize("first", ["NA", "null", "x1", "a\r=1+1", "007"])
def test_an_odd_first_id_makes_no_header(first, tmp_path):
    ids = [first, "2", "3", "14", "15", "16"]
    content = FRAME.set_axis(ids).to_csv(header=False, quoting=2)
    with warnings.catch_warnings(action="ignore", category=PnkaWarning):
        rows = read(tmp_path, content)
    assert rows.ids == ids
    np.testing.assert_allclose(rows.values, FRAME, rtol=1e-14)


def test_tokens_that_differ_in_their_spaces_stay_apart(tmp_path):
    tokens = ["cat", " cat", "cat ", "dog", " dog", "a"]
    assert read(tmp_path, FRAME.set_axis(tokens).to_csv()).ids == tokens


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"\x89HDF\r\n\x1a\n" + bytes(600), "HDF5.*h5py"),
        (written(lambda stream: scipy.io.savemat(stream, {"x": FRAME.to_numpy()})), "MATLAB.*loadmat"),
        (written(lambda stream: scipy.sparse.save_npz(stream, scipy.sparse.eye(3).tocsr())), "sparse.*toarray"),
        (struct.pack("<iii", 793712314, 12, 300) + bytes(600), r"fastText.*\.vec"),
        (gzip.compress(b"X\n\0\0\0\3" + bytes(600)), "R data.*write.csv"),
        (gzip.compress(written(lambda stream: np.save(stream, FRAME))), "Decompress"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name_with_a_way_to_convert(content, advice, tmp_path):
    with pytest.raises(ValueError, match=advice):
        read(tmp_path, content)
