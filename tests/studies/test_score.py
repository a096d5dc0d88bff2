"""The studies with another measure in PNKA's place."""

import numpy as np
import pytest
from samples import IDS, LABELS, seed_pairs

from pnka import InputError
from pnka.engine.stage import in_order
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduction_outline
from pnka.studies.perturbation.scores import chosen_points, mixed_run, study_perturbation
from pnka.studies.score import Score
from pnka.studies.similarity.scores import study_similarity
from pnka.studies.similarity.study import MATCHES_CKA, SIMILAR


def outline(*overrides):
    return reproduction_outline(load_settings("profile=smoke", "dataset=cifar10", "model=resnet18", *overrides))


@pytest.mark.parametrize("name", MEASURES)
def test_the_measure_takes_the_place_of_pnka(name):
    clean, perturbed, score = seed_pairs(noise=0.3)[:2], seed_pairs(noise=1)[:2], Score(measure=MEASURES[name])

    def expected(run):
        return MEASURES[name].scores(Pair(run[0].features, run[1].features))

    tables = study_similarity(clean, LABELS, score, IDS)
    np.testing.assert_allclose(tables["points"].query("run == 1").pnka, expected(clean[1]))
    assert SIMILAR.judge(tables["estimates"]).verdict != "not testable"
    assert (MATCHES_CKA.judge(tables["estimates"]).note == MATCHES_CKA.undefined) == (name != "pnka")
    points = study_perturbation(clean, perturbed, LABELS, score, 0)["points"].query("run == 0 and share == 0.5")
    np.testing.assert_allclose(
        points.pnka, expected(mixed_run(clean[0], perturbed[0], chosen_points(len(LABELS), 0.5, 0)))
    )


def test_another_measure_shares_the_costly_stages_and_says_what_it_cannot_do():
    usual, other = outline(), outline("score=jaccard")
    stages = [set(in_order([planned.stage for planned in own.results.values()])) for own in (usual, other)]
    assert {stage.step.name for stage in stages[1] - stages[0]} == {
        *("similarity", "neighbours", "perturbation", "words"),
        *("added_value", "architectures", "layers", "epochs", "intervention"),
    }
    obstacles = {case.obstacle for case in other.cases if case.result.startswith("neurons")}
    assert obstacles == {"only PNKA is worked out for the removal of every neuron at once, and score is jaccard"}


def test_only_the_chosen_studies_are_planned():
    assert list(outline("studies=[neurons]", "words=none").results) == ["neurons/cifar10/resnet18"]


@pytest.mark.parametrize(("override", "message"), [("score=cka", "pnka, unbiased"), ("studies=[blur]", "similarity")])
def test_an_unknown_name_is_refused_with_the_known_ones(override, message):
    with pytest.raises(InputError, match=f"must be one of .*{message}"):
        outline(override)
