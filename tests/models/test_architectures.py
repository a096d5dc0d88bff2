import pytest
import torch
from robustness.cifar_models import VGG16, ResNet18, inception

from pnka.models.architectures.architecture import ARCHITECTURES, Architecture
from pnka.models.architectures.inception import AveragePool
from pnka.models.architectures.resnet import SubsamplingConv

REFERENCES = {"resnet18": ResNet18, "vgg16": VGG16, "inception_v3": inception.InceptionV3}
PARAMETERS = {"resnet18": 11_220_132, "vgg16": 14_774_436, "inception_v3": 22_318_148}


@pytest.mark.parametrize("name", REFERENCES)
@torch.no_grad()
def test_width_1_equals_the_robustness_package(name):
    torch.manual_seed(0)
    theirs, ours = REFERENCES[name](num_classes=100), Architecture(name, 1, 1).build(100)
    pixels = torch.rand(3, 3, 32, 32)
    normalized = (pixels - ours.mean) / ours.std
    # With its default statistics a deep network's features hardly depend on the input, and any two would agree.
    for module in theirs.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    theirs(normalized)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))

    logits, features = theirs.eval()(normalized, with_latent=True)
    assert features.std(dim=0).mean() > 0.01
    torch.testing.assert_close(ours.eval().features(pixels), features)
    torch.testing.assert_close(ours(pixels), logits)
    assert sum(parameter.numel() for parameter in ours.parameters()) == PARAMETERS[name]


@pytest.mark.parametrize(("name", "stride"), [(name, own.max_stem_stride) for name, own in ARCHITECTURES.items()])
def test_the_thinnest_models_train_channels_last(name, stride):
    model = Architecture(name, 1 / 16, stride).build(7).to(memory_format=torch.channels_last)
    logits = model(torch.rand(20, 3, 32, 32).contiguous(memory_format=torch.channels_last))
    logits.sum().backward()
    assert logits.shape == (20, 7)


def test_an_identity_start_passes_positive_maps_through_a_vgg_stage():
    stage = Architecture("vgg16", 1 / 16, 1, init="identity").build(10).body.stage5.eval()
    maps = torch.rand(2, 32, 2, 2)
    for layer in stage:
        if isinstance(layer, torch.nn.Conv2d):
            layer.bias.data.zero_()
    torch.testing.assert_close(stage(maps), maps.amax(dim=(2, 3), keepdim=True), atol=1e-4, rtol=0)


def test_an_identity_start_gives_each_branch_its_own_channels():
    size = Architecture("inception_v3", 1 / 64, 3, min_channels=8, init="identity")
    block, maps = size.build(10).body.stage1[1].eval(), torch.rand(2, 32, 5, 5)
    smoothed = torch.nn.functional.avg_pool2d(maps[:, 24:], 3, 1, 1)
    torch.testing.assert_close(block(maps), torch.cat([maps[:, :24], smoothed], dim=1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("norm_bias", "expected"), [(None, 0.0), (0.5, 0.5)])
def test_batch_norms_first_bias(norm_bias, expected):
    modules = Architecture("vgg16", 1 / 64, 1, norm_bias=norm_bias).build(10).modules()
    assert {bias for m in modules if isinstance(m, torch.nn.BatchNorm2d) for bias in m.bias.tolist()} == {expected}


@pytest.mark.parametrize(("dropout", "expected"), [(None, 0.5), (0.0, 0.0)])
def test_inceptions_dropout(dropout, expected):
    assert Architecture("inception_v3", 1 / 64, 3, dropout=dropout).build(10).body.pool[-1].p == expected


def test_subsampling_first_equals_a_strided_convolution():
    conv, maps = SubsamplingConv(4, 8, 1, 2, bias=False), torch.rand(2, 4, 7, 7)
    torch.testing.assert_close(conv(maps), torch.nn.functional.conv2d(maps, conv.weight, stride=2))


@pytest.mark.parametrize("stride", [1, 2])
def test_padding_first_equals_a_padded_pool_bit_for_bit(stride):
    maps = torch.rand(2, 20, 7, 7).contiguous(memory_format=torch.channels_last).requires_grad_()
    ours, theirs = AveragePool(3, stride, 1)(maps), torch.nn.AvgPool2d(3, stride, 1)(maps)
    gradients = [torch.autograd.grad(pooled.square().sum(), maps)[0] for pooled in (ours, theirs)]
    assert torch.equal(ours, theirs) and torch.equal(*gradients)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_no_architecture_asks_torch_to_pad_an_average_pool(name):
    logits = Architecture(name, 1 / 32, 2).build(10)(torch.rand(2, 3, 32, 32))
    waiting, seen = [logits.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    assert not [node for node in seen if node.name().startswith("AvgPool2D") and any(node._saved_padding)]
