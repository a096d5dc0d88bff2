"""A model with its own tokenizer or preprocessing, as plain functions of a list of texts or pictures."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from pnka.capture.pooling import pool
from pnka.errors import require, warn
from pnka.hub import loading
from pnka.hub.loading import Placement
from pnka.hub.sources import Repository, library
from pnka.points.groups import TOKENS, TRUNCATED

Embed: TypeAlias = Callable[[list[Any]], Tensor]
_NO_LIMIT = 10**6  # tokenizers without a limit report a huge one
_TEXTS_AT_ONCE = 1000
_SENTENCE = "the sentence embedding"


@dataclass(frozen=True)
class Embedder:
    """A loaded model.

    Attributes:
        model: The module whose layers can be named.
        states: Runs it, and gives its last layer before any pooling.
        embeddings: By their descriptions, the ways to (B, d). The first is the one that its publisher meant.
        facts: What is needed to load and run it again.
        architecture: transformers' name for it.
        lengths: Columns that give each text's length in tokens and, if any was, whether it was cut.
    """

    model: nn.Module
    states: Embed
    embeddings: dict[str, Embed]
    facts: dict[str, str] = field(default_factory=dict)
    architecture: str | None = None
    tokenizer: Any = None
    lengths: dict[str, list[Any]] = field(default_factory=dict)


@torch.no_grad()
def of_texts(
    repository: Repository, placement: Placement, texts: list[str], prompt: str | None, max_length: int | None
) -> Embedder:
    """With `prompt` None, the model's default prompt, if it has one."""
    with loading.loading(repository) as missing:
        if "sentence_transformers" in (repository.library, repository.base and repository.base.library):
            embedder = _sentence_transformer(repository, placement, texts, prompt, max_length)
        else:
            embedder = _text_transformer(repository, placement, texts, prompt or "", max_length)
        return _checked(embedder, repository, missing, min(texts, key=len))


@torch.no_grad()
def of_images(repository: Repository, placement: Placement, sample: Any) -> Embedder:
    with loading.loading(repository) as missing:
        if repository.library == "timm":
            return _checked(_timm(repository, placement), repository, missing, sample)
        return _checked(_image_transformer(repository, placement, sample, missing), repository, missing, sample)


def _checked(embedder: Embedder, repository: Repository, missing: list[str], sample: Any) -> Embedder:
    if missing:
        first = min(missing, key=lambda name: "pooler" in name)
        require(
            next(iter(embedder.embeddings.values()))([sample]).isfinite().all(),
            f"{repository.location} lacks {len(missing)} weights, such as {first}, which would be random",
        )
    dtypes = dict.fromkeys(str(weight.dtype).removeprefix("torch.") for weight in embedder.model.parameters())
    embedder.facts.update(repository.facts, dtype=" and ".join(dtypes))
    return embedder


def like_for_like(embedders: Sequence[Embedder], names: Sequence[str]) -> list[str]:
    """Which of its embeddings each is to give: models of one architecture give the same kind, if they all have it."""
    chosen = []
    for embedder in embedders:
        kin = [other for other in embedders if other.architecture and other.architecture == embedder.architecture]
        shared = [kind for kind in embedder.embeddings if all(kind in other.embeddings for other in kin)]
        chosen.append([*shared, *embedder.embeddings][0])
    for other, name, kind in zip(embedders, names, chosen, strict=True):
        is_kin = other.architecture and other.architecture == embedders[0].architecture
        if is_kin and kind != chosen[0]:
            warn(
                f"{names[0]} gives {chosen[0]}, and {name}, of the same architecture, gives {kind}. That alone can "
                "lower the scores. With --pooling mean, both give the mean of their last layer."
            )
    return chosen


