import numpy as np
import pandas as pd
import pytest

from pnka import InputError, PnkaWarning
from pnka.formats.text import read_lines
from pnka.points.metadata import read_metadata

IDS = [f"{'cat' if row % 2 else 'dog'}/img_{row:02}.png" for row in range(20)]
NUMBERS = [str(row) for row in range(20)]
LABELS = ["golden retriever", "tabby, striped", "pug", "lynx"] * 5
TABLE = pd.DataFrame({"image": IDS, "label": LABELS})
SHUFFLED = TABLE.sample(frac=1, random_state=0)


@pytest.fixture
def read(tmp_path):
    def run(content, ids=IDS, name="m.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_metadata(tmp_path / name, ids, **options)

    return run


JOINED = {
    "any name": SHUFFLED.to_csv(index=False),
    "id last": SHUFFLED[["label", "image"]].to_csv(index=False),
    "a fresh index": SHUFFLED.reset_index(drop=True).to_csv(),
    "a fresh id": SHUFFLED.assign(id=range(20)).to_csv(index=False),
    "title and semicolons": "My labels\n\n" + SHUFFLED.to_csv(index=False, sep=";"),
    "more rows": SHUFFLED.to_csv(index=False) + "other.png,pug\n",
    "no folder": SHUFFLED.assign(image=SHUFFLED.image.str[4:]).to_csv(index=False),
    "no extension": SHUFFLED.assign(image=SHUFFLED.image.str[4:-4]).to_csv(index=False),
    "full paths": SHUFFLED.assign(image="C:\\data\\" + SHUFFLED.image.str.replace("/", "\\")).to_csv(index=False),
    "Parquet": SHUFFLED.set_index("image").to_parquet(),
    "JSON lines": SHUFFLED.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("variant", JOINED)
def test_the_column_that_holds_the_ids_joins(variant, read):
    metadata = read(JOINED[variant])
    assert metadata.text["label"] == LABELS
    assert metadata.pairing == "joined by column 'image'"


def test_a_table_without_a_header_loses_no_row(read):
    assert read(SHUFFLED.to_csv(index=False, header=False)).text == {"2": LABELS}
    assert read(TABLE.to_csv(index=False, header=False), NUMBERS).text == {"1": IDS, "2": LABELS}


def test_names_in_other_folders_do_not_match(read):
    with pytest.raises(InputError, match="none of the points' ids"):
        read(pd.DataFrame({"path": [f"bird/{name[4:]}" for name in IDS], "label": LABELS}).to_csv(index=False))


@pytest.mark.parametrize("ids", [IDS, NUMBERS])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.tsv", "\n".join(LABELS) + "\n"),
        ("labels.txt", "\r\n".join(LABELS)),
        ("m.tsv", "label\n" + "\n".join(LABELS)),
        ("m.csv", TABLE[["label"]].to_csv(index=False)),
        ("m.csv", TABLE[["label"]].to_csv()),
        ("m.csv", TABLE[["label"]].set_axis(range(1, 21)).to_csv()),
    ],
)
def test_a_table_without_ids_is_taken_in_order(ids, name, content, read):
    metadata = read(content, ids, name)
    assert (metadata.text, metadata.pairing) == ({"label": LABELS}, "by position")


def test_points_that_have_only_a_position(read):
    assert read(SHUFFLED.to_csv(), NUMBERS).text["label"] == LABELS
    assert read(SHUFFLED.to_csv(index_label="id"), NUMBERS[:9]).text["label"] == LABELS[:9]
    counted_from_one = read(TABLE.assign(id=range(1, 21)).to_csv(index=False), NUMBERS)
    assert (counted_from_one.text["label"], counted_from_one.id_name) == (LABELS, "id")


def test_nothing_is_lost(read):
    metadata = read('My labels\nid;note;note;code\n007;"a\n\n;;\nb";;01\nNA;x;y, z;02\n', ["NA", "007"])
    assert metadata.text == {"note": ["x", "a\n\n;;\nb"], "note (2)": ["y, z", ""], "code": ["02", "01"]}


def test_numbers_come_back_numeric(read):
    frame = read("id,age,score,zip,kind\na,31,0.5,01234,x\nb,4,,99999,7\n", ["b", "a"]).frame
    expected = {"age": [4, 31], "score": [np.nan, 0.5], "zip": ["99999", "01234"], "kind": ["7", "x"]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


def test_what_is_missing_or_assumed_is_told(read):
    with pytest.warns(PnkaWarning, match="2 points have no row"):
        assert read(TABLE[2:].to_csv(index=False)).text["label"] == ["", "", *LABELS[2:]]
    with pytest.warns(PnkaWarning, match="in the points' order, as column 'image' holds none"):
        read(TABLE.assign(image=TABLE.image.str.upper()).to_csv(index=False))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pd.concat([TABLE, TABLE[:1]]).to_csv(index=False), "'dog/img_00.png' 2 times"),
        (TABLE[["label"]][1:].to_csv(index=False), "19 rows under its header for 20 points"),
        ("label\n" + "a\n" * 19, "19 rows under its header for 20 points"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
    ],
)
def test_faults_are_named(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_in_every_encoding(encoding, ending, tmp_path):
    lines = ["plain text"] * 3000 + ["", " Größe, café \N{EN DASH} 5 €"]
    (tmp_path / "texts").write_bytes(ending.join([*lines, "", ""]).encode(encoding))
    assert read_lines(tmp_path / "texts") == lines
