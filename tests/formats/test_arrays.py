import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from samples import Payload

from pnka.formats.files import read_features

VALUES = np.arange(600, dtype=np.float32).reshape(50, 12) % 128
SEVERAL = {
    ".npz": lambda path, **arrays: np.savez(path, **arrays),
    ".safetensors": lambda path, **arrays: save_file(arrays, path),
    ".pt": lambda path, **arrays: torch.save({name: torch.tensor(a).bfloat16() for name, a in arrays.items()}, path),
}
SINGLE = SEVERAL | {
    ".npy": lambda path, x: np.save(path, x),
    ".pth": lambda path, x: torch.save(torch.tensor(x, requires_grad=True), path),
    ".parquet": lambda path, x: pd.DataFrame(x).rename(columns=str).to_parquet(path),
    ".vectors.parquet": lambda path, x: pd.DataFrame({"embedding": list(x)}).to_parquet(path),
    ".txt": lambda path, x: np.savetxt(path, x + 0.0),
}


@pytest.mark.parametrize("suffix", SINGLE)
def test_one_array_under_any_name(suffix, tmp_path):
    SINGLE[suffix](tmp_path / f"a{suffix}", x=VALUES)
    assert_array_equal(read_features((tmp_path / f"a{suffix}").rename(tmp_path / "plain")).values, VALUES)


@pytest.mark.parametrize("suffix", SEVERAL)
def test_several_arrays_need_a_key(suffix, tmp_path):
    path = tmp_path / f"a{suffix}"
    SEVERAL[suffix](path, early=VALUES[:5], late=VALUES)
    with pytest.raises(ValueError, match=r"early, late\. Name one"):
        read_features(path)
    with pytest.raises(ValueError, match=r"no array named 'x'.*early, late"):
        read_features(path, key="x")
    assert_array_equal(read_features(path, key="late").values, VALUES)


def test_npy_is_memory_mapped_and_npz_may_carry_ids(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", x=VALUES[:2], ids=["p", "q"])
    assert isinstance(read_features(tmp_path / "a.npy").values, np.memmap)
    assert read_features(tmp_path / "a.npz").ids == ["p", "q"]


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pt"])
def test_pickled_objects_are_refused_and_not_run(suffix, tmp_path):
    payload, path = Payload(tmp_path / "ran"), tmp_path / f"a{suffix}"
    torch.save(payload, path) if suffix == ".pt" else SINGLE[suffix](path, x=np.array([payload]))
    with pytest.raises(ValueError, match="pickled Python objects"):
        read_features(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pt", ".safetensors", ".parquet"])
@pytest.mark.parametrize("kept", [0, 3, 40, -50])
def test_truncated_files_are_refused_by_name(suffix, kept, tmp_path):
    path = tmp_path / f"a{suffix}"
    SINGLE[suffix](path, x=VALUES)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=f"a{suffix} is (empty|truncated)"):
        read_features(path)
