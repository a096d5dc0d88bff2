"""Each way out that a pass names is followed, and gives the right scores."""

import re

import pytest
import torch
from definitions import plain_pnka
from networks import Calls, seeded
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import DataLoader

from pnka import InputError, PnkaWarning, compare_models

pytestmark = pytest.mark.filterwarnings("ignore:Shuffled rows already score", "ignore:A dominant direction")
INPUTS = torch.randn(12, 4, generator=torch.Generator().manual_seed(0))
SEQUENCES = INPUTS[:, None].expand(12, 5, 4)
LINEAR = seeded(nn.Linear, 4, 3)
OVERFLOWS = Calls(lambda m, x: m.linear(x * 1e5) / 1e5, linear=seeded(nn.Linear, 4, 3, bias=False))
RECURRENT = seeded(nn.GRU, 4, 3)


def dropping(ids):
    """A shuffling loader whose examples cannot be traced, since its collation drops the spare one."""

    def collate(rows):
        kept = [row for row in rows if row < 12]
        return {"input": INPUTS[kept]} | ({"id": kept} if ids else {})

    return DataLoader(range(13), 13, shuffle=True, collate_fn=collate)


@pytest.mark.parametrize(
    ("mistake", "advice", "following", "features"),
    [
        ({"loader": INPUTS}, "inputs.split(64)", {"loader": INPUTS.split(64)}, LINEAR(INPUTS)),
        (
            {"loader": list(INPUTS)},
            "DataLoader(examples, batch_size=32)",
            {"loader": DataLoader(INPUTS, 32)},
            LINEAR(INPUTS),
        ),
        ({"loader": dropping(False)}, "Yield dicts with an `id` entry", {"loader": dropping(True)}, LINEAR(INPUTS)),
        ({"model_a": nn.Tanh(), "layer": None}, '"" is its output', {"layer": ""}, INPUTS.tanh()),
        ({"layer_b": "0"}, 'Use "", its result', {"layer_b": ""}, LINEAR(INPUTS)),
        ({"pooling": lambda x: x[0]}, "must give a row for each", {"pooling": lambda x: x}, LINEAR(INPUTS)),
        (
            {"model_a": seeded(Calls, OVERFLOWS.function, linear=nn.Linear(4, 3)).half()},
            "with model.float()",
            {"model_a": OVERFLOWS},
            OVERFLOWS(INPUTS),
        ),
        (
            {"model_a": RECURRENT, "loader": [SEQUENCES], "model_b": lambda x: x[:, 0].sin(), "pooling": "last"},
            "forward=lambda model, batch: model(batch.transpose(0, 1))",
            {"forward": lambda model, batch: model(batch.transpose(0, 1))},
            RECURRENT(SEQUENCES.transpose(0, 1))[0][-1],
        ),
        (
            {"model_a": lambda x: nn.functional.dropout(x, 0.5)},
            "F.dropout without training=",
            {"model_a": lambda x: nn.functional.dropout(x, 0.5, training=False)},
            INPUTS,
        ),
    ],
)
def test_the_advice_gives_the_right_scores(mistake, advice, following, features):
    def sine(batch):
        return (batch["input"] if isinstance(batch, dict) else batch).sin()

    options = {"model_a": LINEAR, "model_b": sine, "loader": [INPUTS], "layer": ""} | mistake
    with pytest.raises((InputError, PnkaWarning), match=re.escape(advice)):
        compare_models(**options)
    result = compare_models(**options | following)
    assert_allclose(result.scores, plain_pnka(features, INPUTS.sin())[list(map(int, result.ids))], atol=1e-5)
