from typing import NamedTuple

import pytest
import safetensors.torch
import torch

from pnka.engine.arrays import StoredArray, write_in_batches
from pnka.engine.stage import in_order, step


@step(version=1)
def combine(job, parts):
    pass


class Pair(NamedTuple):
    left: object
    right: object


ONE, TWO = combine.of("part", parts=1), combine.of("part", parts=2)


def test_stages_are_equal_by_what_they_compute_and_not_by_label():
    assert ONE != TWO
    assert {combine.of("one name", parts=[ONE])} == {combine.of("another", parts=[combine.of("again", parts=1)])}
    assert in_order([ONE, TWO]) == [ONE, TWO]


@pytest.mark.parametrize("container", [list, tuple, Pair._make, lambda stages: {"inner": [tuple(stages)]}])
def test_stages_inside_containers_are_inputs(container):
    stage = combine.of("whole", parts=container([ONE, TWO]))
    assert stage.inputs == [ONE, TWO]
    assert stage.bound({ONE: "first", TWO: "second"}) == {"parts": container(["first", "second"])}


@pytest.mark.parametrize("images", [torch.rand(7, 3, 2, 5), torch.arange(21, dtype=torch.uint8).view(7, 3)])
def test_writing_in_batches_gives_the_bytes_of_safetensors(images, tmp_path):
    labels, path = torch.arange(7), tmp_path / "arrays.safetensors"
    write_in_batches(path, ({"images": images[rows], "labels": rows} for rows in labels.split(3)))
    assert path.read_bytes() == safetensors.torch.save({"images": images, "labels": labels})
    assert torch.cat(list(StoredArray(path, "images").batches(2, [6, 0, 3]))).equal(images[[6, 0, 3]])
    assert list(tmp_path.iterdir()) == [path]
