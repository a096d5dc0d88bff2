"""What a comparison would warn of reaches a study's warnings, report and verdicts."""

import pytest
import torch
from torch import nn

from pnka import PnkaWarning, study_models

pytestmark = pytest.mark.usefixtures("no_drawing")

LEVELS = ["Seeds give similar representations", "Mean PNKA matches CKA", "A few points are dissimilar"]
INPUTS = torch.randn(100, 4096, generator=torch.Generator().manual_seed(0))


class Reader(nn.Module):
    """Its features are some of the inputs, and the first input so many times."""

    def __init__(self, columns, shared=0):
        super().__init__()
        self.columns, self.shared, self.head = columns, shared, nn.Linear(len(columns) + 1, 3)

    def forward(self, inputs):
        return self.head(torch.cat([inputs[:, self.columns], self.shared * inputs[:, :1]], dim=1))


@pytest.mark.parametrize(
    ("width", "shared", "warning", "reason"),
    [(2047, 0, "Shuffled rows", "shuffled rows"), (24, 300, "dominant direction", "dominant direction")],
)
def test_a_high_score_that_says_nothing_is_not_testable(width, shared, warning, reason, tmp_path):
    torch.manual_seed(0)
    models = [Reader(list(range(start, start + width)), shared) for start in (1, 2048)]
    with pytest.warns(PnkaWarning, match=warning):
        result = study_models(models, [INPUTS])
    claims = result.claims.set_index("claim")
    assert claims["value"][LEVELS[0]] > 0.9
    assert set(claims.verdict[LEVELS]) == {"not testable"}
    assert claims.note[LEVELS].str.contains(reason).all()
    assert claims.verdict["PNKA tracks neighbor overlap"] != "not testable"
    result.save(tmp_path)
    assert warning in (tmp_path / "report.html").read_text()
