import numpy as np
import pytest
from scipy import stats

from pnka.datasets.words.lists import WordLists
from pnka.datasets.words.toy import toy_lists
from pnka.paper.cases import paper_cases
from pnka.studies.debiasing import audit
from pnka.studies.debiasing.audit import GLOVE, GN, GP, GP_GN
from pnka.studies.debiasing.embedding import Embedding
from pnka.studies.debiasing.tables import debiasing_effect
from pnka.studies.score import Score

LISTS = toy_lists()
WORDS = sorted(LISTS.words())
ON_GP = {"GP changes less than GN", "Definition words change most", "Plain cosine misses this"}


def glove(seed):
    """he - she is the first axis, and every definition pair differs along it alone, so SemBias is perfect."""
    vectors = dict(zip(WORDS, np.random.default_rng(seed).normal(size=(len(WORDS), 8)), strict=True))
    for male, female in [("he", "she"), *(line[0] for line in LISTS.sembias)]:
        vectors[female] = vectors[male] - np.eye(8)[0]
    return np.stack(list(vectors.values()))


def shrunk(vectors, words, share):
    """With that share of the words' first coordinate gone."""
    vectors = vectors.copy()
    vectors[[WORDS.index(word) for word in words], 0] *= 1 - share
    return vectors


def studied(runs, gp, control=None, lists=LISTS):
    """`gp` and `control` make those embeddings from GloVe's vectors."""

    def run(seed):
        vectors = glove(seed)
        turned = 3 * gp(vectors) @ stats.ortho_group.rvs(8, random_state=seed)  # neither is an effect
        embeddings = {GLOVE: vectors, GP: turned, GN: glove(seed + 10), GP_GN: vectors}
        controls = {GP: Embedding(WORDS, control(vectors))} if control else {}
        embeddings = {name: Embedding(WORDS, own) for name, own in embeddings.items()}
        return audit.audit(embeddings, lists, "sembias", Score(), controls)

    return audit.combine_audits([run(seed) for seed in range(runs)])


def judgments(tables, model):
    estimates = tables["estimates"][tables["estimates"].model == model]
    return {case.claim.text: case.claim.judge(estimates) for case in paper_cases() if case.model == model}


def untestable(tables, model=GP):
    return {text for text, judgment in judgments(tables, model).items() if "no measurable effect" in judgment.note}


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("words", [LISTS.stereotypes, LISTS.genderless], ids=["stereotype", "genderless"])
@pytest.mark.parametrize(("share", "measurable"), [(0.5, True), (0.02, False), (-0.5, False)])
def test_gps_claims_need_its_term_to_shrink_the_projection(runs, words, share, measurable):
    tables = studied(runs, lambda vectors: shrunk(vectors, words, share), control=np.copy)
    verdicts = {judgment.verdict for judgment in judgments(tables, GP).values()}
    assert untestable(tables) == (set() if measurable else ON_GP)
    assert "not testable" not in verdicts if measurable else verdicts == {"not testable"}
    assert debiasing_effect(tables).set_index("embedding").measurable[GP] == ("yes" if measurable else "no")
    assert untestable(tables, GP_GN) == set()  # though it is GloVe itself here


def test_a_gain_on_sembias_is_enough():
    def backward(vectors):
        return shrunk(vectors, {word for line in LISTS.sembias for word in line[0]}, 2)

    tables = studied(3, np.copy, control=backward)
    row = debiasing_effect(tables).set_index("embedding").loc[GP]
    assert (row["SemBias gain, points"], row["from no-gender words, %"]) == pytest.approx((100, 0), abs=1e-9)
    assert untestable(tables) == set()


def test_what_the_control_does_too_is_not_the_terms_effect():
    def autoencoder(vectors):
        return shrunk(vectors, LISTS.stereotypes, 1)

    assert untestable(studied(1, autoencoder, control=autoencoder)) == ON_GP
    uncontrolled = studied(1, autoencoder)
    assert untestable(uncontrolled) == set()
    assert all("with no control" in judgment.note for judgment in judgments(uncontrolled, GP).values())
    row = debiasing_effect(uncontrolled).set_index("embedding").loc[GP]
    assert (row["against"], row["projection removed from stereotype words, %"]) == ("the baseline", pytest.approx(100))
    assert untestable(studied(1, np.copy)) == ON_GP


def test_a_list_without_a_known_word_leaves_its_measure_empty():
    lists = WordLists(LISTS.sembias, LISTS.seed_pairs, LISTS.stereotypes, ["unknown"])
    effects = debiasing_effect(studied(1, lambda vectors: shrunk(vectors, LISTS.stereotypes, 1), lists=lists))
    assert effects["from no-gender words, %"].isna().all()
    assert effects.set_index("embedding").measurable[GP] == "yes"


@pytest.mark.parametrize("runs", [1, 3])
def test_with_nothing_to_measure_no_effect_is_claimed(runs):
    lines = [[*line[:3], ("unknown", line[3][1])] for line in LISTS.sembias]
    tables = studied(runs, np.copy, lists=WordLists(lines, LISTS.seed_pairs, [], []))
    assert set(debiasing_effect(tables).measurable) == {"no"}
    assert untestable(tables) == ON_GP
