"""The smoke run's tables against those of the release. `make test-pages` runs the smoke profile first."""

import hashlib
import json
import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("PNKA_SMOKE_FOLDER", Path(__file__).parents[2] / "outputs" / "smoke"))
RELEASED = Path(__file__).with_name("released_smoke")
TABLES = sorted(path.name for path in RELEASED.glob("*.csv") if path.name != "claims.csv")
RELEASED_TRAINING = "293c8ec014bfca35"  # on an AMD Zen 3

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def released_training():
    """Training amplifies the last bits of a sum, so other processors end with other models."""
    stages = json.loads((FOLDER / "manifest.json").read_text())["stages"]
    embeddings = sorted(stage["checksum"] for stage in stages if stage["stage"].startswith("glove"))
    losses = pd.read_csv(FOLDER / "figures" / "training_curves.csv").train_loss.tolist()
    fingerprint = hashlib.sha256(json.dumps([embeddings, losses]).encode()).hexdigest()[:16]
    if fingerprint != RELEASED_TRAINING:
        pytest.skip("values compare only where training gives the release's models, as it does on an AMD Zen 3")


def without_gp(table):
    """GP-GloVe's training has been corrected since the release."""
    if "embedding" in table:
        return table[~table.embedding.str.startswith("GP")]
    return table.drop(columns=table.filter(like="GP").columns)


def tables(name):
    return pd.read_csv(FOLDER / "tables" / name), pd.read_csv(RELEASED / name)


def claims():
    row = ["claim", "dataset", "model", "statistic"]
    ours, released = (pd.read_csv(folder / "claims.csv") for folder in (FOLDER, RELEASED))
    released["claim"] = released.claim.str.replace("neighbour", "neighbor")
    return ours.set_index(row), released.set_index(row)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_the_released_rows_and_columns(name):
    ours, released = tables(name)
    assert (list(ours), len(ours)) == (list(released), len(released))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_the_released_values(name, released_training):
    ours, released = tables(name)
    pd.testing.assert_frame_equal(without_gp(ours), without_gp(released), atol=2e-5)


def test_every_released_claim_keeps_its_row():
    ours, released = claims()
    assert released.index.isin(ours.index).all()


def test_every_released_claim_keeps_its_value(released_training):
    ours, released = claims()
    values = released.query("not model.str.startswith('GP')")["value"]
    pd.testing.assert_series_equal(ours["value"][values.index], values, atol=2e-4, rtol=1e-3)
