import pytest
import torch
from networks import Calls, assert_features, seeded
from torch import nn

from pnka import InputError
from pnka.capture.extraction import extract

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
INPUTS = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))


def mlp():
    return seeded(lambda: nn.Sequential(nn.Linear(4, 5), nn.Dropout(), nn.Sequential(nn.Linear(5, 3))))


def test_a_compiled_model_that_has_already_run():
    model = mlp()
    compiled = torch.compile(model, backend="eager")
    with torch.no_grad():
        compiled(INPUTS)
    for layer in None, "0", "_orig_mod.0":
        assert_features(compiled, [{"input": INPUTS}], layer, model[0](INPUTS))


def test_data_parallel_keeps_the_names():
    model = mlp()
    assert_features(nn.DataParallel(model), [INPUTS], "0", model[0](INPUTS))


@pytest.mark.parametrize(
    ("seal", "kind"),
    [
        (lambda model: torch.jit.trace(model, INPUTS, check_trace=False), "TorchScript"),
        (lambda model: torch.export.export(model, (INPUTS,)).module(), "an exported graph"),
    ],
)
def test_graphs_give_their_output_and_are_refused_by_name_for_the_rest(seal, kind):
    model = mlp()
    sealed = seal(model)
    assert_features(sealed, [INPUTS], "", model(INPUTS))
    for layer in None, "0":
        with pytest.raises(ValueError, match=f'is {kind}, which hides its layers. Use layer=""'):
            extract(sealed, [INPUTS], layer)
    with pytest.raises(InputError, match="traced or exported in train mode"):
        extract(seal(model.train()), [INPUTS], "", probing=True)


def test_a_sparse_buffer():
    model = Calls(lambda m, x: m.head((m.graph @ x.T).T), head=nn.Linear(4, 2))
    model.register_buffer("graph", torch.eye(4).flip(0).to_sparse())
    assert_features(model, [INPUTS], None, INPUTS.flip(1))


def stack():
    blocks = nn.ModuleList(nn.Sequential(nn.Linear(4, 4)) for _ in range(11))
    body = Calls(lambda m, x: nn.Sequential(*m.h)(x), h=blocks)
    return Calls(lambda m, x: m.body(x), body=body)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("h.*", [f"body.h.{depth}" for depth in range(11)]),
        ("body.h.[13].0", ["body.h.1.0", "body.h.3.0"]),
        ("h.10", ["body.h.10"]),
    ],
)
def test_names_may_be_patterns_and_may_leave_out_a_prefix(pattern, names):
    assert [layer.name for layer in extract(stack(), [INPUTS], pattern).layers] == names


@pytest.mark.parametrize(
    ("name", "message"), [("0", "could mean several layers"), ("h", r"all with 'body.h.\*'"), ("g.*", "has no layer")]
)
def test_names_that_settle_nothing_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        extract(stack(), [INPUTS], name)


def test_a_frozen_graph_runs_and_an_export_for_another_batch_size_is_refused():
    model = mlp()
    assert_features(torch.jit.freeze(torch.jit.script(model)), [INPUTS], "", model(INPUTS))
    with pytest.raises(ValueError, match=r"exported for inputs of another shape.*dynamic_shapes"):
        extract(torch.export.export(model, (INPUTS,)).module(), [INPUTS, INPUTS[:3]], "")
