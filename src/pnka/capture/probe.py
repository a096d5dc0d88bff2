"""Sees to it that an example's features are those that the model gives it alone, without padding.

One example runs a second time, alone. If its features stay the same, all is well. If they do not, the cause is one of:

- chance, if the same batch gives other features when it runs again. That is refused.
- mixing, if they follow how often another example is in the batch. That is refused too: alone, they would mean nothing.
- padding, or a scale that is taken from the batch, as in dynamic int8. Then every example runs alone.
"""

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.capture.feeding import as_tensor
from pnka.capture.reading import Reader, Recorded, Rows, ways_out_of_padding
from pnka.capture.sequences import Padding
from pnka.errors import InputError, require
from pnka.points.batches import Batch, rebuilt

# The share by which a vector may move and still be the same. Rounding to bfloat16 stays within it.
ROUNDING = 0.02
_LEAST_SPREAD = 0.01  # of the features' length, so that equal examples leave room for the rounding of float32
_BLIND_TRIES = 5  # examples to run alone, if nothing shows which has the most padding
_REPEATS = 30  # for a model that draws random numbers, since it may drop a layer only now and then


def random_state() -> list[list[int]]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [state.tolist() for state in (torch.get_rng_state(), *on_gpus)]


@dataclass
class Probe:
    """Watches over one model during a pass.

    Attributes:
        run: Gives the model's answer to a batch.
        readers: One for each layer of that answer.
        draws: The model was seen to draw random numbers from torch.
        is_half: It computes in half precision.
        against_chance: Advice for a model whose features are random.
        against_mixing: Advice for a model that mixes the examples of a batch.
        runs_alone: Each example has to run by itself.
        has_random_output: Something after the features is random.
    """

    run: Callable[[Batch], Recorded]
    readers: Sequence[Reader]
    draws: bool
    is_half: bool
    against_chance: str
    against_mixing: str
    runs_alone: bool = False
    has_random_output: bool = False
    _tested_size: int = 0
    _tested_padding: float = 0.0

    def settle(self, batch: Batch, answer: Recorded) -> Recorded:
        """`answer` if it can stand, and otherwise the one that the batch's examples get alone."""
        shares = _padded_shares(batch, answer)
        # The first batch may be a single example, or have little padding.
        is_larger = min(answer.size, 2) > self._tested_size
        has_more_padding = float(shares.max()) > 2 * self._tested_padding
        has_fault = any(rows.fault for rows in answer.rows)
        if not self.runs_alone and (is_larger or has_more_padding or has_fault):
            self.runs_alone = self._test(batch, answer, _positions_to_try(batch, shares))
            self._tested_size = max(self._tested_size, answer.size)
            self._tested_padding = max(self._tested_padding, float(shares.max()))
        return self._one_at_a_time(batch, answer) if self.runs_alone else answer

    def _test(self, batch: Batch, answer: Recorded, positions: list[int]) -> bool:
        """Whether the examples must run alone. Raises an InputError if that would not mend their features."""
        is_alone_already = answer.size == 1 and answer.padding is None
        for position in positions:
            # Twice over, since some models cannot take a batch of one, as after a careless `squeeze`.
            alone = None if is_alone_already else self._alone(batch, answer.padding, [position, position])
            is_same = alone is not None and self._is_same(answer, position, alone)
            if self.draws or not is_same:
                self._require_repeatable(batch, answer)
            if alone is None:
                return False
            if is_same:
                continue
            self._require_unmixed(batch, answer, position)
            if reader := self._first_that_differs(answer, position, alone):
                self._require_marked(batch, answer.padding, reader)
                return True
        return False

    def _is_same(self, answer: Recorded, position: int, alone: Recorded) -> bool:
        are_as_wide = all(map(_are_as_wide, answer.rows, alone.rows))  # similarities have a column for each example
        return are_as_wide and self._first_that_differs(answer, position, alone) is None

    def _first_that_differs(self, answer: Recorded, position: int, alone: Recorded) -> Reader | None:
        """The first layer whose features in the batch are not those of the example alone."""
        for reader, rows, own in zip(self.readers, answer.rows, alone.rows, strict=True):
            if rows.fault and not own.fault:
                return reader
            # Flattened sequences are as wide as their padding makes them.
            if _are_as_wide(rows, own) and self._differ(rows.of_example(position), own.of_example(0), rows.features):
                return reader
        return None

    def _differ(self, old: Tensor, new: Tensor, among: Tensor) -> bool:
        """By more than rounding, at the scale of the batch's rows `among`. This is the probe's one threshold."""
        if old.shape != new.shape:
            return True
        length, spread = _length(among), _length(among - among.mean(dim=0))
        # The scores see only the spread, but half precision rounds in proportion to the length.
        scale = length if self.is_half or len(among) == 1 else max(spread, _LEAST_SPREAD * length)
        return _length(new - old) > ROUNDING * scale

    def _require_repeatable(self, batch: Batch, answer: Recorded) -> None:
        if self.draws and answer.size > 2 and (of_two := self._try(batch, [0, 1])):  # so that the repeats cost little
            batch, answer = batch.take([0, 1]), of_two
        for _ in range(_REPEATS if self.draws else 1):
            again = self.run(batch)
            for reader, old, new in zip(self.readers, answer.rows, again.rows, strict=True):
                require(
                    not self._differ(old.features, new.features, old.features),
                    f"{reader.where} is not deterministic: the same batch gave other features in a second run. "
                    f"{self.against_chance}",
                )
            for old_output, new_output in zip(_all_outputs(answer), _all_outputs(again), strict=False):
                self.has_random_output |= self._differ(old_output, new_output, old_output)
        self.draws = False  # whatever it draws has now been seen to leave the features alone

    def _require_unmixed(self, batch: Batch, answer: Recorded, position: int) -> None:
        """Two batches of the same two examples have the same padding and the same extremes, but different means."""
        other = _most_unlike(answer, position)
        mostly_one = self._try(batch, [position, position, position, other])
        mostly_other = self._try(batch, [position, other, other, other])
        if mostly_one is None or mostly_other is None:
            return
        for reader, rows, old, new in zip(self.readers, answer.rows, mostly_one.rows, mostly_other.rows, strict=True):
            require(
                not any(self._differ(old.of_example(end), new.of_example(end), rows.features) for end in (0, -1)),
                f"{reader.where} depends on the rest of the batch: an example's features changed with the examples "
                f"beside it. {self.against_mixing}",
            )

    def _require_marked(self, batch: Batch, padding: Padding | None, reader: Reader) -> None:
        """A model that was trained on padding may count on it, so only what the caller has marked is cut off."""
        if padding and not padding.is_marked and _without_padding(batch, padding, [0]) is not None:
            raise InputError(
                f"{reader.where} depends on the padding of its inputs, for which the batches have no mask. "
                f"{ways_out_of_padding(reader.layer)}"
            )

    def _one_at_a_time(self, batch: Batch, answer: Recorded) -> Recorded:
        parts = [self._alone(batch, answer.padding, [position]) for position in range(answer.size)]
        answers = [part for part in parts if part is not None]
        require(
            len(answers) == len(parts),
            f"{self.readers[0].where} depends on the batch, and the model fails on single examples. Use batches of "
            "one example without padding, to see its error.",
        )
        for reader, of_layer in zip(self.readers, zip(*(own.rows for own in answers), strict=True), strict=True):
            require(
                all(_are_as_wide(of_layer[0], rows) for rows in of_layer),
                f'{reader.where} has another number of features for each length of input. Use pooling="mean".',
            )
        return Recorded.joined(answers)

    def _alone(self, batch: Batch, padding: Padding | None, copies: list[int]) -> Recorded | None:
        """The answer to copies of one example: without its padding if the model takes that, and otherwise with it."""
        unpadded = _without_padding(batch, padding, copies) if padding else None
        answer = self._try(unpadded) if unpadded else None
        return answer or self._try(batch, copies)

    def _try(self, batch: Batch, positions: list[int] | None = None) -> Recorded | None:
        """The answer to the examples at `positions`, or to all."""
        try:
            return None if batch.size is None else self.run(batch.take(positions) if positions else batch)
        except Exception:  # a model may take one shape only, and a batch may be of a kind that cannot be divided
            return None


