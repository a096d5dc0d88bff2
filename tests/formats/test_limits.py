"""The limits are made small here. scripts/bench_files.py tries the real ones."""

import bz2
import gzip
import io
import lzma

import numpy as np
import pandas as pd
import pytest
from samples import zipped

from pnka import InputError
from pnka.formats import limits
from pnka.formats.files import read_features
from pnka.points.points import Points


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    small = {"WHOLE_FILE": (100_000, 20), "MAX_LINE_BYTES": 1_500_000, "MAX_ROWS": 50_000, "MAX_COLUMNS": 100}
    for name, value in (small | {"MAX_TEXT_BYTES": 5_000_000}).items():
        monkeypatch.setattr(limits, name, value)


def npz(values):
    stream = io.BytesIO()
    np.savez_compressed(stream, values)
    return stream.getvalue()


def npy_header(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return stream.getvalue() + bytes(64)


PAST_A_LIMIT = {
    **{
        f"{compress.__module__} of {line}": (compress(line * 20_000), "expands to more than")
        for compress in (gzip.compress, bz2.compress, lzma.compress, zipped)
        for line in (b"0.5,1.5,2.5\n", b"word 0.5 1.5\n")
    },
    "npz": (npz(np.zeros((1000, 100))), "expands to more than"),
    "Parquet of zeros": (pd.DataFrame({"a": np.zeros(40_000)}).to_parquet(), "expands to more than"),
    "an endless line": (b"1," * 1_100_000, "line longer than"),
    "an endless word": (b"3 2\n" + b"a" * 2_200_000, "line longer than"),
    "a huge file": ((b"a" * 999 + b"\n") * 5001, "more than the limit of 0.005 GB"),
    "rows": (b"1,2\n" * 50_001, "50,000 rows"),
    "columns": ((b"1," * 200 + b"\n") * 3, "100 columns"),
    "dimensions": ((b"a" + b" 0.5" * 200 + b"\n") * 3, "100 columns"),
    "Parquet columns": (pd.DataFrame(np.ones((1, 101))).add_prefix("f").to_parquet(), "100 columns"),
    "announced rows": (b"%d 2\na 1 2\n" % 10**30, "announces more than"),
    "announced dimensions": (b"1 %d\na 1 2\n" % 10**30, "announces more than"),
    "announced array": (npy_header((10**30, 2)), "truncated or damaged"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_by_name(case, tmp_path):
    content, cause = PAST_A_LIMIT[case]
    (tmp_path / "big").write_bytes(content)
    with pytest.raises(InputError, match=f"big .*{cause}"):
        read_features(tmp_path / "big")


def test_repeats_are_stopped_before_the_end_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SO_FAR", (100_000, 2))
    repeats, noise = gzip.compress((b"0.5," * 50 + b"\n") * 9000), np.random.default_rng(0).bytes(1_000_000)
    (tmp_path / "big").write_bytes(repeats + gzip.compress(noise))
    with pytest.raises(InputError, match="2 times its size"):
        read_features(tmp_path / "big")


def test_metadata_has_the_same_limits(tmp_path):
    (tmp_path / "big").write_bytes(gzip.compress(b"cat\n" * 40_000))
    with pytest.raises(InputError, match="expands to more than"):
        Points.numbered(3).described_by(tmp_path / "big")


def test_ordinary_data_may_expand_past_the_floor(tmp_path):
    values = np.random.default_rng(0).normal(size=(2000, 8))
    np.savetxt(tmp_path / "a.gz", values)
    np.testing.assert_allclose(read_features(tmp_path / "a.gz").values, values)
