import numpy as np
import pytest
from definitions import plain_cka, plain_pnka, rbf_kernel, related_pair, row_cosines
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes

from pnka import PnkaWarning, aligned_cosine, chance_level
from pnka.measures.matrix import Matrix
from pnka.measures.pair import pairs_of


def layers(count, widths):
    arrays = [related_pair(count, 8, width)[1] for width in widths]
    arrays[0][:2, :2] = [[3e4, -3e4], [0, 1]]  # too much for float32
    arrays[-1] = arrays[-1].astype(np.float64)
    return arrays, [Matrix.of(array, "a layer") for array in arrays]


# Through Gram matrices, and through one block of kernel rows and several.
@pytest.mark.parametrize(("count", "widths"), [(700, [5, 9, 3, 7, 4]), (40, [90, 300, 70, 80, 99]), (150, [300] * 5)])
def test_every_pair_equals_the_definition(count, widths, small_blocks):
    arrays, matrices = layers(count, widths)
    table = pairs_of(matrices[:2], matrices[2:])
    for Y, row in zip(arrays[:2], table, strict=True):
        for Z, pair in zip(arrays[2:], row, strict=True):
            assert_allclose(pair.products.cosines(), plain_pnka(Y, Z), atol=1e-5)
            assert pair.cka == pytest.approx(plain_cka(Y, Z), abs=1e-5)
            assert pair.chance == pytest.approx(chance_level(Y, Z), abs=1e-5)


def test_every_pair_with_the_rbf_kernel(small_blocks):
    arrays, matrices = layers(150, [5, 9, 3, 7])
    table = pairs_of(matrices[1:3], matrices[2:], kernel="rbf", bandwidth=0.5)
    kernels = [rbf_kernel(array, 0.5) for array in arrays]
    expected = [[row_cosines(K, L) for L in kernels[2:]] for K in kernels[1:3]]
    assert_allclose([[pair.products.cosines() for pair in row] for row in table], expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(700, 12, 12), (200, 5, 9), (200, 9, 5), (20, 50, 70), (20, 4, 70)])
def test_the_aligned_cosine_equals_procrustes(shape, small_blocks):
    Y, Z = related_pair(*shape)
    y, z = (np.pad(X - X.mean(0, dtype=float), [(0, 0), (0, max(shape[1:]) - X.shape[1])]) for X in (Y, Z))
    assert_allclose(aligned_cosine(Y, Z), row_cosines(y @ orthogonal_procrustes(y, z)[0], z), atol=1e-5)


@pytest.mark.parametrize("width", [4, 400])
def test_a_point_at_the_centroid_has_no_aligned_cosine(width):
    Y, Z = related_pair(51, width, width, np.float64)
    Y[7] = np.delete(Y, 7, axis=0).mean(axis=0)
    with pytest.warns(PnkaWarning, match="row 7"):
        assert np.flatnonzero(np.isnan(aligned_cosine(Y, Z))).tolist() == [7]
