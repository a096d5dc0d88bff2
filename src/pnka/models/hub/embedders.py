"""Loads a model with its own tokenizer or preprocessing, as a function to the embedding that it is meant to give.

No code that comes with a model is ever run.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from pnka.errors import InputError, require
from pnka.models.capture.pooling import pool
from pnka.models.hub.sources import Kind, Source, library

_NO_LIMIT = 10**6  # tokenizers without a limit report a huge one
_ADAPTED = {
    "CAUSAL_LM": "AutoPeftModelForCausalLM",
    "FEATURE_EXTRACTION": "AutoPeftModelForFeatureExtraction",
    "QUESTION_ANS": "AutoPeftModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoPeftModelForSeq2SeqLM",
    "SEQ_CLS": "AutoPeftModelForSequenceClassification",
    "TOKEN_CLS": "AutoPeftModelForTokenClassification",
}


@dataclass(frozen=True)
class Embedder:
    """`embed` takes B texts or pictures to (B, d). `compared` says in words what that is, once it has run."""

    embed: Callable[[list[Any]], Tensor]
    compared: dict[str, str] = field(default_factory=dict)


def load(source: Source, kind: Kind, items: list[Any], device: torch.device) -> Embedder:
    with _loading(source):
        if source.library == "sentence_transformers":
            return _sentence_transformer(source, items, device)
        if source.library == "timm":
            return _timm(source, device)
        model, missing, home = _adapted(source) if source.library == "peft" else _transformer(source)
        # Checkpoints often lack a pooler or a decoder, which are then not used.
        random = sorted(
            name for name in missing if not {"pooler", "decoder", "masked_spec_embed"} & set(name.split("."))
        )
        if random:
            raise InputError(
                f"{source.location} lacks {len(random)} weights, such as {random[0]}, which would be random"
            )
        model = model.to(device).eval()
        if kind == "texts":
            return _text_transformer(model, home, items)
        return _image_transformer(model, home, has_pooler=not any("pooler" in name for name in missing))


@contextmanager
def _loading(source: Source) -> Iterator[None]:
    """Without the libraries' reports on unused heads, and with one line for whatever they raise."""
    library(source.library)
    logging = library("transformers").logging if source.library != "timm" else None
    verbosity = logging.get_verbosity() if logging else None
    try:
        if logging:
            logging.set_verbosity_error()
        yield
    except InputError:
        raise
    except Exception as error:
        require(
            "trust_remote_code" not in str(error),
            f"{source.location} needs code of its own, which this command never runs. If you trust it, load it in "
            "Python and use compare_models.",
        )
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{source.library} could not load {source.location}: {cause}") from None
    finally:
        if logging:
            logging.set_verbosity(verbosity)


def _sentence_transformer(source: Source, texts: list[str], device: torch.device) -> Embedder:
    kind = library("sentence_transformers").SentenceTransformer
    model = kind(source.location, device=str(device), trust_remote_code=False)
    compared = {"embedding": "the sentence embedding"}
    if callable(tokenizer := getattr(model, "tokenizer", None)):
        _require_vocabulary(tokenizer, source.location)
        compared |= _truncation(tokenizer, texts, model.max_seq_length)
    return Embedder(
        lambda batch: model.encode(batch, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False),
        compared,
    )


def _timm(source: Source, device: torch.device) -> Embedder:
    timm = library("timm")
    model = timm.create_model(f"{'local-dir' if source.is_local else 'hf-hub'}:{source.location}", pretrained=True)
    model = model.to(device).eval()
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**settings)
    channels, height, width = settings["input_size"]

    def embed(pictures: list[Any]) -> Tensor:
        pixels = torch.stack([transform(picture.convert("L") if channels == 1 else picture) for picture in pictures])
        return model.forward_head(model.forward_features(pixels.to(device)), pre_logits=True)

    return Embedder(embed, {"embedding": "the input of the classifier", "pixels": f"{height} x {width}"})


def _transformer(source: Source) -> tuple[Any, list[str], str]:
    """The model without its head, the weights that its files lack, and where its tokenizer or processor is."""
    automatic = library("transformers").AutoModel
    model, report = automatic.from_pretrained(source.location, trust_remote_code=False, output_loading_info=True)
    return model, list(report["missing_keys"]), source.location


