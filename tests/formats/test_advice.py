"""Each message that names a way out is followed, and gives the right values."""

import gzip
import io
import re
import tarfile
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch
from samples import glove_text

from pnka import InputError, PnkaWarning
from pnka.formats import limits
from pnka.formats.files import read_features

X = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
IDS = list("abcdefghi")
FRAME = pd.DataFrame(X, pd.Index(IDS, name="id")).add_prefix("f")
CSV = FRAME.to_csv()
COUNTS = np.arange(9) * 7 % 9
WHOLE = np.array([[0, 1, 2], [5, 3, 1], [2, 2, 7]])
SPECTRA = np.tile(X, 2)


def written(save, *content, **options):
    stream = io.BytesIO()
    save(stream, *content, **options)
    return stream.getvalue()


def npy(values):
    return written(np.save, values)


def pt(content):
    return written(lambda stream, own: torch.save(own, stream), content)


def zip_of(stream, members):
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def tar_of(stream, content):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def plain(values, header=""):
    return written(np.savetxt, values, fmt="%s", delimiter=",", header=header, comments="")


def listed(vectors, **columns):
    return pd.DataFrame({"embedding": vectors, **columns}).to_parquet()


# The advice: the file, and what following it gives. That is flags, or a function from the path to a new file.
ADVICE = {
    "Save a plain array": (npy(X.astype(object)), lambda path: npy(X)),
    "Name one with --key": (written(np.savez, x=X, y=-X), {"key": "x"}),
    "Text needs dtype=str": (
        written(np.savez, x=X, ids=np.array(IDS, object)),
        lambda path: written(np.savez, x=X, ids=np.array(IDS, str)),
    ),
    "save it with dtype=str": (
        written(np.savez, x=X, files=np.array(IDS, object)),
        lambda path: written(np.savez, x=X, files=np.array(IDS, str)),
    ),
    "torch.stack": (pt(list(torch.tensor(X))), lambda path: pt(torch.stack(torch.load(path)))),
    "scipy.io.loadmat(path)[name]": (written(scipy.io.savemat, {"x": X}), lambda p: npy(scipy.io.loadmat(p)["x"])),
    "scipy.sparse.load_npz(path).toarray()": (
        written(scipy.sparse.save_npz, scipy.sparse.csr_matrix(X)),
        lambda path: npy(scipy.sparse.load_npz(path).toarray()),
    ),
    "Decompress it first": (gzip.compress(npy(X)), lambda path: gzip.decompress(path.read_bytes())),
    "Unpack it first": (written(tar_of, CSV.encode()), lambda path: CSV),
    "Unzip the one you want": (written(zip_of, {"a.csv": CSV, "b.csv": CSV}), lambda path: CSV),
    "Save it as CSV": (written(zip_of, {"[Content_Types].xml": ""}), lambda path: CSV.encode("utf-8-sig")),
    "Convert them to LF": (
        b"9 4\n" + glove_text(IDS, X).replace(b"\n", b"\r"),
        lambda path: path.read_bytes().replace(b"\r", b"\n"),
    ),
    "Fix or remove that row": (CSV + "j,1.5,,2,3\n", lambda path: CSV),
    "leave the column out with --exclude": (FRAME.assign(f4=[np.nan, *X[1:, 0]]).to_csv(), {"exclude": ["f4"]}),
    "Remove it": (CSV + f"Total,{','.join(map(str, X.sum(axis=0)))}\n", lambda path: CSV),
    "Name one with --column": (listed(list(X), other=list(-X)), {"column": "embedding"}),
    "pass --column 'embedding'": (
        listed(list(X), **pd.DataFrame(SPECTRA).add_prefix("f")),
        {"column": "embedding"},
    ),
    "name columns with --features": (FRAME.assign(weight=COUNTS / 7).to_csv(), {"features": ["f0:f3"]}),
    "or --exclude": (FRAME.assign(f4=COUNTS).to_csv(), {"exclude": ["f4"]}),
    "or name the features with --features": (
        FRAME.set_axis(list("wxyz"), axis=1).assign(embedding="AAB4" * 20).to_csv(),
        {"features": ["w:z"]},
    ),
    "Save the vectors as lists, or in Parquet": (
        pd.DataFrame({"v": [np.array2string(row, threshold=1, edgeitems=1) for row in X]}).to_csv(),
        lambda path: pd.DataFrame({"v": X.tolist()}).to_csv(),
    ),
    "If they are vectors, save them as lists": (
        listed([row.tobytes() * 9 for row in X], loss=X[:, 0], size=X[:, 1]),
        lambda path: listed(X.tolist(), loss=X[:, 0], size=X[:, 1]),
    ),
    "Save plain numbers": ("id;a;b\nx;1,234;5\ny;2,500;7\nz;3;1\n", lambda path: FRAME.to_csv(sep=";")),
}
# Here the right values are not X.
OTHER_VALUES = {
    "--features FIRST:LAST": (plain(np.c_[COUNTS, X]), {"features": ["1:5"]}, np.c_[COUNTS, X]),
    "could be a header or a point. Say which": (plain(WHOLE), {"header": False}, WHOLE),
    "--header or --no-header": (plain(WHOLE), {"header": True}, WHOLE[1:]),
    "of numbers in order": (
        plain(SPECTRA, ",".join(str(place + 0.5) for place in range(8))),
        {"header": False},
        np.r_[[np.arange(8) + 0.5], SPECTRA],
    ),
    "of whole numbers": (plain(X, "4,9,2,7"), {"header": False}, np.r_[[[4, 9, 2, 7]], X]),
}
CASES = {advice: (*case, X) for advice, case in ADVICE.items()} | OTHER_VALUES


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def follow(advice, content, way_out, folder):
    path = saved(folder / "a", content)
    with warnings.catch_warnings(action="error"), pytest.raises((InputError, PnkaWarning), match=re.escape(advice)):
        read_features(path, **({"key": "x"} if "save it with" in advice else {}))
    if isinstance(way_out, dict):
        return read_features(path, **way_out).values
    return read_features(saved(folder / "b", way_out(path)), key="x").values


@pytest.mark.parametrize("advice", CASES)
def test_the_way_out_gives_the_right_values(advice, tmp_path):
    content, way_out, right = CASES[advice]
    np.testing.assert_allclose(follow(advice, content, way_out, tmp_path), right, rtol=1e-6)


ONES = np.ones((300, 80), np.float32)
PAST_THE_LIMIT = {
    "store it uncompressed": (gzip.compress(plain(ONES)), lambda path: gzip.decompress(path.read_bytes())),
    "If that is what it should hold": (written(np.savez_compressed, x=ONES), lambda path: written(np.savez, x=ONES)),
    "Save the features as a .npy file": (
        pd.DataFrame({"v": list(ONES)}).to_parquet(compression=None),
        lambda path: npy(ONES),
    ),
}


@pytest.mark.parametrize("advice", PAST_THE_LIMIT)
def test_the_way_past_a_limit(advice, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_FILE", (10_000, 20))
    np.testing.assert_array_equal(follow(advice, *PAST_THE_LIMIT[advice], tmp_path), ONES)
