"""Trained models and their features, for a notebook.

`overrides` are those of the `pnka reproduce` command that made them, such as "profile=laptop".
"""

from pnka.engine.resolver import Resolver
from pnka.engine.stage import Stage, in_order
from pnka.engine.store import Artifact, Store
from pnka.errors import require, require_choice
from pnka.measures.memory import CPU
from pnka.models.inference import ModelOutputs
from pnka.models.network import Network
from pnka.models.stages import load_network, load_outputs
from pnka.pipeline.config import load_settings
from pnka.pipeline.settings import Settings
from pnka.pipeline.trained import open_dataset, trained_subject
from pnka.studies.perturbation.perturbed import perturbed_features
from pnka.studies.subject import Subject


def load_model(dataset: str, model: str, seed: int, *overrides: str, epoch: int | None = None) -> Network:
    """A trained model.

    Args:
        epoch: Picks a snapshot.

    Returns:
        The model on the CPU in eval mode, taking (B, 3, 32, 32) pixels in [0, 1].
    """
    settings, subject = _subject(dataset, model, *overrides, f"seed={seed}")
    stage = subject.members[seed].source
    assert isinstance(stage, Stage)
    artifact = _find(stage, settings)
    if epoch is not None:
        epochs = artifact.json("model")["epochs"]
        require_choice("epoch", epoch, sorted({epochs["best"], *epochs["snapshots"]}))
    return load_network(artifact, epoch or settings.weights, CPU)


def load_features(
    dataset: str, model: str, seed: int, *overrides: str, perturbation: str | None = None
) -> ModelOutputs:
    """A trained model's outputs on the test set, in its order.

    Args:
        perturbation: Such as "blur", "elastic" or "adversarial", which is then applied to every image.

    Returns:
        `.features` (N, d) and `.logits` (N, classes).
    """
    if perturbation is None:
        settings, subject = _subject(dataset, model, *overrides, f"seed={seed}")
        stage = subject.features[0]
    else:
        # Perturbed images depend on the run's first seed and on its pairs, so the run's own seeds must stand.
        settings, subject = _subject(dataset, model, *overrides)
        require_choice("perturbation", perturbation, subject.settings.perturbations)
        require_choice("seed", seed, subject.members)
        stage = perturbed_features(subject, perturbation)[list(subject.members).index(seed)]
    return load_outputs(_find(stage, settings), CPU)


def _subject(dataset: str, model: str, *overrides: str) -> tuple[Settings, Subject]:
    settings = load_settings(*overrides, f"dataset.names=[{dataset}]", f"model.names=[{model}]")
    return settings, trained_subject(settings, open_dataset(dataset, settings), model)


def _find(stage: Stage, settings: Settings) -> Artifact:
    resolver = Resolver(Store.under(settings.output_dir))
    resolver.find_cached(in_order([stage]))
    require(
        stage in resolver.artifacts,
        f"{resolver.store.root} has no {stage} with these settings (profile {settings.profile}). "
        "Pass the overrides of the run that made it; `pnka store list` shows what is there.",
    )
    return resolver.artifacts[stage]