def _sentence_transformer(
    repository: Repository, placement: Placement, texts: list[str], prompt: str | None, max_length: int | None
) -> Embedder:
    model = loading.sentence_transformer(repository, placement)
    configured = ", ".join(f"{name} {text!r}" for name, text in model.prompts.items() if text)
    if prompt is None and configured and not model.default_prompt_name:
        warn(f"{repository.location} has the prompts {configured}, and none is used. Give one with --prompt, or ''.")
    prompt = model.prompts.get(model.default_prompt_name, "") if prompt is None else prompt
    facts = {"prompt": repr(prompt) if prompt else "none"} | ({"configured prompts": configured} if configured else {})
    if poolings := [str(part.pooling_mode) for part in model if hasattr(part, "pooling_mode")]:
        facts["own pooling"] = ", ".join(poolings)
    body, tokenizer = model.transformers_model, getattr(model, "tokenizer", None)
    lengths: dict[str, list[Any]] = {}
    if body is not None and callable(tokenizer):
        _require_vocabulary(tokenizer, repository.location)
        model.max_seq_length = limit = _token_limit(body, model.max_seq_length, max_length, repository)
        lengths = _lengths(tokenizer, prompt, texts, limit)
        facts |= _truncation(lengths, limit)
    else:
        require(max_length is None, f"{repository.location} reads texts of any length. Leave out --max-length.")

    def states(batch: list[str]) -> Tensor:
        inputs = model.preprocess(batch, prompt=prompt)
        return model(library("sentence_transformers").util.batch_to_device(inputs, model.device))["token_embeddings"]

    def embed(batch: list[str]) -> Tensor:
        vectors = model.encode(
            batch, prompt=prompt, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False
        )
        return vectors.to_dense()

    return Embedder(model, states, {_SENTENCE: embed}, facts, body and body.config.model_type, tokenizer, lengths)


def _text_transformer(
    repository: Repository, placement: Placement, texts: list[str], prompt: str, max_length: int | None
) -> Embedder:
    model = loading.transformer(repository, placement)
    home = loading.home_of(repository, "tokenizer_config.json")
    require("input_ids" in inspect.signature(model.forward).parameters, f"{home} is not a model of text")
    tokenizer = library("transformers").AutoTokenizer.from_pretrained(home, trust_remote_code=False)
    _require_vocabulary(tokenizer, home)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    tokenizer.padding_side = "right"  # so that no token's position depends on its batch
    limit = _token_limit(model, tokenizer.model_max_length, max_length, repository)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    encode = getattr(model, "get_text_features", encoder)
    # SigLIP reads the last position, and was trained with its texts padded to the full length.
    padding = "max_length" if model.config.model_type.startswith("siglip") else True

    def run(batch: list[str]) -> tuple[Any, Any]:
        prompted = [prompt + text for text in batch]
        tokens = tokenizer(prompted, padding=padding, truncation=True, max_length=limit, return_tensors="pt")
        return encode(**tokens.to(placement.device)), tokens

    def states(batch: list[str]) -> Tensor:
        return run(batch)[0].last_hidden_state

    def pooled(batch: list[str]) -> Tensor:
        return run(batch)[0].pooler_output

    def mean(batch: list[str]) -> Tensor:
        result, tokens = run(batch)
        return pool(result.last_hidden_state.float(), tokens["attention_mask"].bool(), "mean")

    embeddings: dict[str, Embed] = {"the mean of the last layer's real tokens": mean}
    if encode is not encoder:
        embeddings = {"the text tower's projection": pooled}
    elif "last_hidden_state" not in run([min(texts, key=len)])[0]:  # as from DPR's encoders
        embeddings = {"the pooled output": pooled}
    lengths = _lengths(tokenizer, prompt, texts, limit)
    facts = {"prompt": repr(prompt) if prompt else "none"} | _truncation(lengths, limit)
    return Embedder(model, states, embeddings, facts, model.config.model_type, tokenizer, lengths)


def _require_vocabulary(tokenizer: Any, location: str) -> None:
    """Without its files, transformers builds a tokenizer to which every word is unknown."""
    require(
        len(set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)) > 1,
        f"{location} has no tokenizer. Save the model's own beside it, with tokenizer.save_pretrained().",
    )


