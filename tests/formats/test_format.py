import json

import numpy as np
import pytest

from pnka import InputError, register_format
from pnka.formats.files import read_features, read_table
from pnka.formats.format import FORMATS

VALUES = np.random.default_rng(0).normal(size=(5, 3))


@pytest.fixture
def own_file(tmp_path):
    @register_format("own", lambda path: path.suffix == ".own")
    def read(path, reading):
        return {name: np.array(cells) for name, cells in json.loads(path.read_bytes()[5:]).items()}

    table = {"id": list("abcde"), "label": [0, 1, 0, 1, 1], "embedding": VALUES.tolist()}
    (tmp_path / "a.own").write_bytes(b"\x89HDF\r" + json.dumps(table).encode())
    yield tmp_path / "a.own"
    FORMATS.remove("own")


def test_a_format_from_outside_gives_features_and_metadata(own_file):
    rows = read_features(own_file)
    assert (rows.ids, [column.name for column in rows.others]) == (list("abcde"), ["label"])
    np.testing.assert_array_equal(rows.values, VALUES)
    assert read_table(own_file)[1].text == list("01011")


def test_an_array_is_no_table(tmp_path):
    np.save(tmp_path / "labels.npy", np.arange(5))
    with pytest.raises(InputError, match="holds arrays, where a table is needed"):
        read_table(tmp_path / "labels.npy")
