"""Small networks and inputs for the tests of layer capture."""

import torch
from torch import nn
from torch.testing import assert_close

from pnka.capture.extraction import extract

_generator = torch.Generator().manual_seed(0)
LENGTHS = torch.tensor([6, 2, 4, 3, 6, 1, 5, 2, 3, 6, 4, 5])
MASK = (torch.arange(6) < LENGTHS.unsqueeze(1)).long()
TOKENS = torch.randint(1, 30, (12, 6), generator=_generator) * MASK
CLASSES = torch.arange(12) % 3


def seeded(make, *arguments, seed=0, **keywords):
    torch.manual_seed(seed)
    return make(*arguments, **keywords).eval()


def masked_mean(values, mask=MASK):
    return torch.stack([rows[kept.bool()].double().mean(dim=0) for rows, kept in zip(values, mask, strict=True)])


@torch.no_grad()
def assert_features(model, batches, layer, expected, **options):
    """Returns the record of what was compared."""
    extracted = extract(model, batches, layer, probing=True, **options)
    assert_close(extracted.features[0], expected.detach().float(), atol=1e-5, rtol=1e-5)
    return extracted.compared


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.head = nn.Embedding(30, 8), nn.Linear(8, 8), nn.Linear(8, 3)

    def states(self, input_ids=TOKENS):
        return self.mix(self.embed(input_ids))

    def forward(self, input_ids, past=None, attention_mask=None):
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        return self.head(masked_mean(self.states(input_ids), mask).float())


class Calls(nn.Module):
    """The given modules, and a `forward` that is a function of this module and one input."""

    def __init__(self, function, **modules):
        super().__init__()
        self.function = function
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        return self.function(self, x)
