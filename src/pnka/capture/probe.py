"""Whether features are a function of the input alone: a few examples run a second time, in other company."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pnka.capture.functions import Function
from pnka.capture.layers import tensors_in
from pnka.capture.names import is_sealed
from pnka.capture.reading import Reader, Rows
from pnka.errors import require

NEGLIGIBLE = 0.02  # of the features' length; bfloat16 stays within it
# Of the examples' distance from their mean. In dynamic int8, MiniLM moves by 0.15 under ONNX and by up to 0.4 under
# torch. Features that are centered on their batch move by about 0.6.
NOTICEABLE, DECISIVE = 0.25, 0.5
INT8_AT_MOST = 0.3  # of the features' length
_FIXED_MODE = "If it was traced or exported in train mode, call eval() first."


def other_company(size: int) -> list[int]:
    """Positions in a batch of `size`, which make a smaller batch with another mean. The first two are the same."""
    last = size - 1
    return [last, last, 0, last, size // 2][:last] or [0]


def random_state() -> list[list[int]]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [state.tolist() for state in (torch.get_rng_state(), *on_gpus)]


@dataclass(frozen=True)
class Probe:
    """A second run of the examples at `positions`, of a batch of `size` that gave `result`.

    Attributes:
        draws: The model was seen to draw random numbers from torch.
    """

    model: nn.Module
    size: int
    positions: list[int]
    draws: bool
    result: Any
    caution: Callable[[str, str], None]

    def judge(self, reader: Reader, first: Rows, again: Rows) -> None:
        """Warn of random features, and refuse those that follow the rest of their batch."""
        before, after = _by_example(first), _by_example(again)
        old, new = torch.cat([before[position] for position in self.positions]), torch.cat(after)
        if old.shape != new.shape:
            # Similarities have a column for each example. Flattened sequences only follow their padding.
            if (old.shape[1], new.shape[1]) == (self.size, len(self.positions)):
                self._follows_company(reader, refuse=True)
            return
        spread, distance = _length(first.features - first.features.mean(dim=0)), _length(new - old)
        # Rounding grows with an offset that all examples share. Random numbers are not excused by it.
        rounding = NEGLIGIBLE * (min(spread, _length(old)) if self.draws and self.size > 1 else _length(old))
        if not distance > rounding:
            return
        share = float(distance / spread)
        copies_differ = len(after) > 1 and after[0].shape == after[1].shape and _length(after[0] - after[1]) > rounding
        # A module that tells copies apart without drawing more likely runs along the batch, as a misfed RNN does.
        may_draw = self.draws or isinstance(self.model, Function) or share < DECISIVE
        if len(self.positions) == self.size or (copies_differ and may_draw) or (self.draws and share > NOTICEABLE):
            way_out = "Switch off what is random in it, such as F.dropout without training=, sampling or masking."
            self.caution(
                "random",
                f"{reader.where} is not deterministic: the same examples gave other features in a second run, which "
                f"lowers the scores. {_FIXED_MODE if is_sealed(self.model) else way_out}",
            )
        elif share > NOTICEABLE and not reader.lacks_mask:  # that has had its warning
            # Dynamic quantization takes its scales from the batch, and a function may hide it.
            is_quantized = any("quantiz" in type(module).__module__ for module in self.model.modules())
            may_be_quantized = isinstance(self.model, Function) and distance < INT8_AT_MOST * _length(old)
            self._follows_company(reader, refuse=share > DECISIVE and not (is_quantized or may_be_quantized))

    def _follows_company(self, reader: Reader, refuse: bool) -> None:
        way_out = (
            "Look for a BatchNorm without running statistics, a missing batch_first=True or a generator of random "
            "numbers. If padding or quantization is the cause, use batches of one example."
        )
        results = {keys[0]: getattr(tensor, "shape", ()) for keys, tensor in tensors_in(self.result) if len(keys) == 1}
        if len(results) > 1 and not reader.layer.name:
            # Square ones last, as they are likely similarities.
            entries = map(repr, sorted(results, key=lambda key: results[key] == (self.size, self.size)))
            way_out = f'Choose another result with Layer("", select=...), from {", ".join(entries)}.'
        message = (
            f"{reader.where} depends on the rest of the batch: the same examples gave other features in other company. "
            f"{_FIXED_MODE if is_sealed(self.model) else way_out}"
        )
        require(not refuse, message)
        self.caution("company", message)


def _by_example(rows: Rows) -> tuple[Tensor, ...]:
    return rows.features.double().split(1 if rows.counts is None else rows.counts.tolist())


def _length(rows: Tensor) -> Tensor:
    return rows.double().square().sum(dim=1).mean().sqrt()
