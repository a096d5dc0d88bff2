import torch
from torch import nn

from pnka.models.capture import Layer, extract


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
