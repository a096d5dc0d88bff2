"""Formats that are not read: how to know each, and how to convert it."""

import re
from pathlib import Path

from pnka.errors import InputError
from pnka.formats.format import register_format
from pnka.formats.streams import open_decompressed, zip_members

_AS_NPY = "and save the array with numpy.save"
_FORMATS = {
    rb"\x89HDF\r\n": f"an HDF5 file. Read it with h5py.File(path)[name][:] {_AS_NPY}",
    rb"MATLAB 7\.3": f"a MATLAB file. Read it with h5py.File(path)[name][:].T {_AS_NPY}",
    rb"MATLAB \d": f"a MATLAB file. Read it with scipy.io.loadmat(path)[name] {_AS_NPY}",
    rb"\xba\x16\x4f\x2f": "a fastText model. Use its .vec file, or write one with fasttext print-word-vectors",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet. Save it as CSV",
    rb"(RD[AX]\d\n)?X\n\0\0\0": "an R data file. Save the table with write.csv",
    rb"SQLite format 3\0": "an SQLite database. Export the table as CSV or Parquet",
    rb"ORC\x0a|Obj\x01": "an ORC or Avro file. Save the table as Parquet",
    rb"IxF[I2]": f"a FAISS index. Read it with index.reconstruct_n() {_AS_NPY}",
    rb"GGUF|\x89PNG|\xff\xd8\xff|%PDF-": "a model, an image or a document, not a file of features",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar": "a zstd, 7z, RAR or tar archive. Unpack it first",
    rb"\x93NUMPY|PAR1\x15|PK\x03\x04|\x1f\x8b": "compressed around a format that is not text. Decompress it first",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Fetch it with git lfs pull",
}
_ARCHIVES = {
    ("[Content_Types].xml",): "a spreadsheet. Save it as CSV",
    ("content.xml",): "a spreadsheet. Save it as CSV",
    ("data.npy", "format.npy", "shape.npy"): (
        f"a SciPy sparse matrix. Read it with scipy.sparse.load_npz(path).toarray() {_AS_NPY}"
    ),
}


def _description(path: Path) -> str | None:
    members = zip_members(path)
    if any(name.endswith((".npy", ".xml")) for name in members):
        return next((what for names, what in _ARCHIVES.items() if set(names) <= set(members)), None)
    with open_decompressed(path) as stream:
        head = stream.read(512)
    return next((what for magic, what in _FORMATS.items() if re.match(magic, head, re.DOTALL)), None)


@register_format("foreign", _description, memory=0, position=20)
def _refuse(path: Path, reading: object) -> None:
    raise InputError(f"{path} is {_description(path)}.")
