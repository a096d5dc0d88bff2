"""Users have hours of work under these keys. A change that fails this test needs a migration or a raised version.

After raising a step's version, copy the new digests of that step and of those that follow it into released_keys.json.
Those of `train`, `attack` and `features` must never change.
"""

import json
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from pnka.engine.store import digest
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduction_outline
from pnka.pipeline.targets import goal_of

RELEASED = json.loads(Path(__file__).with_name("released_keys.json").read_text())
DRAWN = ("figure", "table")  # their keys follow the source that draws them


def keys_by_step(overrides):
    """One digest of the keys of each step's stages. A stage's key stands in for the checksum of its result."""
    artifacts, keys = {}, defaultdict(list)
    config = load_settings(*overrides.split())
    for stage in goal_of("extensions", reproduction_outline(config), config).stages:
        settings = stage.settings(artifacts, {source: source.name for source in stage.sources})
        artifacts[stage] = SimpleNamespace(checksum=stage.key(settings))
        keys[stage.step.name].append(stage.key(settings))
    return {step: f"{len(own)}:{digest(sorted(own))[:16]}" for step, own in sorted(keys.items()) if step not in DRAWN}


@pytest.mark.parametrize("overrides", RELEASED)
def test_every_stage_keeps_its_released_key(overrides):
    assert keys_by_step(overrides) == RELEASED[overrides]
