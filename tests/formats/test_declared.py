"""Formats that their own structure declares: JSON in one object, and the folders of Hugging Face's datasets."""

import json

import numpy as np
import pandas as pd
import pyarrow
import pytest
from numpy.testing import assert_allclose

from pnka import InputError
from pnka.formats import limits
from pnka.formats.files import read_features, read_table

WORDS = ["cat", "id", "data", "included", "", "café"]
VECTORS = np.random.default_rng(0).normal(size=(6, 4))
LABELS = [0, 1] * 3
FRAME = pd.DataFrame(VECTORS).add_prefix("f")
CHROMA = {
    "ids": WORDS,
    "embeddings": VECTORS.tolist(),
    "documents": [f"about {word}" for word in WORDS],
    "uris": None,
    "included": ["metadatas", "documents", "embeddings"],
    "data": None,
    "metadatas": [*({"label": label} for label in LABELS[:-1]), None],
}
RECORDS = [{"id": word, "embedding": row} for word, row in zip(WORDS, VECTORS.tolist(), strict=True)]
OBJECTS = {
    "Chroma": CHROMA,
    "by word": dict(zip(WORDS, VECTORS.tolist(), strict=True)),
    "by column": FRAME.assign(word=WORDS, label=LABELS).to_dict("list"),
    "split": FRAME.assign(label=LABELS).set_axis(WORDS).to_dict("split"),
    "an API's answer": {"object": "list", "data": RECORDS, "usage": {"tokens": 9}},
}


def dumped(tmp_path, content):
    (tmp_path / "dump").write_text(json.dumps(content))
    return tmp_path / "dump"


@pytest.mark.parametrize("layout", OBJECTS)
def test_one_json_object(layout, tmp_path):
    rows = read_features(dumped(tmp_path, OBJECTS[layout]))
    assert rows.ids == WORDS
    assert_allclose(rows.values, VECTORS)


def test_chromas_metadata_are_columns(tmp_path):
    columns = {column.name: column.text for column in read_table(dumped(tmp_path, CHROMA))}
    assert (list(columns), columns["label"]) == (["ids", "embeddings", "documents", "label"], [*"01010", ""])


def test_keys_that_could_name_points_or_columns(tmp_path):
    path = dumped(tmp_path, FRAME.to_dict("list"))
    with pytest.raises(ValueError, match=r"--no-header.*--header"):
        read_features(path)
    assert_allclose(read_features(path, header=True).values, VECTORS)
    assert_allclose(read_features(path, header=False).values, VECTORS.T)


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_objects_within_objects_are_saved_again_as_advised(orient, tmp_path):
    frame = FRAME.set_axis(WORDS)
    frame.to_json(tmp_path / "a.json", orient=orient)
    with pytest.raises(InputError, match=r'reset_index\(\).to_json\(orient="records"\)'):
        read_features(tmp_path / "a.json")
    frame.reset_index().to_json(tmp_path / "a.json", orient="records")
    rows = read_features(tmp_path / "a.json")
    assert rows.ids == WORDS
    assert_allclose(rows.values, VECTORS, atol=1e-9)


def test_json_on_one_line_has_no_limit_on_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    assert_allclose(read_features(dumped(tmp_path, CHROMA)).values, VECTORS)


def test_a_lone_surrogate_becomes_its_escape(tmp_path):
    ids = ["\ud83d", *WORDS[1:]]
    np.savez(tmp_path / "a.npz", ids=ids, x=VECTORS)
    for path in (dumped(tmp_path, {"id": ids, "v\udc00": VECTORS.tolist()}), tmp_path / "a.npz"):
        assert pd.Series(read_features(path).ids)[0] == "\\ud83d"


def save_to_disk(folder, vectors):
    folder.mkdir(parents=True)
    table = pyarrow.table({"id": WORDS, "embedding": vectors.tolist()})
    parts = {"data-00000-of-00002.arrow": table[:4], "data-00001-of-00002.arrow": table[4:]}
    for name, part in (parts | {"cache-1f.arrow": table}).items():
        with pyarrow.ipc.new_stream(str(folder / name), table.schema) as stream:
            stream.write_table(part)
    (folder / "dataset_info.json").write_text("{}")
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": name} for name in parts]}))


def test_a_folder_from_save_to_disk(tmp_path):
    save_to_disk(tmp_path / "train", -VECTORS)
    save_to_disk(tmp_path / "test", VECTORS)
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(InputError, match=f"splits train, test. Name one, such as {tmp_path / 'test'}"):
        read_features(tmp_path)
    for rows in (read_features(tmp_path / "test"), read_features(tmp_path, key="test")):
        assert rows.ids == WORDS
        assert_allclose(rows.values, VECTORS)
    (tmp_path / "test" / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(InputError, match=r"00001-of-00002\.arrow does not exist"):
        read_features(tmp_path / "test")
