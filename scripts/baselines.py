"""The plainly written versions that scripts/bench.py times ours against."""

import numpy as np
import torch
from PIL import Image
from sklearn.neighbors import NearestNeighbors
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from pnka.datasets.images import Split
from pnka.models.training.recipe import Recipe


def kernel_product(Y: Tensor, Z: Tensor) -> Tensor:
    """The diagonal of the product of the two N x N kernels."""
    Y, Z = Y - Y.mean(dim=0), Z - Z.mean(dim=0)
    K, L = (nn.functional.normalize(kernel, dim=1) for kernel in (Y @ Y.T, Z @ Z.T))
    return (K @ L.T).diagonal()


def row_cosines(Y: Tensor, Z: Tensor) -> Tensor:
    Y, Z = Y - Y.mean(dim=0), Z - Z.mean(dim=0)
    kernels = ((y @ Y.T, z @ Z.T) for y, z in zip(Y.split(500), Z.split(500), strict=True))
    return torch.cat([(K * L).sum(dim=1) / K.norm(dim=1) / L.norm(dim=1) for K, L in kernels])


def whole_matrix_cka(Y: Tensor, Z: Tensor) -> float:
    """Linear CKA from three d x d matrices, which is how the ReSi benchmark computes it when N is at least d."""
    Y, Z = Y - Y.mean(dim=0), Z - Z.mean(dim=0)
    return ((Y.T @ Z).square().sum() / (Y.T @ Y).norm() / (Z.T @ Z).norm()).item()


def minibatch_cka(ys: list[Tensor], zs: list[Tensor], batch_size: int = 256) -> Tensor:
    """Every layer against every layer, estimated from batches (Nguyen et al., 2021) in torch-cka's order of work."""
    between, within_y, within_z = ys[0].new_zeros(3, len(ys), len(zs))
    for start in range(0, len(ys[0]), batch_size):
        for i, y in enumerate(ys):
            K = _hollow_kernel(y[start : start + batch_size])
            within_y[i] += _unbiased_hsic(K, K)
            for j, z in enumerate(zs):
                L = _hollow_kernel(z[start : start + batch_size])
                between[i, j] += _unbiased_hsic(K, L)
                within_z[i, j] += _unbiased_hsic(L, L)
    return between / (within_y * within_z).sqrt()


def _hollow_kernel(batch: Tensor) -> Tensor:
    return (batch @ batch.T).fill_diagonal_(0)


def _unbiased_hsic(K: Tensor, L: Tensor) -> Tensor:
    n = len(K)
    terms = (K @ L).trace() + K.sum() * L.sum() / ((n - 1) * (n - 2)) - 2 * K.sum(dim=0) @ L.sum(dim=1) / (n - 2)
    return terms / (n * (n - 3))


def overlap_by_sets(Y: np.ndarray, Z: np.ndarray, sizes: list[int]) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=max(sizes), metric="cosine", algorithm="brute")
    first, second = (search.fit(points).kneighbors(return_distance=False) for points in (Y, Z))
    return np.array(
        [
            [len(set(a[:k].tolist()) & set(b[:k].tolist())) / k for a, b in zip(first, second, strict=True)]
            for k in sizes
        ]
    )


class TransformedImages(Dataset):
    def __init__(self, split: Split) -> None:
        self._images, self._labels = split.images.permute(0, 2, 3, 1).contiguous().numpy(), split.labels.tolist()
        self._transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ColorJitter(0.25, 0.25, 0.25),
                transforms.RandomRotation(2),
                transforms.ToTensor(),
            ]
        )

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._transform(Image.fromarray(self._images[index])), self._labels[index]


def loader_epoch(model: nn.Module, split: Split, recipe: Recipe, device: torch.device) -> None:
    """One epoch in float32. On a CPU, loader processes would only take cores from the model."""
    workers = min(8, torch.get_num_threads()) if device.type == "cuda" else 0
    loader = DataLoader(TransformedImages(split), recipe.batch_size, shuffle=True, num_workers=workers)
    optimizer = torch.optim.SGD(model.parameters(), momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    for step, (pixels, labels) in enumerate(loader):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate_at(step, len(loader))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pixels.to(device)), labels.to(device)).backward()
        optimizer.step()
