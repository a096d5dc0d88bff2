"""Loads a model whole or not at all. No code that comes with a model is ever run."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch

from pnka.errors import InputError, PnkaWarning, require
from pnka.hub.sources import Repository, library

_ADAPTED = {
    "CAUSAL_LM": "AutoPeftModelForCausalLM",
    "FEATURE_EXTRACTION": "AutoPeftModelForFeatureExtraction",
    "QUESTION_ANS": "AutoPeftModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoPeftModelForSeq2SeqLM",
    "SEQ_CLS": "AutoPeftModelForSequenceClassification",
    "TOKEN_CLS": "AutoPeftModelForTokenClassification",
}


class Placement(NamedTuple):
    """Where a model runs, and in which precision. Without a `dtype`, in that of its files."""

    device: torch.device
    dtype: torch.dtype | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """For `from_pretrained`, which unlike `to` leaves alone what a model must keep in float32."""
        return {} if self.dtype is None else {"dtype": self.dtype}


@contextmanager
def loading(repository: Repository) -> Iterator[list[str]]:
    """Yields the names of the weights that the files lack, and gives one line for whatever the libraries raise."""
    library(repository.library)
    missing: list[str] = []
    try:
        with ExitStack() as stack:
            if repository.library != "timm":  # which refuses missing weights itself
                stack.enter_context(_missing_weights_as_nan(missing))
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("error", message="(?s).*missing adapter keys")  # PEFT would keep them untrained
            yield missing
    except (InputError, PnkaWarning):
        raise
    except Exception as error:
        require(
            "trust_remote_code" not in str(error),
            f"{repository.location} needs code of its own, which this command never runs. If you trust it, load it in "
            "Python and use compare_models.",
        )
        require(
            not repository.has_only_onnx_weights(),
            f"{repository.location} has only ONNX weights, which this command does not run. Name the model that it was "
            "exported from, or give compare_models a function that runs it, as the manual's page on models does.",
        )
        cause = textwrap.shorten(str(error), 300) or type(error).__name__
        raise InputError(f"{repository.library} could not load {repository.location}: {cause}") from None


@contextmanager
def _missing_weights_as_nan(missing: list[str]) -> Iterator[None]:
    """Checkpoints often lack a pooler or a head. As NaN, such weights show in exactly the results that use them.

    Only the caller of `from_pretrained` learns what is missing, and that is often another library.
    """
    transformers = library("transformers")
    models, verbosity = transformers.PreTrainedModel, transformers.logging.get_verbosity()
    original = vars(models)["from_pretrained"]

    def from_pretrained(kind: type, *arguments: Any, **keywords: Any) -> Any:
        model, report = original.__func__(kind, *arguments, **keywords | {"output_loading_info": True})
        for name, weight in model.state_dict().items():
            if name in report["missing_keys"] and weight.is_floating_point():
                weight.fill_(torch.nan)
                missing.append(name)
        return (model, report) if keywords.get("output_loading_info") else model

    models.from_pretrained = classmethod(from_pretrained)
    transformers.logging.set_verbosity_error()  # no reports on unused heads
    try:
        yield
    finally:
        models.from_pretrained = original
        transformers.logging.set_verbosity(verbosity)


def transformer(repository: Repository, placement: Placement) -> Any:
    """The model without its head, with any adapter in it."""
    load = _adapted if repository.library == "peft" else _plain
    return load(repository, placement.keywords).to(placement.device).eval()


def _plain(repository: Repository, keywords: dict[str, Any]) -> Any:
    transformers = library("transformers")
    config = transformers.AutoConfig.from_pretrained(repository.location, trust_remote_code=False)
    saved_as: Any = getattr(transformers, (config.architectures or [""])[0], None)
    usual = transformers.MODEL_MAPPING.get(type(config), None)
    # One kind of config can serve two models whose weights have different names, as with DPR's two encoders.
    prefixes = {getattr(own, "base_model_prefix", None) for own in (saved_as, usual)}
    is_another_body = None not in prefixes and len(prefixes) > 1 and "For" not in saved_as.__name__
    kind = saved_as if is_another_body else transformers.AutoModel
    return kind.from_pretrained(repository.location, trust_remote_code=False, **keywords)


def _adapted(repository: Repository, keywords: dict[str, Any]) -> Any:
    peft = library("peft")
    config = peft.PeftConfig.from_pretrained(repository.location)
    require(
        not config.is_prompt_learning,
        f"{repository.location} learns prompts, which this command cannot apply. Load it in Python and use "
        "compare_models.",
    )
    # An adapter's weights are named for the class that it was trained in, and would be ignored in any other.
    automatic = getattr(peft, _ADAPTED.get(config.task_type, "AutoPeftModel"))
    adapted = automatic.from_pretrained(repository.location, trust_remote_code=False, **keywords)
    return adapted.get_base_model().base_model


def sentence_transformer(repository: Repository, placement: Placement) -> Any:
    """An adapter of a sentence-transformers model keeps that model's pooling."""
    home = repository if repository.library == "sentence_transformers" else repository.base
    assert home
    # Loaded as another kind, a model would lose its own modules, and be pooled by its mean.
    kind = home.settings("config_sentence_transformers.json").get("model_type", "SentenceTransformer")
    require(
        kind in ("SentenceTransformer", "SparseEncoder"),
        f"{home.location} is a {kind}, which gives no single vector for a text. To compare its layers, load it in "
        "Python and use compare_models.",
    )
    model = getattr(library("sentence_transformers"), kind)(
        home.location, device=str(placement.device), trust_remote_code=False, model_kwargs=placement.keywords
    )
    if home is not repository:
        model[0].model = transformer(repository, placement)
        if repository.has("tokenizer_config.json"):  # it may have added tokens
            limit = model.max_seq_length
            model[0].processor = library("transformers").AutoTokenizer.from_pretrained(repository.location)
            model.max_seq_length = limit
    elif repository.base:  # the report on that load was about the adapter alone
        body = model.transformers_model
        base = type(body).from_pretrained(repository.base.location).state_dict()
        for name, weight in body.state_dict().items():
            if base.get(name.replace(".base_layer", ""), weight).isnan().any():
                weight.fill_(torch.nan)
    return model.eval()


def home_of(repository: Repository, file: str) -> str:
    """Where its tokenizer or processor is: an adapter may bring its own."""
    return repository.base.location if repository.base and not repository.has(file) else repository.location
