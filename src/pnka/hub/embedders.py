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
from pnka.hub.sources import Repository, library

Embed: TypeAlias = Callable[[list[Any]], Tensor]
_NO_LIMIT = 10**6  # tokenizers without a limit report a huge one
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
    """

    model: nn.Module
    states: Embed
    embeddings: dict[str, Embed]
    facts: dict[str, str] = field(default_factory=dict)
    architecture: str | None = None
    tokenizer: Any = None


@torch.no_grad()
def of_texts(
    repository: Repository, device: torch.device, texts: list[str], prompt: str | None, max_length: int | None
) -> Embedder:
    """With `prompt` None, the model's default prompt, if it has one."""
    with loading.loading(repository) as missing:
        if "sentence_transformers" in (repository.library, repository.base and repository.base.library):
            embedder = _sentence_transformer(repository, device, texts, prompt, max_length)
        else:
            embedder = _text_transformer(repository, device, texts, prompt or "", max_length)
        return _checked(embedder, repository, missing, min(texts, key=len))


@torch.no_grad()
def of_images(repository: Repository, device: torch.device, sample: Any) -> Embedder:
    with loading.loading(repository) as missing:
        if repository.library == "timm":
            return _checked(_timm(repository, device), repository, missing, sample)
        return _checked(_image_transformer(repository, device, sample, missing), repository, missing, sample)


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
    repository: Repository, device: torch.device, texts: list[str], prompt: str | None, max_length: int | None
) -> Embedder:
    model = loading.sentence_transformer(repository, device)
    configured = ", ".join(f"{name} {text!r}" for name, text in model.prompts.items() if text)
    if prompt is None and configured and not model.default_prompt_name:
        warn(f"{repository.location} has the prompts {configured}, and none is used. Give one with --prompt, or ''.")
    prompt = model.prompts.get(model.default_prompt_name, "") if prompt is None else prompt
    facts = {"prompt": repr(prompt) if prompt else "none"} | ({"configured prompts": configured} if configured else {})
    if poolings := [str(part.pooling_mode) for part in model if hasattr(part, "pooling_mode")]:
        facts["own pooling"] = ", ".join(poolings)
    body, tokenizer = model.transformers_model, getattr(model, "tokenizer", None)
    if body is not None and callable(tokenizer):
        _require_vocabulary(tokenizer, repository.location)
        model.max_seq_length = limit = _token_limit(body, model.max_seq_length, max_length, repository)
        facts |= _truncation(tokenizer, prompt, texts, limit)
    else:
        require(max_length is None, f"{repository.location} reads texts of any length. Leave out --max-length.")

    def states(batch: list[str]) -> Tensor:
        inputs = library("sentence_transformers").util.batch_to_device(model.preprocess(batch, prompt=prompt), device)
        return model(inputs)["token_embeddings"]

    def embed(batch: list[str]) -> Tensor:
        return model.encode(
            batch, prompt=prompt, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False
        )

    return Embedder(model, states, {_SENTENCE: embed}, facts, body and body.config.model_type, tokenizer)


def _text_transformer(
    repository: Repository, device: torch.device, texts: list[str], prompt: str, max_length: int | None
) -> Embedder:
    model = loading.transformer(repository).to(device).eval()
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
        tokens = tokenizer(prompted, padding=padding, truncation=True, max_length=limit, return_tensors="pt").to(device)
        return encode(**tokens), tokens

    def mean(batch: list[str]) -> Tensor:
        result, tokens = run(batch)
        return pool(result.last_hidden_state.float(), tokens["attention_mask"].bool(), "mean")

    embeddings: dict[str, Embed] = {"the mean of the last layer's real tokens": mean}
    if encode is not encoder:
        embeddings = {"the text tower's projection": lambda batch: run(batch)[0].pooler_output}
    facts = {"prompt": repr(prompt) if prompt else "none"} | _truncation(tokenizer, prompt, texts, limit)
    kind = model.config.model_type
    return Embedder(model, lambda batch: run(batch)[0].last_hidden_state, embeddings, facts, kind, tokenizer)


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


def _truncation(tokenizer: Any, prompt: str, texts: list[str], limit: int) -> dict[str, str]:
    special = tokenizer.num_special_tokens_to_add()
    needed = len(tokenizer(prompt, add_special_tokens=False)["input_ids"]) + special + 1
    require(limit >= needed, f"{limit} tokens leave no room for a text. --max-length must be at least {needed}.")
    chunks = ([prompt + text for text in texts[start : start + 1000]] for start in range(0, len(texts), 1000))
    cut = sum(len(ids) > limit for chunk in chunks for ids in tokenizer(chunk, verbose=False)["input_ids"])
    facts = {"max length": f"{limit} tokens"} if limit < _NO_LIMIT else {}
    return facts | ({"truncation": f"{cut:,} texts cut to {limit} tokens"} if cut else {})


def _timm(repository: Repository, device: torch.device) -> Embedder:
    timm, place = library("timm"), "hf-hub" if repository.revision else "local-dir"
    model = timm.create_model(f"{place}:{repository.location}", pretrained=True).to(device).eval()
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**settings)
    channels, height, width = settings["input_size"]

    def states(pictures: list[Any]) -> Tensor:
        pixels = torch.stack([transform(picture.convert("L") if channels == 1 else picture) for picture in pictures])
        return model.forward_features(pixels.to(device))

    def embed(pictures: list[Any]) -> Tensor:
        return model.forward_head(states(pictures), pre_logits=True)

    return Embedder(model, states, {"the input of the classifier": embed}, {"pixels": f"{height} x {width}"})


def _image_transformer(repository: Repository, device: torch.device, sample: Any, missing: list[str]) -> Embedder:
    model = loading.transformer(repository).to(device).eval()
    home = loading.home_of(repository, "preprocessor_config.json")
    require("pixel_values" in inspect.signature(model.forward).parameters, f"{home} is not a model of images")
    processor = library("transformers").AutoImageProcessor.from_pretrained(home, trust_remote_code=False)
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide random patches
        model.config.mask_ratio = 0.0
    encode = model.get_image_features if hasattr(model, "get_text_features") else model

    def run(pictures: list[Any]) -> Any:
        return encode(**processor(images=pictures, return_tensors="pt").to(device, model.dtype))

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
