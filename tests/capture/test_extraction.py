import weakref

import torch
from torch import nn

from pnka import compare_models
from pnka.capture.extraction import Pile, extract
from pnka.capture.layers import Layer
from pnka.capture.recorder import Recorder


def test_a_plain_network_gives_the_bits_of_running_it_and_draws_no_random_numbers():
    torch.manual_seed(0)
    pooled = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout()]
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), *pooled, nn.Linear(8, 4))
    batches, passes = torch.rand(21, 3, 10, 10).split(8), []
    model.register_forward_hook(lambda *arguments: passes.append(1))
    state = torch.get_rng_state()
    extracted = extract(model, batches)
    assert torch.get_rng_state().equal(state)
    assert len(passes) == 3
    assert model.training
    assert [str(layer) for layer in extracted.layers] == [str(Layer("6", input=True))]
    with torch.no_grad():
        assert extracted.features[0].equal(torch.cat([model.eval()[:-1](batch) for batch in batches]))
        assert extracted.logits.equal(torch.cat([model(batch) for batch in batches]))


def test_nothing_of_a_batch_outlives_it(monkeypatch):
    """Whatever did would fragment the heap, and memory would grow with the inputs."""
    alive, record = [], Recorder.record

    def watched(recorder, batch):
        assert sum(seen() is not None for seen in alive) <= 6  # features and logits, of the last batch or so
        recorded = record(recorder, batch)
        alive.extend(map(weakref.ref, [recorded.logits, recorded.rows[0].features]))
        return recorded

    monkeypatch.setattr(Recorder, "record", watched)
    model, batches = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2)), torch.randn(200, 4).split(20)
    assert len(extract(model, batches).features[0]) == 200
    assert len(compare_models(model, model, batches).scores) == 200


def test_a_pile_equals_the_joined_batches():
    batches = [torch.ones(0, 2), torch.arange(6).view(3, 2), torch.rand(1, 2), torch.rand(9, 2).double()]
    batches += [torch.rand(1, 2).half(), torch.rand(2, 2)]
    pile = Pile()
    for batch in batches:
        pile.add(batch)
    torch.testing.assert_close(pile.rows(), torch.cat(batches), rtol=0, atol=0)