def _adapted(source: Source) -> tuple[Any, list[str], str]:
    """An adapter's weights are named for the class that it was trained in, and would be ignored in any other."""
    peft = library("peft")
    config = peft.PeftConfig.from_pretrained(source.location)
    require(
        not config.is_prompt_learning,
        f"{source.location} learns prompts, which this command cannot apply. Load it in Python and use compare_models.",
    )
    automatic = getattr(peft, _ADAPTED.get(config.task_type, "AutoPeftModel"))
    model = automatic.from_pretrained(source.location, trust_remote_code=False).get_base_model().base_model
    has_own = source.has("tokenizer_config.json") or source.has("preprocessor_config.json")
    return model, [], source.location if has_own else config.base_model_name_or_path


def _text_transformer(model: Any, home: str, texts: list[str]) -> Embedder:
    require("input_ids" in inspect.signature(model.forward).parameters, f"{home} is not a model of text")
    tokenizer = library("transformers").AutoTokenizer.from_pretrained(home, trust_remote_code=False)
    _require_vocabulary(tokenizer, home)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    tokenizer.padding_side = "right"  # so that no token's position depends on its batch
    config, has_towers = model.config.get_text_config(), hasattr(model, "get_text_features")
    positions = getattr(config, "max_position_embeddings", None) or _NO_LIMIT
    limit = min(tokenizer.model_max_length, positions if positions > 0 else _NO_LIMIT)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    # SigLIP reads the last position, and was trained with its texts padded to the full length.
    padding = "max_length" if model.config.model_type.startswith("siglip") else True

    def embed(batch: list[str]) -> Tensor:
        tokens = tokenizer(batch, padding=padding, truncation=True, max_length=limit, return_tensors="pt")
        tokens = tokens.to(model.device)
        if has_towers:
            return model.get_text_features(**tokens).pooler_output
        return pool(encoder(**tokens).last_hidden_state.float(), tokens["attention_mask"].bool(), "mean")

    embedding = "the text tower's projection" if has_towers else "the mean of the last layer's real tokens"
    return Embedder(embed, {"embedding": embedding} | _truncation(tokenizer, texts, limit))


def _require_vocabulary(tokenizer: Any, location: str) -> None:
    """Without its files, transformers builds a tokenizer to which every word is unknown."""
    require(
        len(set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)) > 1,
        f"{location} has no tokenizer. Save the model's own beside it, with tokenizer.save_pretrained().",
    )


def _truncation(tokenizer: Any, texts: list[str], limit: int | None) -> dict[str, str]:
    chunks = (texts[start : start + 1000] for start in range(0, len(texts), 1000))
    limit = limit or _NO_LIMIT
    cut = sum(len(ids) > limit for chunk in chunks for ids in tokenizer(chunk, verbose=False)["input_ids"])
    return {"truncation": f"{cut:,} texts cut to {limit} tokens"} if cut else {}


def _image_transformer(model: Any, home: str, has_pooler: bool) -> Embedder:
    require("pixel_values" in inspect.signature(model.forward).parameters, f"{home} is not a model of images")
    processor = library("transformers").AutoImageProcessor.from_pretrained(home, trust_remote_code=False)
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide random patches
        model.config.mask_ratio = 0.0
    has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
    compared: dict[str, str] = {}

    def embed(pictures: list[Any]) -> Tensor:
        inputs = processor(images=pictures, return_tensors="pt").to(model.device, model.dtype)
        result = model.get_image_features(**inputs) if hasattr(model, "get_text_features") else model(**inputs)
        if has_pooler and result.get("pooler_output") is not None:
            embedding, features = "the pooled output", result.pooler_output.flatten(1)
        elif has_class_token:
            embedding, features = "the last layer's class token", result.last_hidden_state[:, 0]
        else:
            states = result.last_hidden_state
            embedding, features = "the mean of the last layer", states.mean(dim=(2, 3) if states.ndim == 4 else 1)
        compared.update(embedding=embedding, pixels=" x ".join(map(str, inputs["pixel_values"].shape[-2:])))
        return features

    return Embedder(embed, compared)
