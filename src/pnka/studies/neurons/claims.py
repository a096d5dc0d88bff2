"""The claims on neurons. `ablation.probe` decides; the notes say where another protocol would decide otherwise."""

import pandas as pd

from pnka.report.verdicts import NOT_TESTABLE, REPRODUCED
from pnka.studies.claims import CORRELATION, Claim, Rule
from pnka.studies.neurons.probes import CHOSEN, PROTOCOLS

BEATS_RANDOM = Rule(above=0.02)


def _verdict(estimates: pd.DataFrame, name: str, rule: Rule) -> str:
    return rule.verdict(*estimates.loc[name, ["value", "low", "high"]])


def _beats_random(estimates: pd.DataFrame, protocol: str) -> bool:
    gains = (f"{protocol}/{name}_minus_random" for name in ("most", "activation"))
    return any(_verdict(estimates, gain, BEATS_RANDOM) == REPRODUCED for gain in gains)


def _probe_claim(text: str, difference: str, statistic: str, rule: Rule, needs_gain: bool = False) -> Claim:
    def verdict(estimates: pd.DataFrame, protocol: str) -> str:
        testable = not needs_gain or _beats_random(estimates, protocol)
        return _verdict(estimates, f"{protocol}/{difference}", rule) if testable else NOT_TESTABLE

    def remark(estimates: pd.DataFrame) -> str:
        notes = [
            f"with {protocol}: {verdict(estimates, protocol)} ({estimates['value'][f'{protocol}/{difference}']:.3f})"
            for protocol in PROTOCOLS
            if f"{protocol}/{difference}" in estimates.index
            if verdict(estimates, protocol) != verdict(estimates, CHOSEN)
        ]
        if unconverged := estimates["value"]["unconverged"]:
            notes.append(f"{unconverged:.0%} of the probes stopped at ablation.probe_iterations before converging")
        return "; ".join(notes)

    def premise(estimates: pd.DataFrame) -> str | None:
        return None if _beats_random(estimates, CHOSEN) else "neither way of picking beats random neurons"

    return Claim(
        text,
        f"{CHOSEN}/{difference}",
        f"target-class accuracy, {statistic}",
        rule,
        CORRELATION,
        undefined="the features do not feed a last linear layer with these classes",
        premise=premise if needs_gain else None,
        remark=remark,
    )


CLASS_SPECIFIC = Claim(
    "Neurons are class-specific",
    "specific_excess",
    "share of class-specific neurons, minus that of rotated features",
    Rule(above=0.1),
    CORRELATION,
    undefined="each neuron has a single most changed image; raise ablation.image_fraction, or use more images",
    remark=lambda estimates: f"{estimates['value']['specific_share']:.2f} before subtracting",
)
MOST_CARRY = _probe_claim(
    "The most aligned neurons carry their class", "most_minus_random", "most aligned minus random", BEATS_RANDOM
)
LEAST_LACK = _probe_claim(
    "The least aligned neurons lack their class", "random_minus_least", "random minus least aligned", Rule(above=0.02)
)
AS_WELL_AS_ACTIVATIONS = _probe_claim(
    "PNKA picks neurons as well as activations do",
    "pnka_minus_activation",
    "PNKA minus activations",
    Rule(-0.02, 0.02),
    needs_gain=True,
)
PROBE_CLAIMS = (MOST_CARRY, LEAST_LACK, AS_WELL_AS_ACTIVATIONS)
