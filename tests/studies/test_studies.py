"""Each study on constructed data: once where its claim is true by construction, and once where it is false."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import COUNT, EVERY_TENTH, IDS, LABELS, model_outputs, seed_pairs
from scipy import stats
from sklearn.metrics import roc_auc_score

from pnka import cka, pnka
from pnka.datasets.words.toy import toy_lists
from pnka.models.inference import ModelOutputs
from pnka.paper.cases import paper_cases
from pnka.studies.claims import SHARE, Claim, Rule
from pnka.studies.debiasing import audit as debiasing
from pnka.studies.neighbors import study_neighbors
from pnka.studies.neurons.ablation import probe_neurons, rank_neurons
from pnka.studies.neurons.estimates import combine_models
from pnka.studies.neurons.probes import SGD_EPOCHS, Head, Labeled, sgd_predictions
from pnka.studies.perturbation.scores import study_perturbation
from pnka.studies.score import Kernel, Score
from pnka.studies.settings import Ablation
from pnka.studies.similarity.scores import lowest_points, study_similarity
from pnka.studies.statistics import (
    auroc_of_low,
    estimate,
    estimate_anew,
    on_logit_scale,
    over_runs,
    spearman,
    t_intervals,
)


def verdicts(study, tables, evidence=True):
    estimates = tables["estimates"].query("model == 'GN-GloVe'") if study == "words" else tables["estimates"]
    cases = [case for case in paper_cases() if case.result in (study, f"{study}/cifar10/resnet18")]
    return pd.Series({case.claim.text: case.claim.judge(estimates, evidence).verdict for case in cases})


def test_statistics_equal_the_librarys():
    scores, marked = np.random.default_rng(0).integers(20, size=(2, 300))
    assert auroc_of_low([np.nan, *scores], [True, *(marked > 14)]) == pytest.approx(roc_auc_score(marked > 14, -scores))
    assert spearman(scores, marked) == pytest.approx(stats.spearmanr(scores, marked).statistic)
    estimate = over_runs([{"x": value} for value in (1, 2, 4)]).iloc[0]
    assert (estimate.low, estimate.high) == pytest.approx(tuple(stats.ttest_1samp([1, 2, 4], 0).confidence_interval()))


def test_an_undefined_run_is_never_dropped():
    assert over_runs([{"x": 1}, {"x": 2}, {"x": np.nan}])[["value", "low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("rule", "interval", "verdict"),
    [
        (Rule(above=0.6), (0.7, 0.61, 0.8), "reproduced"),
        (Rule(above=0.6), (0.7, 0.59, 0.8), "inconclusive"),
        (Rule(above=0.6), (0.5, 0.4, 0.6), "not reproduced"),
        (Rule(below=-0.3), (-0.5, -0.6, -0.4), "reproduced"),
        (Rule(-0.02, 0.02), (0, -0.5, 0.5), "inconclusive"),
        (Rule(-0.02, 0.02), (-0.04, -0.05, -0.03), "not reproduced"),
        (Rule(above=0.6), (0.9, np.nan, np.nan), "inconclusive"),
        (Rule(above=0.6), (np.nan,) * 3, "not testable"),
    ],
)
def test_verdicts(rule, interval, verdict):
    assert rule.verdict(*interval) == verdict


def test_disagreement_and_errors_on_the_scrambled_points():
    tables = study_similarity(seed_pairs(scrambled=EVERY_TENTH, wrong=EVERY_TENTH), LABELS, Score(), IDS)
    claims = ["Disagreed points score lower", "Misclassified points score lower", "A few points are dissimilar"]
    assert set(verdicts("similarity", tables)[claims]) == {"reproduced"}
    assert set(verdicts("similarity", tables, evidence=False)[claims]) == {"not judged"}
    assert (tables["points"].all_agree == np.tile(~EVERY_TENTH, 3)).all()
    assert EVERY_TENTH[lowest_points(tables["points"], 10).point].all()


def test_disagreement_and_errors_on_the_other_points():
    tables = study_similarity(seed_pairs(scrambled=EVERY_TENTH, wrong=~EVERY_TENTH, noise=1), LABELS, Score(), IDS)
    claims = ["Disagreed points score lower", "Misclassified points score lower", "Seeds give similar representations"]
    assert set(verdicts("similarity", tables)[claims]) == {"not reproduced"}


def test_an_empty_group_is_not_testable():
    found = verdicts("similarity", study_similarity(seed_pairs(), LABELS, Score(), IDS))
    assert found["Disagreed points score lower"] == "not testable"
    assert set(found[["Seeds give similar representations", "Mean PNKA matches CKA"]]) == {"reproduced"}


@pytest.mark.parametrize(("rotated", "cosine_verdict"), [(True, "inconclusive"), (False, "not reproduced")])
def test_neighbors(rotated, cosine_verdict):
    generator, runs = np.random.default_rng(0), []
    for _ in range(3):
        first = generator.normal(size=(COUNT, 8))
        second = first + np.linspace(0, 2, COUNT)[:, None] * generator.normal(size=first.shape)
        second = second @ stats.ortho_group.rvs(8, random_state=generator) if rotated else second
        runs.append(tuple(ModelOutputs(torch.tensor(x), torch.zeros(COUNT, 4)) for x in (first, second)))
    tables = study_neighbors(runs, Score(), ["cosine", "l2"])
    found = verdicts("neighbours", tables)
    assert found["PNKA tracks neighbor overlap"] == "reproduced"
    assert (found["Plain cosine does not track neighbor overlap"] == "not reproduced") == (
        cosine_verdict == "not reproduced"
    )
    assert sorted(tables["overlap"].k.unique()) == [4, 10, 20, 40, 80]


@pytest.mark.parametrize(("noises", "verdict"), [((0.05, 1), "reproduced"), ((1, 0.05), "not reproduced")])
def test_perturbation(noises, verdict):
    clean, perturbed = seed_pairs(noise=noises[0]), seed_pairs(noise=noises[1], wrong=~EVERY_TENTH)
    tables = study_perturbation(clean, perturbed, LABELS, Score(), seed=0)
    assert verdicts("blur", tables).tolist() == [verdict] * 3
    points = tables["points"].query("run == 0 and share == 0.5")
    reference = clean[0][0].features, clean[0][1].features
    expected = pnka(perturbed[0][0].features, perturbed[0][1].features, reference=reference).numpy()
    np.testing.assert_allclose(points.clean_reference, np.where(points.perturbed, expected, pnka(*reference)))
    chosen = tables["points"].query("run == 0 and perturbed").groupby("share").point.agg(set)
    assert [len(points) for points in chosen] == [40, 200, 360]
    assert chosen[0.1] < chosen[0.5] < chosen[0.9]
    assert tables["accuracy"]["first"].tolist() == [0.1] * 3


@pytest.mark.parametrize(("specialized", "count"), [(True, 4), (False, 4), (True, 2)])
def test_neurons(specialized, count):
    classes, labels, models = list("abcdefgh"), np.arange(COUNT) % 8, {}
    for seed in range(count):
        generator = np.random.default_rng(seed)
        active = labels[:, None] == np.arange(24) % 8 if specialized else generator.random((COUNT, 24)) < 1 / 8
        split = Labeled(torch.tensor(active * generator.exponential(size=active.shape)), labels)
        ranked, chosen = rank_neurons(split, classes, Ablation(0.05, 0.125, 4, None, 10), Kernel(), seed)
        head = Head(torch.eye(8).repeat(1, 3).double(), torch.zeros(8).double())
        models[seed] = {"neurons": ranked, "probes": probe_neurons(split, split, classes, chosen, head, 10, 5e-4, seed)}
    tables = combine_models(models)
    found, neurons = verdicts("neurons", tables), tables["neurons"]
    assert found["Neurons are class-specific"] == ("reproduced" if specialized else "not reproduced")
    assert (found["PNKA picks neurons as well as activations do"] == "not testable") == (not specialized)
    value, probes = tables["estimates"].set_index("statistic")["value"], tables["probes"]
    on_target = probes.query("target == `class` and method == 'pnka' and selection == 'least'").accuracy.mean()
    assert value["logistic regression/pnka/least"] == pytest.approx(on_target)
    if specialized:
        assert value["own last layer/pnka/most"] == 1
        assert found["The most aligned neurons carry their class"] == "reproduced"
        leading = neurons[(neurons.method == "pnka") & (neurons.share > 0.5)]
        assert leading["class"].tolist() == classes * 3 * count


LISTS = toy_lists()
WORDS = sorted(LISTS.words())


def audited(moved, seed):
    """GloVe, and a rotated copy in which one group of words has been pushed along the gender direction."""
    generator = np.random.default_rng(seed)
    vectors, rows = generator.normal(size=(len(WORDS), 12)), {word: row for row, word in enumerate(WORDS)}
    vectors[[rows["he"], rows["she"]]] = np.eye(12)[0], -np.eye(12)[0]
    changed = vectors + 0.01 * generator.normal(size=vectors.shape)
    for male, female in {line[{"definition": 0, "stereotype": 3}[moved]] for line in LISTS.sembias}:
        changed[[rows[male], rows[female]], 0] = 9, -9
    changed = changed @ stats.ortho_group.rvs(12, random_state=generator)
    pair = {"GloVe": debiasing.Embedding(WORDS, vectors), "GN-GloVe": debiasing.Embedding(WORDS, changed)}
    return debiasing.audit(pair, LISTS, "vocabulary", Score())


@pytest.mark.parametrize("runs", [3, 1])
@pytest.mark.parametrize(("moved", "verdict"), [("definition", "reproduced"), ("stereotype", "not reproduced")])
def test_debiasing(moved, verdict, runs):
    tables = debiasing.combine_audits([audited(moved, seed) for seed in range(runs)])
    found = verdicts("words", tables)
    assert set(found[["Definition words change most", "Gender is amplified in definition words"]]) == {verdict}
    # One run's lines share a dozen pairs of words, which is too few to rule a gain out.
    assert (found["GN and GP-GN improve SemBias"] == "reproduced") == (verdict == "reproduced")
    assert set(tables["sembias"].query("embedding == 'GN-GloVe'").predicted) == {moved}


def test_omega_and_missing_words():
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 5))
    longer = debiasing.Embedding(["new" if word == "pilot3" else word for word in WORDS], 2 * vectors)
    tables = debiasing.audit({"A": debiasing.Embedding(WORDS, vectors), "B": longer}, LISTS, "sembias", Score())
    np.testing.assert_allclose(tables["words"][["omega", "omega_unit", "pnka", "cosine"]] - [3, 1, 1, 1], 0, atol=1e-9)
    assert tables["missing"].to_numpy().tolist() == [
        ["B", "A", "pilot3"],
        ["A", "B", "new"],
        ["B", "SemBias", "pilot3"],
    ]
    assert tables["sembias"].line.nunique() == len(LISTS.sembias) - 4


def test_the_rbf_kernel_reaches_the_studies():
    first, second = (model_outputs(seed, noise=1).features for seed in (0, 1))
    assert np.abs(Score(Kernel("rbf", 0.2))(first, second) - Score()(first, second)).mean() > 0.05


def test_a_shift_that_both_models_share_raises_scores_until_it_is_taken_out():
    clean = seed_pairs(noise=0.5)
    shifted = [tuple(ModelOutputs(own.features + 4 * own.features[0], own.logits) for own in run) for run in clean]
    value = study_perturbation(clean, shifted, LABELS, Score(), 0)["estimates"].set_index("statistic")["value"]
    assert value["auroc_perturbed"] < 0.2
    assert value["auroc_without_shift"] == pytest.approx(0.5, abs=0.1)


def test_a_single_pair_resamples_images_and_says_so():
    (run,) = seed_pairs(scrambled=EVERY_TENTH, wrong=EVERY_TENTH, noise=0.5)[:1]
    tables = study_similarity([run], LABELS, Score(), IDS)
    estimates = tables["estimates"].set_index("statistic")
    assert estimates["value"]["cka"] == pytest.approx(float(cka(run[0].features, run[1].features)))
    judged = Claim("Similar", "mean_pnka", "mean", Rule(above=0.5)).judge(tables["estimates"])
    assert (judged.verdict, judged.note) == ("reproduced", "the interval resamples images, and does not cover seeds")


def test_a_single_pairs_interval_is_as_wide_as_cka_varies_between_draws():
    def drawn(seed):
        first, noise = torch.tensor(np.random.default_rng(seed).normal(size=(2, COUNT, 4)))
        return tuple(ModelOutputs(own, torch.zeros(COUNT, 4)) for own in (first, first + noise))

    spread = np.std([float(cka(*(model.features for model in drawn(seed)))) for seed in range(200)])
    tables = [study_similarity([drawn(seed)], None, Score(), IDS)["estimates"] for seed in range(5)]
    found = pd.concat(tables).query("statistic == 'cka'")
    assert (found.high - found.low).mean() / 2 == pytest.approx(stats.t.ppf(0.975, 19) * spread, rel=0.2)


def test_the_interval_of_a_mean_of_twenty_is_students():
    values = np.random.default_rng(0).normal(size=20)
    (found,) = estimate(lambda points: {"mean": points["x"].mean()}, [{"x": values}]).itertuples()
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_copies_of_the_points_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=60)

    def interval(copies):
        points, units = np.tile(values, copies), np.tile(np.arange(60), copies)
        found = estimate_anew([{"mean": points.mean()}], lambda rows: {"mean": points[rows].mean()}, units)
        return found.low[0], found.high[0]

    assert interval(5) == pytest.approx(interval(1))


@pytest.mark.parametrize(("twin", "verdict"), [(0.93, "reproduced"), (0.85, "not testable")])
def test_a_level_needs_the_same_verdict_in_both_forms(twin, verdict):
    estimates = over_runs([{"cka": 0.95 + step, "cka_unbiased": twin + step} for step in (-0.001, 0, 0.001)])
    judged = Claim("Similar", "cka", "CKA", Rule(above=0.9)).judge(estimates)
    assert (judged.value, judged.verdict) == (pytest.approx(0.95), verdict)
    assert ("not reproduced in the unbiased form (0.850)" in judged.note) == (verdict == "not testable")


def test_the_unbiased_twins_equal_the_measures():
    (run,) = seed_pairs(noise=1)[:1]
    value = study_similarity([run, run], LABELS, Score(), IDS)["estimates"].set_index("statistic")["value"]
    first, second = run[0].features, run[1].features
    assert value["cka_unbiased"] == pytest.approx(float(cka(first, second, unbiased=True)))
    mean = float(pnka(first, second, unbiased=True).mean())
    assert value["mean_minus_cka_unbiased"] == pytest.approx(mean - value["cka_unbiased"])


def test_an_interval_stays_within_what_its_statistic_can_be():
    estimates = over_runs([{"auroc": value} for value in (0.6, 0.99, 1.0)])
    assert estimates.high[0] > 1
    assert Claim("Lower", "auroc", "AUROC", Rule(above=0.6), SHARE).judge(estimates).high == 1


def test_probes_trained_side_by_side_equal_one_trained_plainly():
    train, neurons = Labeled(model_outputs(0, noise=2).features, LABELS), np.array([[0, 1, 2], [5, 3, 7]])
    layer, generator = torch.nn.Linear(3, 4).double(), torch.Generator().manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    batches = [rows for _ in range(SGD_EPOCHS) for rows in torch.randperm(COUNT, generator=generator).split(128)]
    optimizer = torch.optim.SGD(layer.parameters(), 0.1, 0.9, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for rows in batches:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            layer(train.features[rows][:, neurons[1]]), torch.tensor(LABELS)[rows]
        ).backward()
        optimizer.step()
        schedule.step()
    expected = layer(train.features[:, neurons[1]]).argmax(dim=1)
    assert sgd_predictions(train, train.features, neurons, 4, 0.01, 0)[1].tolist() == expected.tolist()


def test_an_interval_near_1_reaches_farther_down_than_up():
    values = pd.Series({"near 1": 0.97, "half": 0.5, "all": 1.0})
    even = t_intervals(values, pd.Series([0.02, 0.02, 0], values.index), freedom=19)
    near_1, half, everything = on_logit_scale(even).itertuples()
    assert (near_1.low, near_1.high) == pytest.approx((0.8846, 0.9927), abs=1e-3)
    assert (half.low, half.high) == pytest.approx((even.low[1], even.high[1]), abs=1e-3)
    assert everything.low == everything.high == 1
