import sys

NETWORK = """
import os
from torch import nn

class Scaled(nn.Sequential):
    def __init__(self, num_classes):
        super().__init__(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, 8), nn.Tanh(), nn.Linear(8, num_classes))

    def forward(self, pixels):
        return super().forward(pixels * float(os.environ["INPUT_SCALE"]))
"""


def test_a_trained_model_of_the_users_is_trained_again_once_it_computes_something_else(empty, tmp_path, monkeypatch):
    (tmp_path / "scaled.py").write_text(NETWORK)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    own = ["model.names=[own]", "+model.own={title: Own, builder: 'scaled:Scaled'}", "target=train"]

    def trains(scale):
        monkeypatch.setenv("INPUT_SCALE", scale)
        return "train" in empty.built(*own)

    assert [trains(scale) for scale in ("1", "1", "2", "2", "1")] == [True, False, True, False, False]
