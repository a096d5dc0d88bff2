import gzip

import numpy as np
import pandas as pd
import pytest

from pnka import PnkaWarning
from pnka.formats.features import read_features

IDS = ["007", "nan", "café", "a b", "NULL", "x"]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["f1", "f2", "f3"])
WITH_IDS = FRAME.assign(id=IDS)[["id", *FRAME]]
CLEAN = WITH_IDS.to_csv(index=False)
GERMAN = WITH_IDS.to_csv(index=False, sep=";", decimal=",")


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_features(tmp_path / "a.csv", **options)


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
    assert read(tmp_path, FRAME.to_csv(header=False), id_column="none").values.shape == (6, 4)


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
        ("id,a,b\nx,1,2\ny,3,4\nz,5,1\nTotal,9,7\n", "sum of the others"),
        ("id,a,b\n", "no rows"),
        ("id,a\nx,red\ny,blue\n", "no numeric columns"),
        ("\n\n", "empty"),
    ],
)
def test_faults_are_named(content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"a.csv.*{cause}"):
        read(tmp_path, content)
