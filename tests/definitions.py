"""The measures as they are defined: plain, slow and in float64."""

import numpy as np
import torch
from scipy.spatial.distance import cdist, pdist


def as_float64(values):
    if isinstance(values, torch.Tensor):
        values = values.detach().double().cpu().numpy()
    values = np.asarray(values, dtype=np.float64)
    return values.reshape(len(values), -1)


def standardized(points, reference=None):
    points = as_float64(points)
    reference = points if reference is None else as_float64(reference)
    varies = np.ptp(reference, axis=0) > 0
    return (points - reference.mean(0))[:, varies] / reference.std(0)[varies]


def row_cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def linear_kernel(points, reference=None):
    points = as_float64(points)
    reference = points if reference is None else as_float64(reference)
    return (points - reference.mean(0)) @ (reference - reference.mean(0)).T


def rbf_kernel(points, bandwidth, reference=None):
    points = as_float64(points)
    reference = points if reference is None else as_float64(reference)
    distances = pdist(reference)
    sigma = bandwidth * (np.median(distances) or np.median(distances[distances > 0]))
    between, within = (np.exp(-cdist(rows, reference, "sqeuclidean") / (2 * sigma**2)) for rows in (points, reference))
    return (between - within.mean(0)) @ (np.eye(len(reference)) - 1 / len(reference))


def plain_pnka(Y, Z, reference=(None, None)):
    return row_cosines(linear_kernel(Y, reference[0]), linear_kernel(Z, reference[1]))


def plain_unbiased_rows(kernel, reference):
    """From a whole kernel, which need not be centered: (N, len(reference)) rows, with 0 for the point itself."""
    rows = np.zeros((len(kernel), len(reference)))
    within = kernel[np.ix_(reference, reference)]
    totals = within.sum(0) - within.diagonal()
    for i in range(len(kernel)):
        others = reference != i
        sums = totals - within[~others].sum(0)
        row = (kernel[i, reference] - sums / (others.sum() - 2))[others]
        rows[i, others] = (row - row.mean()) * (others.sum() - 2) / (len(reference) - 2)  # in the kernel's unit
    return rows


def plain_rows(points, form, kernel="linear", reference=None):
    """Each point's kernel row, when `reference` is some of the rows."""
    points = as_float64(points)
    reference = np.arange(len(points)) if reference is None else reference
    if form == "pnka":
        among = points[reference]
        return linear_kernel(points, among) if kernel == "linear" else rbf_kernel(points, 1, among)
    if kernel == "linear":
        return plain_unbiased_rows(points @ points.T, reference)
    sigma = np.median(pdist(points[reference]))
    return plain_unbiased_rows(np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2)), reference)


def plain_unbiased(Y, Z, kernel="linear", reference=None):
    return row_cosines(*(plain_rows(X, "unbiased", kernel, reference) for X in (Y, Z)))


def plain_rows_across_units(points, units, kernel="linear", reference=None):
    """Each point's unbiased row over the reference outside its unit, with 0 inside it."""
    points = as_float64(points)
    reference = np.arange(len(points)) if reference is None else reference
    K = points @ points.T
    if kernel == "rbf":
        K = np.exp(-cdist(points, points, "sqeuclidean") / (2 * np.median(pdist(points[reference])) ** 2))
    apart, within = units[reference, None] != units[reference], K[np.ix_(reference, reference)]
    # The least-squares fit of K_kj by a_k + a_j, over pairs from different units.
    levels = np.linalg.solve(np.diag(apart.sum(0)) + apart, (within * apart).sum(0))
    residuals = (within - levels - levels[:, None]) * apart
    rows = np.zeros((len(K), len(reference)))
    for i in range(len(K)):
        R = units[reference] != units[i]
        usual_count = apart[np.ix_(R, R)].sum(0).mean()
        row = (K[i, reference] - levels - residuals[R].sum(0) / usual_count)[R]
        rows[i, R] = (row - row.mean()) * usual_count / (usual_count + (~R).sum())  # in the kernel's unit
    return rows


def plain_across_units(Y, Z, units, kernel="linear", reference=None):
    return row_cosines(*(plain_rows_across_units(X, units, kernel, reference) for X in (Y, Z)))


def plain_cka(Y, Z):
    K, L = linear_kernel(Y), linear_kernel(Z)
    return (K * L).sum() / np.linalg.norm(K) / np.linalg.norm(L)


def plain_neighbors(points, k, metric):
    distances = cdist(as_float64(points), as_float64(points), {"l2": "euclidean", "cosine": "cosine"}[metric])
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1, kind="stable")[:, :k]


def plain_overlap(Y, Z, k, metric):
    pairs = zip(plain_neighbors(Y, k, metric), plain_neighbors(Z, k, metric), strict=True)
    return np.array([len(set(first) & set(second)) / k for first, second in pairs])


def related_pair(count=200, first=64, second=48, dtype=np.float32, seed=0):
    generator = np.random.default_rng(seed)
    Y = generator.normal(size=(count, first))
    Z = np.tanh(Y @ generator.normal(size=(first, second)) / first**0.5) + 0.3 * generator.normal(size=(count, second))
    return Y.astype(dtype), Z.astype(dtype)


def plain_neighbor_measures(Y, Z, k, reference=None):
    """Every neighbor measure by its name."""
    distances, rows = [cdist(as_float64(X), as_float64(X), "cosine") for X in (Y, Z)], range(len(Y))
    scores = []
    for i in rows:
        others = [j for j in (rows if reference is None else reference) if j != i]
        a, b = (sorted(others, key=table[i].__getitem__)[:k] for table in distances)
        both, either = set(a) & set(b), list(set(a) | set(b))
        ranks = [(a.index(j) + 1, b.index(j) + 1) for j in both]
        agreement = sum(2 / (1 + abs(r - s)) / (r + s) for r, s in ranks)
        rank = agreement / sum(1 / r for r in range(1, len(both) + 1)) if both else 0
        second_order = row_cosines(*(table[[i]][:, either] for table in distances))[0]
        scores.append([len(both) / k, len(both) / len(either), rank, second_order])
    names = ["neighbor_overlap", "jaccard", "rank_similarity", "second_order_cosine"]
    return dict(zip(names, np.transpose(scores), strict=True))
