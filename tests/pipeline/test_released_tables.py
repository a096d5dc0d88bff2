"""The smoke run's tables against those of the release. `make test-pages` runs the smoke profile first."""

import hashlib
import json
import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("PNKA_SMOKE_FOLDER", Path(__file__).parents[2] / "outputs" / "smoke"))
RELEASED = Path(__file__).with_name("released_smoke")
RELEASED_TRAINING = "293c8ec014bfca35"  # on an AMD Zen 3

pytestmark = pytest.mark.smoke


def training_fingerprint():
    """Training amplifies the last bits of a sum, so other processors end with other models."""
    stages = json.loads((FOLDER / "manifest.json").read_text())["stages"]
    embeddings = sorted(stage["checksum"] for stage in stages if stage["stage"].startswith("glove"))
    losses = pd.read_csv(FOLDER / "figures" / "training_curves.csv").train_loss.tolist()
    return hashlib.sha256(json.dumps([embeddings, losses]).encode()).hexdigest()[:16]


def without_gp(table):
    """GP-GloVe's training has been corrected since the release."""
    if "embedding" in table:
        return table[~table.embedding.str.startswith("GP")]
    return table.drop(columns=table.filter(like="GP").columns)


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("*.csv") if path.name != "claims.csv"))
def test_a_table_is_as_released(name):
    ours, released = pd.read_csv(FOLDER / "tables" / name), pd.read_csv(RELEASED / name)
    assert (list(ours), len(ours)) == (list(released), len(released))
    if training_fingerprint() == RELEASED_TRAINING:
        pd.testing.assert_frame_equal(without_gp(ours), without_gp(released), atol=2e-5)


def test_every_released_claim_keeps_its_row_and_value():
    row = ["claim", "dataset", "model", "statistic"]
    ours, released = (pd.read_csv(folder / "claims.csv", index_col=row) for folder in (FOLDER, RELEASED))
    assert released.index.isin(ours.index).all()
    if training_fingerprint() == RELEASED_TRAINING:
        values = released.query("not model.str.startswith('GP')")["value"]
        pd.testing.assert_series_equal(ours["value"][values.index], values, atol=2e-4, rtol=1e-3)
