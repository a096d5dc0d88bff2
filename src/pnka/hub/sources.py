"""Finds a model's files, on the hub or in a folder, and tells from them which library it is for."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pnka.errors import InputError, require, warn

Medium = Literal["texts", "images"]
# A name without an owner is looked for where the library itself would look.
_USUAL_OWNER = {"texts": "sentence-transformers", "images": "timm"}
# The libraries do without these if a request fails, and then tokenize or pool in another way.
_SETTINGS = {
    "texts": ("tokenizer_config.json",),
    "images": ("preprocessor_config.json",),
    "sentence_transformers": ("sentence_bert_config.json", "config_sentence_transformers.json"),
}


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"Hugging Face models need {name} ({error}). Install it with: pip install 'pnka[hub]'"
        ) from None


@dataclass(frozen=True)
class Repository:
    """A model's files.

    Attributes:
        location: An absolute folder, which no library can take for a name on the hub, or such a name.
        library: The module that loads it.
        revision: The hub's commit; None for a folder.
        base: The model that an adapter adapts.
    """

    location: str
    library: str
    revision: str | None
    base: "Repository | None"

    def has(self, file: str) -> bool:
        return _file(self.location, file, self.revision) is not None

    def settings(self, file: str) -> dict[str, Any]:
        """What a JSON file of the model holds. Empty if there is no such file."""
        path = _file(self.location, file, self.revision)
        return {} if path is None else _json(path, dict)

    def has_only_onnx_weights(self) -> bool:
        """For a message, so a hub that does not answer means no."""
        if self.revision is None:
            files = [path.name for path in Path(self.location).rglob("*")]
        else:
            try:
                files = library("huggingface_hub").list_repo_files(self.location, revision=self.revision)
            except Exception:
                return False
        endings = {Path(name).suffix for name in files}
        return ".onnx" in endings and endings.isdisjoint([".safetensors", ".bin"])

    @property
    def facts(self) -> dict[str, str]:
        own = {"model": self.location, "revision": self.revision or "a local folder"}
        return own | {f"base {key}": value for key, value in (self.base.facts if self.base else {}).items()}


def find(name: str, medium: Medium) -> Repository:
    is_bare = "/" not in name and not Path(name).expanduser().exists() and not name.startswith((".", "~"))
    return (_repository(f"{_USUAL_OWNER[medium]}/{name}", medium) if is_bare else None) or _named(name, medium)


def _named(name: str, medium: Medium, revision: str | None = None) -> Repository:
    folder = Path(name).expanduser()
    if folder.is_dir():
        found = _repository(str(folder.absolute()), medium)
        fault = "holds no model: it has no config.json, modules.json or adapter_config.json"
    else:
        is_name = not folder.exists() and not name.startswith((".", "/", "~")) and name.count("/") < 2
        require(is_name, f"{name} is not a model's folder. Give the folder that holds its config.json.")
        found = _repository(name, medium, revision)
        fault = (
            "is neither a folder nor a model that Hugging Face gives out. Check the name (owner/model); a private or "
            "gated model needs `hf auth login`."
        )
    if found is None:
        raise InputError(f"{name} {fault}")
    return found


def _repository(location: str, medium: Medium, revision: str | None = None) -> Repository | None:
    modules = _file(location, "modules.json", revision) if medium == "texts" else None
    adapter = _file(location, "adapter_config.json", revision)
    if not (config := modules or adapter or _file(location, "config.json", revision)):
        return None
    if modules or adapter:
        loader = "sentence_transformers" if modules else "peft"
    else:
        loader = "timm" if "architecture" in _json(config, dict) else "transformers"
    require(loader != "timm" or medium == "images", f"{location} is a model of images. Use --images.")
    is_local, base = Path(location).is_dir(), None
    if adapter:
        adapted = _json(adapter, dict)
        require(adapted.get("base_model_name_or_path"), f"{adapter} names no base_model_name_or_path. Fill it in.")
        base = _named(adapted["base_model_name_or_path"], medium, adapted.get("revision"))
    if not is_local and loader != "timm":
        parts = [part["path"] for part in _json(modules, list) if part.get("path")] if modules else []
        for name in (*_SETTINGS[medium], *_SETTINGS.get(loader, ()), *(f"{part}/config.json" for part in parts)):
            _file(location, name, revision)  # the libraries then find it in the cache
    return Repository(location, loader, None if is_local else config.parent.name, base)


def _json(path: Path, kind: type) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    require(isinstance(content, kind), f"{path} is not a model's configuration in JSON")
    return content


def _file(location: str, name: str, revision: str | None) -> Path | None:
    """None only if the file is known not to exist. A passing failure must not make a model one of another kind."""
    if Path(location).is_dir():
        return Path(location, name) if Path(location, name).is_file() else None
    hub = library("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(location, name, revision=revision))
    except (hub.errors.RemoteEntryNotFoundError, hub.errors.RepositoryNotFoundError, hub.errors.HFValidationError):
        return None
    except Exception as error:  # some versions of the library let their HTTP client's own errors through
        cause: Any = error.__cause__ if isinstance(error, hub.errors.LocalEntryNotFoundError) else error
        is_known_absent = hub.try_to_load_from_cache(location, name, revision=revision) is hub._CACHED_NO_EXIST
        status = getattr(getattr(cause, "response", None), "status_code", None)
        is_withheld = status in (401, 403) and (name == "config.json" or not _file(location, "config.json", revision))
        if is_known_absent or is_withheld or status == 404:
            return None
        if hub.is_offline_mode():
            if name == "modules.json" and isinstance(hub.try_to_load_from_cache(location, "config.json"), str):
                warn(
                    f"The offline cache does not show whether {location} has a pooling of its own, in modules.json, "
                    "and it is loaded without. Run once with a connection."
                )
            return None
        reason = str(cause or error).strip().partition("\n")[0]
        raise InputError(
            f"Hugging Face did not give out {name} of {location} ({reason}). Try again, or give a local folder. If the "
            "whole model is in the cache, set HF_HUB_OFFLINE=1."
        ) from None
