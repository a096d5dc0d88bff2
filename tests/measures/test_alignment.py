import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from definitions import linear_kernel, plain_cka, plain_pnka, rbf_kernel, related_pair, row_cosines, standardized
from numpy.testing import assert_allclose, assert_array_equal
from torch.utils._python_dispatch import TorchDispatchMode

from pnka import PnkaWarning, chance_level, cka, neighbor_overlap, pnka
from pnka.measures import memory
from pnka.measures.alignment import kernel_row_length

# Shapes that take the Gram route (with one and several panels) and the kernel-row route (whole and in blocks).
SHAPES = [(200, 64, 48), (1300, 300, 140), (40, 300, 500), (600, 900, 700), (3, 1, 2)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_equals_equation_1(shape, dtype, tolerance, small_blocks):
    Y, Z = related_pair(*shape, dtype=dtype)
    scores = pnka(Y, Z)
    assert scores.dtype == dtype
    assert_allclose(scores, plain_pnka(Y, Z), atol=tolerance, rtol=0)
    assert cka(Y, Z) == pytest.approx(plain_cka(Y, Z), abs=tolerance)


@pytest.mark.parametrize("shape", SHAPES[:4])
@pytest.mark.parametrize("count", [1, 25])
def test_reference_set(shape, count):
    Y, Z = related_pair(*shape)
    reference = (Y[count:] + 3, Z[count:])
    scores = pnka(Y[:count], Z[:count], reference=reference)
    assert_allclose(scores, plain_pnka(Y[:count], Z[:count], reference), atol=1e-5)


def test_points_far_outside_the_reference_do_not_overflow():
    Y, Z = related_pair()
    assert_allclose(pnka(Y * 1e25, Z, reference=(Y, Z)), plain_pnka(Y * 1e25, Z, (Y, Z)), atol=1e-5)


@pytest.mark.parametrize("factor", [1e10, 1e-13, -1, 1e37, 1e-36, 100, 2e-4])
def test_rescaling_scores_1(factor):
    Y, _ = related_pair()
    assert_allclose(pnka(Y, Y * np.float32(factor)), 1, atol=1e-5)
    assert cka(Y, Y * np.float32(factor)) == pytest.approx(1, abs=1e-5)


def test_an_offset_scores_1():
    Y, _ = related_pair()
    assert_allclose(pnka(Y, Y + 1000), 1, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_the_scores_of_the_same_values(dtype):
    Y, Z = (torch.from_numpy(values).to(dtype) for values in related_pair())
    assert_allclose(pnka(Y, Z), plain_pnka(Y, Z), atol=1e-5)


def test_autocast_and_fast_products_are_switched_off_and_put_back(fast_products):
    Y, Z = map(torch.from_numpy, related_pair())
    with torch.autocast("cpu"):
        assert_allclose(pnka(Y, Z), plain_pnka(Y, Z), atol=1e-5)
        assert torch.is_autocast_enabled("cpu")
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.parametrize("parent", [torch.backends, torch.backends.cudnn])
@pytest.mark.parametrize("before", ["none", "tf32", "ieee"])
def test_flags_behave_as_if_no_call_had_been_made(parent, before, monkeypatch):
    def flags_after(work):
        monkeypatch.setattr(parent, "fp32_precision", before)
        work()
        children = [torch.backends.cudnn.conv, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]
        seen = [child.fp32_precision for child in children]
        for value in ("ieee", "tf32", "none"):
            parent.fp32_precision = value
            assert torch.backends.cuda.matmul.fp32_precision == value
            seen += [child.fp32_precision for child in children]
        return seen, torch.backends.cudnn.allow_tf32

    assert flags_after(lambda: None) == flags_after(lambda: pnka(*related_pair()))


def _read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


FORMS = {
    "integers": lambda Y: (Y * 10).astype(np.int64) + 2**40,
    "bytes": lambda Y: (Y * 10 + 100).astype(np.uint8),
    "booleans": lambda Y: Y > 0,
    "boolean tensor": lambda Y: torch.from_numpy(Y > 0),
    "DataFrame": pd.DataFrame,
    "mixed DataFrame": lambda Y: pd.DataFrame(Y).assign(flag=Y[:, 0] > 0),
    "read-only": _read_only,
    "strided": lambda Y: Y[::-1, ::2],
    "column-major": np.asfortranarray,
    "big-endian": lambda Y: Y.astype(">f4"),
    "lists": lambda Y: Y.tolist(),
    "feature maps": lambda Y: Y.reshape(-1, 4, 4, 4).transpose(0, 3, 1, 2),
    "one dimension": lambda Y: Y[:, 0],
    "dead unit": lambda Y: Y * (np.arange(64) != 3),
    "huge constant unit": lambda Y: np.where(np.arange(64) == 3, np.float32(2.0**80), Y),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_works_and_is_left_unchanged(form):
    Y, Z = related_pair()
    given = FORMS[form](Y)
    before = np.asarray(given).copy()
    assert_allclose(pnka(given, Z), plain_pnka(before, Z), atol=1e-5)
    assert_array_equal(np.asarray(given), before)


def test_memory_mapped_array(tmp_path, small_blocks):
    Y, Z = related_pair(1500)
    np.save(tmp_path / "Y.npy", Y)
    assert_allclose(pnka(np.load(tmp_path / "Y.npy", mmap_mode="r"), Z), plain_pnka(Y, Z), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES[:4])
@pytest.mark.parametrize("cells", [[(0, 0), (0, 1)], [(0, 0), (1, 1)], [(0, 0), (1, 0)]])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_huge_activations(shape, cells, sign):
    Y, Z = related_pair(*shape)
    for values in (Y, Z):
        values[cells[0]], values[cells[1]] = 3e4, sign * 3e4
    assert_allclose(pnka(Y, Z), plain_pnka(Y, Z), atol=1e-5, rtol=0)
    assert cka(Y, Z) == pytest.approx(plain_cka(Y, Z), abs=1e-5)


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        if isinstance(result, torch.Tensor):
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("shape", [(200_000, 16), (64, 100_000)])
def test_no_matrix_larger_than_a_block(shape):
    Y, Z = np.random.default_rng(0).standard_normal((2, *shape), dtype=np.float32)
    with LargestTensor() as largest:
        scores = pnka(Y, Z)
    assert 0 < largest.size < Y.size / 2
    assert_allclose(scores[:5], plain_pnka(Y[:5], Z[:5], reference=(Y, Z)), atol=1e-5)


def test_scores_never_exceed_1():
    Y, _ = related_pair(2000)
    assert pnka(Y, Y).max() <= 1


@pytest.mark.parametrize("width", [4, 400])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_point_at_the_centroid_alone_gets_nan(width, dtype):
    Y, Z = related_pair(51, width, width, dtype)
    Y[7] = np.delete(Y, 7, axis=0).mean(axis=0)
    with pytest.warns(PnkaWarning, match="row 7"):
        scores = pnka(Y, Z)
    assert np.flatnonzero(np.isnan(scores)).tolist() == [7]
    assert cka(Y, Z) == pytest.approx(plain_cka(Y, Z), abs=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_cell_is_named(value, small_blocks):
    Y, Z = related_pair()
    Z[171, 5] = value
    with pytest.raises(ValueError, match=f"Z has {value} in row 171, column 5"):
        pnka(Y, Z)
    with pytest.raises(ValueError, match=f"Z has {value} in row 171"):
        pnka(Y, Z, reference=related_pair())


GOOD = related_pair(64, 4, 4)[0]


@pytest.mark.parametrize(
    ("Y", "Z", "options", "message"),
    [
        (GOOD[:50], np.full((50, 4), 0.1), {}, "Z is constant"),
        (np.full((50, 4), 0.1, np.float32), GOOD[:50], {}, "Y is constant"),
        (GOOD, GOOD[:48], {}, "Y has 64 rows and Z has 48"),
        (GOOD[:2], GOOD[:2], {}, "2 rows, and at least 3"),
        (GOOD[:, :0], GOOD, {}, "no features"),
        (1.0, GOOD, {}, "single number"),
        (GOOD * 1j, GOOD, {}, "real numbers"),
        ([[1, 2], [3]], GOOD, {}, "rectangular"),
        (pd.DataFrame(GOOD).assign(name="a"), GOOD, {}, "array of numbers"),
        (np.ma.masked_greater(GOOD, 1), GOOD, {}, "Y has nan"),
        (torch.eye(64).to_sparse(), GOOD, {}, "to_dense"),
        (torch.ones(64, 2, device="meta"), torch.from_numpy(GOOD), {}, "different devices"),
        (GOOD, GOOD, {"kernel": "poly"}, "linear, rbf"),
        (GOOD, GOOD, {"bandwidth": 2}, 'Pass kernel="rbf"'),
        (GOOD, GOOD, {"kernel": "rbf", "bandwidth": 0}, "above 0"),
        (GOOD, GOOD, {"reference": GOOD}, "must be a pair"),
        (GOOD, GOOD, {"reference": (GOOD, GOOD[:, :3])}, "Z has 4 features and Z_ref has 3"),
    ],
)
def test_bad_input_is_refused(Y, Z, options, message):
    with pytest.raises(ValueError, match=message):
        pnka(Y, Z, **options)


def test_work_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda device: 1 << 20)
    with pytest.raises(ValueError, match="Pool or project") as refusal:
        pnka(*related_pair(1500, 600, 600))
    assert isinstance(refusal.value, MemoryError)  # so that a stage is tried again, alone


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_free_memory_honors_a_cap_on_the_address_space():
    import resource

    before, used = resource.getrlimit(resource.RLIMIT_AS), int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (used * resource.getpagesize() + (256 << 20), before[1]))
    try:
        free = memory.free_memory(torch.device("cpu"))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert 200 << 20 < free <= 260 << 20


def test_the_kind_of_array_comes_back():
    Y, Z = related_pair()
    assert isinstance(pnka(Y=Y, Z=Z), np.ndarray)
    assert isinstance(cka(Y, Z), np.floating)
    assert pnka(Y, torch.from_numpy(Z).double()).dtype == torch.float64


@pytest.mark.parametrize("shape", [(12, 3, 2), (5, 9, 11)])
@pytest.mark.parametrize("measure", [pnka, cka])
def test_gradients_are_right(shape, measure):
    Y, Z = (torch.from_numpy(values) for values in related_pair(*shape, dtype=np.float64))
    Y[:, 1] = 0.5
    assert torch.autograd.gradcheck(measure, (Y.requires_grad_(), Z.requires_grad_()))


def test_gradients_are_right_across_blocks_and_panels(small_blocks):
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(1100, 200, 150))
    K, L = ((values - values.mean(0)) @ (values - values.mean(0)).T for values in (Y.double(), Z.double()))
    expected = torch.autograd.grad(torch.cosine_similarity(K, L).sum(), (Y, Z))
    torch.testing.assert_close(torch.autograd.grad(pnka(Y, Z).sum(), (Y, Z)), expected, atol=1e-5, rtol=1e-4)


def test_chance_is_d_over_n_plus_d():
    Y = np.random.default_rng(0).normal(size=(1000, 512))
    assert chance_level(Y, Y) == pytest.approx(512 / 1512, abs=0.01)


@pytest.mark.parametrize(("kernel", "width"), [("linear", 2), ("linear", 40), ("rbf", 3)])
def test_chance_is_the_mean_over_every_shuffle(kernel, width):
    Y, Z = related_pair(6, width, width + 1, np.float64)
    K, L = (linear_kernel(X) if kernel == "linear" else rbf_kernel(X, 1) for X in (Y, Z))
    means = [row_cosines(K, L[np.ix_(order, order)]).mean() for order in itertools.permutations(range(6))]
    assert chance_level(Y, Z, kernel=kernel) == pytest.approx(np.mean(means), abs=1e-12)


def uneven_pair(*shape):
    """Columns of very different sizes, far from 0, with a constant one last."""
    Y, Z = related_pair(*shape)
    Y = ((Y + 50) * np.geomspace(1e-20, 1e20, Y.shape[1])).astype(np.float32)
    Y[:, -1] = 0.1
    return Y, Z


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_standardize_equals_the_scores_of_standardized_columns(shape, small_blocks):
    Y, Z = uneven_pair(*shape)
    plain = standardized(Y), standardized(Z)
    assert_allclose(pnka(Y, Z, standardize=True), plain_pnka(*plain), atol=1e-5)
    assert cka(Y, Z, standardize=True) == pytest.approx(plain_cka(*plain), abs=1e-5)
    assert chance_level(Y, Z, standardize=True) == pytest.approx(chance_level(*plain), abs=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_standardize_takes_its_units_from_the_reference(kernel):
    Y, Z = uneven_pair(80, 5, 7)
    y, z = standardized(Y, Y[9:]), standardized(Z, Z[9:])
    scores = pnka(Y[:9], Z[:9], kernel=kernel, standardize=True, reference=(Y[9:], Z[9:]))
    assert_allclose(scores, pnka(y[:9], z[:9], kernel=kernel, reference=(y[9:], z[9:])), atol=1e-5)


def test_gradients_pass_through_standardizing():
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(12, 3, 2, dtype=np.float64))
    assert torch.autograd.gradcheck(lambda Y, Z: pnka(Y, Z, standardize=True), (Y, Z))


class OnMps(torch.Tensor):
    """Says that it is on Apple's GPU, so any work left there fails on this build."""

    @property
    def device(self):
        return torch.device("mps")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize("measure", [pnka, cka, chance_level, lambda Y, Z: neighbor_overlap(Y, Z, 5)])
def test_mps_tensors_are_scored_on_the_cpu(measure):
    Y, Z = map(torch.from_numpy, related_pair())
    assert_array_equal(measure(Y.as_subclass(OnMps), Z), measure(Y, Z))


def test_kernel_row_length():
    Y, _ = related_pair()
    K = linear_kernel(Y)
    assert_allclose(kernel_row_length(Y), np.linalg.norm(K, axis=1) / np.linalg.norm(K), rtol=1e-5)


def test_importing_the_package_stays_light():
    code = "import sys, pnka.cli; print({'hydra', 'matplotlib', 'pandas', 'torch', 'torchvision'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