def _padded_shares(batch: Batch, answer: Recorded) -> Tensor:
    """(B,) about how much of each example is padding. A model pads a list of texts or arrays out of our sight."""
    if answer.padding:
        return 1 - answer.padding.real.float().mean(dim=1)
    inputs = _first_part(batch)
    is_list = isinstance(inputs, list | tuple) and len(inputs) == answer.size
    if is_list and all(isinstance(item, Sized) and getattr(item, "ndim", 1) for item in inputs):
        lengths = torch.tensor([len(item) for item in inputs]) + 1  # so that none is 0
        return 1 - lengths / lengths.max()
    return torch.zeros(answer.size)


def _first_part(batch: Batch) -> Any:
    return next(iter(batch.parts.values()), None)


def _positions_to_try(batch: Batch, shares: Tensor) -> list[int]:
    """The example with the most padding. Else the last, which a model that runs along the batch changes most."""
    last = len(shares) - 1
    if shares.any():
        return [int(shares.argmax())]
    may_hide_lengths = not isinstance(_first_part(batch), Tensor | np.ndarray)
    spread_out = np.linspace(last, 0, _BLIND_TRIES).round().astype(int).tolist()
    return list(dict.fromkeys(spread_out)) if may_hide_lengths else [last]


def _without_padding(batch: Batch, padding: Padding, copies: list[int]) -> Batch | None:
    """Copies of one example, with every sequence cut to its real part. None if the batch has none to cut."""
    real = padding.real[copies[0]]
    if not padding.is_of_all_parts or not real.any() or batch.size is None:
        return None
    first, last = real.nonzero()[[0, -1], 0].tolist()
    were_cut = []

    def cut(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: cut(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return rebuilt(value, [cut(item) for item in value])
        axis = _sequence_axis(value, real) if isinstance(value, Tensor | np.ndarray) else None
        if axis is None:
            return value
        were_cut.append(value)
        index: Any = (slice(None),) * axis + (slice(first, last + 1),)
        return value[index].contiguous() if isinstance(value, Tensor) else value[index]

    try:
        whole = cut(batch.take(copies).whole)
    except InputError:  # the batch cannot be divided
        return None
    return Batch.of(whole) if were_cut else None


def _sequence_axis(values: Tensor | np.ndarray, real: Tensor) -> int | None:
    """The axis that is as long as the (T,) mask. If several are, the one along which the padding is all the same."""
    axes = [axis for axis in range(1, values.ndim) if values.shape[axis] == len(real)]
    if len(axes) > 1 and isinstance(tensor := as_tensor(values), Tensor):
        for axis in axes:
            filler = tensor.movedim(axis, 0)[~real]
            if (filler == filler[:1]).all():
                return axis
    return axes[0] if axes else None


def _most_unlike(answer: Recorded, position: int) -> int:
    """The example whose features are farthest from those of the one at `position`."""
    rows = answer.rows[-1]
    means = torch.stack([rows.of_example(own).mean(dim=0) for own in range(answer.size)])
    distances = (means - means[position]).norm(dim=1)
    distances[position] = -1
    return int(distances.argmax())


def _all_outputs(answer: Recorded) -> list[Tensor]:
    return answer.outputs if answer.logits is None else [answer.logits, *answer.outputs]


def _are_as_wide(one: Rows, other: Rows) -> bool:
    return one.features.shape[1] == other.features.shape[1]


def _length(rows: Tensor) -> float:
    """The root of the rows' mean squared length."""
    return float(rows.detach().double().square().sum(dim=1).mean().sqrt())
