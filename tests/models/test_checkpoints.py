import argparse
import collections
import pathlib

import numpy as np
import pytest
import safetensors.torch
import torch
from samples import Payload
from torch import nn

from pnka import InputError
from pnka.models.checkpoints import read_checkpoint


def fitted_weights(path, model):
    return read_checkpoint(path, model).weights


def network(classes=3):
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, classes))


WEIGHTS = network().state_dict()


def prefixed(prefix, weights=WEIGHTS):
    return {prefix + name: tensor for name, tensor in weights.items()}


SAVED = {
    "plain": WEIGHTS,
    "state_dict": {"state_dict": WEIGHTS, "epoch": 3, "best": np.float64(0.9), "curve": np.arange(3.0)},
    "model": {"model": WEIGHTS, "model_ema": network().state_dict(), "args": argparse.Namespace(out=pathlib.Path())},
    "another key": {"student": WEIGHTS, "optimizer": torch.optim.SGD(network().parameters()).state_dict()},
    "parallel": {"state_dict": prefixed("module.")},
    "compiled and parallel": prefixed("module._orig_mod."),
    "lightning": {
        "state_dict": prefixed("net._orig_mod.") | {"criterion.weight": torch.ones(3)},
        "hyper_parameters": {"optimizer": torch.optim.SGD, "counts": collections.Counter("ab"), "transform": nn.ReLU()},
        "pytorch-lightning_version": "2.5.0",
    },
    "without counters": {name: tensor for name, tensor in WEIGHTS.items() if "num_batches" not in name},
}


@pytest.mark.parametrize("form", SAVED)
def test_checkpoints_as_people_save_them(form, tmp_path):
    torch.save(SAVED[form], tmp_path / "weights")
    torch.testing.assert_close(fitted_weights(tmp_path / "weights", network()), dict(WEIGHTS))


@pytest.mark.parametrize(
    "save", [safetensors.torch.save_file, lambda *both: torch.save(*both, _use_new_zipfile_serialization=False)]
)
def test_other_formats_whatever_the_name(save, tmp_path):
    save(prefixed("module."), tmp_path / "weights.bin")
    torch.testing.assert_close(fitted_weights(tmp_path / "weights.bin", network()), dict(WEIGHTS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (network(5).state_dict(), r"shapes differ for 3.weight \(\(5, 4\) against the model's \(3, 4\)\)"),
        ({name.replace("3.", "fc."): value for name, value in WEIGHTS.items()}, "lacks 3.weight.* has no fc.weight"),
        (WEIGHTS | {"3.bias": torch.full([3], torch.nan)}, "NaNs in 3.bias"),
        (
            prefixed("student.") | prefixed("teacher.", network().state_dict()),
            "several such models, under student., teacher.",
        ),
        ({"student": WEIGHTS, "teacher": WEIGHTS}, "several state dicts, under student, teacher"),
        (network(), r"model.state_dict\(\)"),
        (torch.ones(3), "no state dict"),
    ],
)
def test_a_misfit_is_refused_with_its_keys(content, message, tmp_path):
    torch.save(content, tmp_path / "weights.pt")
    with pytest.raises(InputError, match=message):
        fitted_weights(tmp_path / "weights.pt", network())


@pytest.mark.parametrize("length", [0, 5, 400])
def test_a_cut_file_is_named(length, tmp_path):
    torch.save(WEIGHTS, tmp_path / "weights.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "weights.pt").read_bytes()[:length])
    with pytest.raises(InputError, match=r"cut\.pt is"):
        fitted_weights(tmp_path / "cut.pt", network())


def test_nothing_in_a_checkpoint_runs(tmp_path):
    torch.save({"state_dict": WEIGHTS, "extra": Payload(tmp_path / "ran")}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="only running their code could rebuild"):
        fitted_weights(tmp_path / "weights.pt", network())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "choice"),
    [
        (WEIGHTS, None),
        ({"state_dict": WEIGHTS, "epoch": 3}, None),
        (
            {"state_dict_ema": network().state_dict(), "state_dict": WEIGHTS},
            "'state_dict', and not of 'state_dict_ema'",
        ),
        (SAVED["lightning"], "'net' under 'state_dict', and not of 'criterion'"),
    ],
)
def test_a_choice_among_the_files_weights_is_named(content, choice, tmp_path):
    torch.save(content, tmp_path / "weights.pt")
    assert read_checkpoint(tmp_path / "weights.pt", network()).choice == (
        choice and f"the weights are those of {choice}."
    )
