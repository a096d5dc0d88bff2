"""The claims on debiased embeddings."""

from dataclasses import replace

import pandas as pd

from pnka.compare.cautions import CHANCE, DOMINANCE
from pnka.studies.claims import CORRELATION, SHARE, Claim, Rule
from pnka.studies.debiasing.effect import CONTROL, effect_in, is_measurable


def if_it_debiases(claim: Claim) -> Claim:
    """For GP-GloVe, whose autoencoder moves every word whether or not it removes any bias."""
    return replace(claim, premise=_no_effect, remark=_no_control)


def _no_effect(estimates: pd.DataFrame) -> str | None:
    against, effect = effect_in(estimates)
    if is_measurable(effect):
        return None
    sembias, stereotype, genderless = effect["value"]
    return (
        f"{'the debiasing term' if against == CONTROL else 'the method'} has no measurable effect (SemBias "
        f"{sembias:+z.1f} points, gender projection {-stereotype:+z.1f}% for stereotype words and {-genderless:+z.1f}% "
        "for no-gender words)"
    )


def _no_control(estimates: pd.DataFrame) -> str:
    against, _ = effect_in(estimates)
    return "" if against == CONTROL else "with no control, the effect is against GloVe and includes the autoencoder's"


IMPROVES_SEMBIAS = Claim(
    "GN and GP-GN improve SemBias",
    "sembias_gain",
    "definition share minus GloVe's, in points",
    Rule(above=5),
    (-100, 100),
    undefined="no SemBias line has all its words in the vocabulary",
)
GP_CHANGES_LESS = Claim(
    "GP changes less than GN",
    "mean_minus_gn",
    "mean PNKA, GP minus GN",
    Rule(above=0.01),
    CORRELATION,
    undermined_by=[CHANCE, DOMINANCE],
)
DEFINITIONS_CHANGE = Claim(
    "Definition words change most",
    "auroc_definition",
    "AUROC of low PNKA, definition against stereotype",
    Rule(above=0.6),
    SHARE,
    undefined="a group is empty: the vocabulary has no definition words, or no stereotype words",
)
GENDER_AMPLIFIED = Claim(
    "Gender is amplified in definition words",
    "auroc_omega",
    "AUROC of omega, definition against stereotype",
    Rule(above=0.6),
    SHARE,
    undefined=DEFINITIONS_CHANGE.undefined,
)
LOW_SCORES_MARK_GENDER = Claim(
    "Low scores mark changed gender content",
    "rho_omega",
    "Spearman's rho, PNKA with omega",
    Rule(below=-0.3),
    CORRELATION,
)
COSINE_MISSES = Claim(
    "Plain cosine misses this",
    "share_low_cosine",
    "share of words with a cosine under 0.5",
    Rule(above=0.5),
    SHARE,
    undefined="the embeddings differ in width, so there is no plain cosine",
    by_construction="a second GloVe seed passes too",
)
