"""GP-GloVe (Kaneko and Bollegala, 2019): an autoencoder whose code is the debiased vector."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from pnka.datasets.words.lists import WordLists
from pnka.errors import require

BATCH_SIZE = 512
HEAD_LEARNING_RATE = 2e-4
PRETRAINING_DROPOUT, JOINT_DROPOUT = 0.05, 0.01
HELD_OUT = 20  # entries of each list that pick the epoch


@dataclass
class GenderPreserving:
    autoencoder_epochs: PositiveInt
    autoencoder_learning_rate: PositiveFloat
    head_epochs: PositiveInt
    joint_epochs: PositiveInt
    joint_learning_rate: PositiveFloat
    debiasing_weight: NonNegativeFloat


class WordGroups(NamedTuple):
    """Word vectors by role. `female` and `male` pair up row by row."""

    female: Tensor
    male: Tensor
    stereotype: Tensor
    genderless: Tensor


class Debiased(NamedTuple):
    vectors: np.ndarray  # (V, d)
    control: np.ndarray  # the same with the debiasing weight at 0: what the autoencoder does alone


class Debiaser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(PRETRAINING_DROPOUT)
        self.encoder = nn.Sequential(self.dropout, nn.Linear(width, width), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(width, width), nn.Tanh())
        self.heads = nn.Linear(width, 2)  # logits for "female" and "male"

    def reconstruction_loss(self, vectors: Tensor) -> Tensor:
        return F.mse_loss(self.decoder(self.encoder(vectors)), vectors)

    def joint_loss(self, examples: WordGroups, direction: Tensor, weight: float) -> Tensor:
        vectors = torch.cat(examples)
        codes = self.encoder(vectors)
        female, _, stereotype, genderless = codes.split([len(part) for part in examples])
        genders = _genders(len(female), len(stereotype) + len(genderless))
        heads = F.binary_cross_entropy_with_logits(self.heads(codes), genders, reduction="none").mean(dim=0).sum()
        leaks = (stereotype @ direction).square().mean() + (genderless @ direction).square().mean()
        return F.mse_loss(self.decoder(codes), vectors) + weight * (heads + leaks)

    @torch.no_grad()
    def encode(self, vectors: Tensor) -> Tensor:
        return self.encoder[1:](vectors)  # without dropout


def preserve_gender(
    words: list[str], vectors: np.ndarray, lists: WordLists, settings: GenderPreserving, seed: int
) -> Debiased:
    """Debias (V, d) vectors. The control shares the pre-training and every random draw."""
    torch.manual_seed(seed)
    table = torch.tensor(vectors)
    training, held_out = _examples(words, table, lists)
    model = Debiaser(table.shape[1])
    _pretrain_autoencoder(model, table, settings)
    _pretrain_heads(model, training, held_out, settings)
    control = copy.deepcopy(model)
    with torch.random.fork_rng(devices=[]):
        _train_jointly(control, training, held_out, replace(settings, debiasing_weight=0))
    _train_jointly(model, training, held_out, settings)
    return Debiased(model.encode(table).numpy(), control.encode(table).numpy())


def _examples(words: list[str], table: Tensor, lists: WordLists) -> tuple[WordGroups, WordGroups]:
    index = {word: position for position, word in enumerate(words)}
    pairs = _shuffled(torch.tensor(lists.seed_rows(index)))
    rows = [pairs[:, 1], pairs[:, 0]]
    for name, listed in (("stereotype", lists.stereotypes), ("no-gender", lists.genderless)):
        found = [index[word] for word in listed if word in index]
        require(len(found) >= 2, f"The vocabulary has {len(found)} words of the {name} list. Use a larger corpus.")
        rows.append(_shuffled(torch.tensor(found)))
    cuts = [min(HELD_OUT, math.ceil(len(part) / 5)) for part in rows]
    return (
        WordGroups(*(table[part[cut:]] for part, cut in zip(rows, cuts, strict=True))),
        WordGroups(*(table[part[:cut]] for part, cut in zip(rows, cuts, strict=True))),
    )


def _shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]


def _genders(pairs: int, genderless: int) -> Tensor:
    """The heads' targets for female words, then male words, then words without gender."""
    return torch.cat([torch.eye(2).repeat_interleave(pairs, dim=0), torch.zeros(genderless, 2)])


def _descend(optimizer: torch.optim.Optimizer, losses: Iterable[Tensor]) -> None:
    for loss in losses:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def _keep_best_epoch(
    model: Debiaser, epochs: int, run_epoch: Callable[[], None], validate: Callable[[], Tensor]
) -> None:
    best_loss, best_state = math.inf, None
    for _ in range(epochs):
        model.train()
        run_epoch()
        model.eval()
        with torch.no_grad():
            loss = float(validate())
        if loss < best_loss:
            best_loss, best_state = loss, copy.deepcopy(model.state_dict())
    require(best_state, "GP-GloVe diverged. Lower the learning rates under words.gp.")
    model.load_state_dict(best_state or {})


def _pretrain_autoencoder(model: Debiaser, table: Tensor, settings: GenderPreserving) -> None:
    validation, training = _shuffled(table).tensor_split([math.ceil(len(table) / 20)])
    optimizer = torch.optim.Adam(model.parameters(), settings.autoencoder_learning_rate, fused=True)
    _keep_best_epoch(
        model,
        settings.autoencoder_epochs,
        lambda: _descend(optimizer, map(model.reconstruction_loss, _shuffled(training).split(BATCH_SIZE))),
        lambda: model.reconstruction_loss(validation),
    )


def _pretrain_heads(model: Debiaser, training: WordGroups, held_out: WordGroups, settings: GenderPreserving) -> None:
    def labeled(examples: WordGroups) -> tuple[Tensor, Tensor]:
        codes = model.encode(torch.cat([examples.female, examples.male, examples.genderless]))
        return codes, _genders(len(examples.female), len(examples.genderless))

    def loss(codes: Tensor, genders: Tensor) -> Tensor:
        return F.mse_loss(model.heads(codes).sigmoid(), genders)

    codes, genders = labeled(training)
    optimizer = torch.optim.Adam(model.heads.parameters(), HEAD_LEARNING_RATE, fused=True)
    _keep_best_epoch(
        model,
        settings.head_epochs,
        lambda: _descend(optimizer, (loss(codes[row], genders[row]) for row in torch.randperm(len(codes)).tolist())),
        lambda: loss(*labeled(held_out)),
    )


def _train_jointly(model: Debiaser, training: WordGroups, held_out: WordGroups, settings: GenderPreserving) -> None:
    model.dropout.p = JOINT_DROPOUT
    optimizer = torch.optim.SGD(model.parameters(), settings.joint_learning_rate)

    def gender_direction() -> Tensor:
        return (model.encode(training.male) - model.encode(training.female)).mean(dim=0)

    def run_epoch() -> None:
        # One pass over the longest list; the others repeat.
        pair, stereotype, genderless = (torch.randperm(len(part)) for part in training[1:])
        orders, direction = (pair, pair, stereotype, genderless), gender_direction()
        steps = (
            WordGroups(*(part[order[step % len(order)], None] for part, order in zip(training, orders, strict=True)))
            for step in range(max(map(len, orders)))
        )
        _descend(optimizer, (model.joint_loss(step, direction, settings.debiasing_weight) for step in steps))

    _keep_best_epoch(
        model,
        settings.joint_epochs,
        run_epoch,
        lambda: model.joint_loss(held_out, gender_direction(), settings.debiasing_weight),
    )
