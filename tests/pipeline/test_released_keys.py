"""Users have hours of work under these keys. A change that fails this test needs a migration or a raised version."""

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
AS_RELEASED = {"laptop": ["adversary.epoch_factor=0.5"]}
# These have a raised version. They are quick: none trains an image model or attacks one again.
RAISED = ("ablate", "gender_preserving", "neighbours", "neurons", "perturbation", "similarity", "words")


def keys_by_step(profile):
    """One digest of the keys of each step's stages. A stage's key stands in for the checksum of its result."""
    artifacts, keys = {}, defaultdict(list)
    config = load_settings(f"profile={profile}", *AS_RELEASED.get(profile, []))
    for stage in goal_of("extensions", reproduction_outline(config), config).stages:
        settings = stage.settings(artifacts, {source: source.name for source in stage.sources})
        artifacts[stage] = SimpleNamespace(checksum=stage.key(settings))
        keys[stage.step.name].append(stage.key(settings))
    return {step: f"{len(own)}:{digest(sorted(own))[:16]}" for step, own in sorted(keys.items()) if step not in DRAWN}


@pytest.mark.parametrize("profile", ["paper", "laptop", "smoke"])
def test_every_stage_keeps_its_released_key(profile):
    keys = keys_by_step(profile)
    changed = {step for step in {*keys, *RELEASED[profile]} if keys[step] != RELEASED[profile][step]}
    assert changed == RELEASED[profile].keys() & RAISED
