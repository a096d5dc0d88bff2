"""Inception-V3 for 32 x 32 images: no auxiliary head, and dropout before the features.

The network is written as data. A list runs its parts in order; a tuple runs them side by side and
joins their channels.
"""

from dataclasses import dataclass
from typing import TypeAlias

from torch import Tensor, nn
from torch.nn import functional as F

from pnka.models.architectures.architecture import Architecture, register_architecture
from pnka.models.architectures.classifier import Branches, Classifier, global_pool

DROPOUT = 0.5


class AveragePool(nn.AvgPool2d):
    """Pads before it pools. On CUDA, torch from before July 2026 gives wrong gradients for a pool that pads
    channels-last maps itself (https://github.com/pytorch/pytorch/issues/188344).
    """

    padding: int

    def forward(self, maps: Tensor) -> Tensor:
        return F.avg_pool2d(F.pad(maps, [self.padding] * 4), self.kernel_size, self.stride)


@dataclass(frozen=True)
class Conv:
    channels: int
    height: int = 1
    width: int = 1
    stride: int = 1
    padded: bool = True


@dataclass(frozen=True)
class Pool:
    kind: type[AveragePool | nn.MaxPool2d]
    stride: int
    padding: int


Plan: TypeAlias = "Conv | Pool | list[Plan] | tuple[Plan, ...]"

SMOOTH = Pool(AveragePool, stride=1, padding=1)


def _halving(channels: int, padded: bool = False) -> Conv:
    return Conv(channels, 3, 3, stride=2, padded=padded)


def _second_reduction(padded: bool) -> Plan:
    return (
        [Conv(192), _halving(320, padded)],
        [Conv(192), Conv(192, 1, 7), Conv(192, 7, 1), _halving(192, padded)],
        Pool(AveragePool, 2, int(padded)),
    )


def _square_block(pooled: int) -> Plan:
    return (
        Conv(64),
        [Conv(48), Conv(64, 5, 5)],
        [Conv(64), Conv(96, 3, 3), Conv(96, 3, 3)],
        [SMOOTH, Conv(pooled, 3, 3)],
    )


def _factorized_block(inner: int) -> Plan:
    column, row, last_row = Conv(inner, 7, 1), Conv(inner, 1, 7), Conv(192, 1, 7)
    return (
        Conv(192),
        [Conv(inner), column, last_row],
        [Conv(inner), column, row, column, last_row],
        [SMOOTH, Conv(192)],
    )


FORK: Plan = (Conv(384, 1, 3), Conv(384, 3, 1))
FORKED_BLOCK: Plan = (Conv(320), [Conv(384), FORK], [Conv(448), Conv(384, 3, 3), FORK], [SMOOTH, Conv(192)])
FIRST_REDUCTION: Plan = (_halving(384), [Conv(64), Conv(96, 3, 3), _halving(96)], Pool(nn.MaxPool2d, 2, 0))


def _build(plan: Plan, inputs: int, size: Architecture) -> tuple[nn.Module, int]:
    """Return the module for `plan` and its number of output channels."""
    if isinstance(plan, Pool):
        return plan.kind(3, plan.stride, plan.padding), inputs
    if isinstance(plan, Conv):
        outputs = size.channels(plan.channels)
        padding = (plan.height // 2, plan.width // 2) if plan.padded else (0, 0)
        conv = nn.Conv2d(inputs, outputs, (plan.height, plan.width), plan.stride, padding, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)), outputs
    if isinstance(plan, tuple):
        branches, counts = zip(*(_build(branch, inputs, size) for branch in plan), strict=True)
        return Branches(branches), sum(counts)
    chain = nn.Sequential()
    for part in plan:
        module, inputs = _build(part, inputs, size)
        chain.append(module)
    return chain, inputs


@register_architecture("inception_v3", "Inception-V3", max_stem_stride=3, has_dropout=True, position=30)
def inception_v3(size: Architecture, class_count: int) -> Classifier:
    stem = [Conv(32, 3, 3, size.stem_stride), Conv(32, 3, 3), Conv(64, 3, 3), Conv(80), Conv(192, 3, 3, padded=False)]
    plans: dict[str, Plan] = {
        "stem": [*stem],
        "stage1": [_square_block(pooled) for pooled in (32, 64, 64)],
        "stage2": [FIRST_REDUCTION, *(_factorized_block(inner) for inner in (128, 160, 160, 192))],
        # Unpadded, this drops the last row and column, which after a strided stem are much of the image.
        "stage3": [_second_reduction(padded=size.stem_stride > 1), FORKED_BLOCK, FORKED_BLOCK],
    }
    depths: dict[str, nn.Module] = {}
    channels = 3
    for name, plan in plans.items():
        depths[name], channels = _build(plan, channels, size)
    dropout = nn.Dropout(DROPOUT if size.dropout is None else size.dropout)
    return Classifier(depths | {"pool": global_pool().append(dropout)}, channels, class_count)
