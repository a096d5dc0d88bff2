import numpy as np
import pandas as pd
import pytest

from pnka import InputError, PnkaWarning
from pnka.formats.text import read_lines
from pnka.points.points import Points

IDS = [f"{'cat' if row % 2 else 'dog'}/img_{row:02}.png" for row in range(20)]
NUMBERS = [str(row) for row in range(20)]
LABELS = ["golden retriever", "tabby, striped", "pug", "lynx"] * 5
TABLE = pd.DataFrame({"image": IDS, "label": LABELS})
SHUFFLED = TABLE.sample(frac=1, random_state=0)


@pytest.fixture
def read(tmp_path):
    def run(content, ids=IDS, name="m.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        points = Points.numbered(len(ids)) if ids == NUMBERS[: len(ids)] else Points.named(ids)
        return points.described_by(tmp_path / name, **options)

    return run


def cells(points):
    return points.columns.astype(object).fillna("").to_dict("list")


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
    assert cells(metadata)["label"] == LABELS
    assert metadata.facts["metadata"].endswith("m.csv, joined by column 'image'")


def test_a_table_without_a_header_loses_no_row(read):
    assert cells(read(SHUFFLED.to_csv(index=False, header=False))) == {"2": LABELS}
    assert cells(read(TABLE.to_csv(index=False, header=False), NUMBERS)) == {"1": IDS, "2": LABELS}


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
    assert cells(metadata) == {"label": LABELS}
    assert metadata.facts["metadata"].endswith("by position")


def test_points_that_have_only_a_position(read):
    assert cells(read(SHUFFLED.to_csv(index_label="id"), NUMBERS[:9]))["label"] == LABELS[:9]
    counted_from_one = read(TABLE.assign(id=range(1, 21)).to_csv(index=False), NUMBERS)
    assert (cells(counted_from_one)["label"], counted_from_one.ids[0]) == (LABELS, "1")


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("name", [None, "id"])
def test_row_numbers_in_another_order_have_two_readings_and_either_can_be_chosen(name, as_file, read):
    def labels(table, index):
        table = table.reset_index(drop=not index, names=name) if name or not index else table
        points = (
            read(table.to_csv(index=index and not name), NUMBERS)
            if as_file
            else Points.numbered(20).described_by(table)
        )
        return cells(points)["label"]

    with pytest.raises(InputError, match=r"sort the table by it.*remove those numbers"):
        labels(SHUFFLED, index=True)
    assert labels(SHUFFLED.sort_index(), index=True) == LABELS
    assert labels(SHUFFLED, index=False) == SHUFFLED.label.tolist()


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1", "NA", "3"], [1, np.nan, 3]),
        (["1,5", "-0,25", "2"], [1.5, -0.25, 2]),
        (["-1e-05", "", "inf"], [-1e-5, np.nan, np.inf]),
    ],
)
def test_numbers_as_people_write_them(written, numbers, read):
    points = read(pd.DataFrame({"id": list("abc"), "x": written}).to_csv(sep=";", index=False), list("abc"))
    np.testing.assert_array_equal(points.columns.x.to_numpy(float, na_value=np.nan), numbers)


def test_a_comma_that_could_mark_thousands_is_not_guessed(read):
    with pytest.warns(PnkaWarning, match="'1,234' could mark decimals or thousands"):
        assert cells(read("id;x\na;1,234\nb;56\n", ["a", "b"]))["x"] == ["1,234", "56"]
    assert cells(read("id;x\na;1.234\nb;56\n", ["a", "b"]))["x"] == [1.234, 56]


@pytest.mark.parametrize("row", ["a;2.622;0,37", "a;2\xa0622;0,37", "a;2,622;0.37", "a;2.622,0;0,37"])
def test_a_tables_fractions_tell_what_marks_thousands(row, read):
    assert cells(read(f"id;x;y\n{row}\nb;56;1\n", ["a", "b"])) == {"x": [2622, 56], "y": [0.37, 1]}


def test_a_cell_that_keeps_a_column_from_being_numbers_is_named(read):
    table = "id,x\na,0.5\nb,1.5\nc,#DIV/0!\n"
    with pytest.warns(PnkaWarning, match="'x' stays text, because '#DIV/0!'.*empty"):
        read(table, list("abc"))
    assert cells(read(table.replace("#DIV/0!", ""), list("abc"))) == {"x": [0.5, 1.5, ""]}


def test_accents_match_however_they_are_stored(read):
    assert cells(read("id,x\nb,1\ncafe\u0301,2\n", ["caf\xe9", "b"])) == {"x": [2, 1]}


@pytest.mark.parametrize(
    ("advice", "table", "followed"),
    [
        ("Put the ids there", SHUFFLED.assign(path=SHUFFLED.image.str.upper()).drop(columns="image"), SHUFFLED),
        ("or remove that column", TABLE.assign(path=TABLE.image.str.upper()).drop(columns="image"), TABLE[["label"]]),
        ("Make them unique", pd.concat([SHUFFLED, TABLE[:1]]), SHUFFLED),
    ],
)
def test_the_advice_on_joining_gives_the_right_labels(advice, table, followed, read):
    with pytest.raises(InputError, match=advice):
        read(table.to_csv(index=False))
    assert cells(read(followed.to_csv(index=False)))["label"] == LABELS


def test_nothing_is_lost(read):
    metadata = read('My labels\nid;note;note;code\n007;"a\n\n;;\nb";;01\nNA;x;y, z;02\n', ["NA", "007"])
    assert cells(metadata) == {"note": ["x", "a\n\n;;\nb"], "note (2)": ["y, z", ""], "code": ["02", "01"]}


def test_numbers_come_back_numeric(read):
    frame = read("id,age,score,zip,kind\na,31,0.5,01234,x\nb,4,,99999,7\n", ["b", "a"]).columns
    expected = {"age": [4, 31], "score": [np.nan, 0.5], "zip": ["99999", "01234"], "kind": ["7", "x"]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


def test_what_is_missing_or_assumed_is_told(read):
    with pytest.warns(PnkaWarning, match="2 points have no row"):
        assert cells(read(TABLE[2:].to_csv(index=False)))["label"] == ["", "", *LABELS[2:]]
    respelled = TABLE.assign(image=TABLE.image.str.upper())
    assert cells(read(respelled.to_csv(index=False)))["label"] == LABELS
    with pytest.raises(InputError, match="seems to have them in another order"):
        read(respelled[::-1].to_csv(index=False))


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
