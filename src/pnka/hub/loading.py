"""Loads a model whole or not at all. No code that comes with a model is ever run."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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


def transformer(repository: Repository) -> Any:
    """The model without its head, with any adapter in it."""
    if repository.library != "peft":
        return library("transformers").AutoModel.from_pretrained(repository.location, trust_remote_code=False)
    peft = library("peft")
    config = peft.PeftConfig.from_pretrained(repository.location)
    require(
        not config.is_prompt_learning,
        f"{repository.location} learns prompts, which this command cannot apply. Load it in Python and use "
        "compare_models.",
    )
    # An adapter's weights are named for the class that it was trained in, and would be ignored in any other.
    automatic = getattr(peft, _ADAPTED.get(config.task_type, "AutoPeftModel"))
    return automatic.from_pretrained(repository.location, trust_remote_code=False).get_base_model().base_model


def sentence_transformer(repository: Repository, device: torch.device) -> Any:
    """An adapter of a sentence-transformers model keeps that model's pooling."""
    home = repository if repository.library == "sentence_transformers" else repository.base
    assert home
    kind = library("sentence_transformers").SentenceTransformer
    model = kind(home.location, device=str(device), trust_remote_code=False)
    if home is not repository:
        model[0].model = transformer(repository).to(device)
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