def _token_limit(model: Any, stated: int | None, asked: int | None, repository: Repository) -> int:
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    for name, table in model.named_modules():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            positions = len(table.weight) - table.padding_idx - 1  # RoBERTa's positions begin after that of padding
    positions = positions if positions > 0 else _NO_LIMIT
    require((asked or 0) <= positions, f"{repository.location} reads at most {positions} tokens. Lower --max-length.")
    return asked or min(stated or _NO_LIMIT, positions)


def _lengths(tokenizer: Any, prompt: str, texts: list[str], limit: int) -> dict[str, list[Any]]:
    special = tokenizer.num_special_tokens_to_add()
    needed = len(tokenizer(prompt, add_special_tokens=False)["input_ids"]) + special + 1
    require(limit >= needed, f"{limit} tokens leave no room for a text. --max-length must be at least {needed}.")
    counts: list[int] = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        prompted = [prompt + text for text in texts[start : start + _TEXTS_AT_ONCE]]
        counts += map(len, tokenizer(prompted, verbose=False)["input_ids"])
    are_cut = [count > limit for count in counts]
    return {TOKENS: counts, TRUNCATED: are_cut} if any(are_cut) else {TOKENS: counts}


def _truncation(lengths: dict[str, list[Any]], limit: int) -> dict[str, str]:
    facts = {"max length": f"{limit} tokens"} if limit < _NO_LIMIT else {}
    if TRUNCATED in lengths:
        facts["truncation"] = f"{sum(lengths[TRUNCATED]):,} texts cut to {limit} tokens"
    return facts


def _timm(repository: Repository, placement: Placement) -> Embedder:
    timm, place = library("timm"), "hf-hub" if repository.revision else "local-dir"
    model = timm.create_model(f"{place}:{repository.location}", pretrained=True).to(*placement).eval()
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**settings)
    channels, height, width = settings["input_size"]

    def states(pictures: list[Any]) -> Tensor:
        pixels = torch.stack([transform(picture.convert("L") if channels == 1 else picture) for picture in pictures])
        return model.forward_features(pixels.to(*placement))

    def embed(pictures: list[Any]) -> Tensor:
        return model.forward_head(states(pictures), pre_logits=True)

    return Embedder(model, states, {"the input of the classifier": embed}, {"pixels": f"{height} x {width}"})


def _image_transformer(repository: Repository, placement: Placement, sample: Any, missing: list[str]) -> Embedder:
    model = loading.transformer(repository, placement)
    home = loading.home_of(repository, "preprocessor_config.json")
    require("pixel_values" in inspect.signature(model.forward).parameters, f"{home} is not a model of images")
    processor = library("transformers").AutoImageProcessor.from_pretrained(home, trust_remote_code=False)
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide random patches
        model.config.mask_ratio = 0.0
    encode = model.get_image_features if hasattr(model, "get_text_features") else model

    def run(pictures: list[Any]) -> Any:
        return encode(**processor(images=pictures, return_tensors="pt").to(placement.device, model.dtype))

    def mean(pictures: list[Any]) -> Tensor:
        states = run(pictures).last_hidden_state
        return states.mean(dim=(2, 3) if states.ndim == 4 else 1)

    embeddings: dict[str, Embed] = {}
    pooled = run([sample]).get("pooler_output")
    if pooled is not None and (pooled.isfinite().all() or not any("pooler" in name for name in missing)):
        embeddings["the pooled output"] = lambda pictures: run(pictures).pooler_output.flatten(1)
    if any(name.endswith("cls_token") for name, _ in model.named_parameters()):
        embeddings["the last layer's class token"] = lambda pictures: run(pictures).last_hidden_state[:, 0]
    embeddings["the mean of the last layer"] = mean
    pixels = processor(images=[sample], return_tensors="pt")["pixel_values"].shape[-2:]
    facts = {"pixels": " x ".join(map(str, pixels))}
    return Embedder(model, lambda pictures: run(pictures).last_hidden_state, embeddings, facts, model.config.model_type)
