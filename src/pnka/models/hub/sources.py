"""Finds a model's files, on the hub or in a folder, and tells from them which library it is for."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pnka.errors import InputError, require

Kind = Literal["texts", "images"]
# A name without an owner is looked for where the library itself would look.
_USUAL_OWNER = {"texts": "sentence-transformers", "images": "timm"}


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"compare-models needs {name} ({error}). Install it with: pip install 'pnka[hub]'") from None


@dataclass(frozen=True)
class Source:
    """`location` is a folder or a name on the hub, and `library` the module that loads it."""

    location: str
    library: str

    @property
    def is_local(self) -> bool:
        return Path(self.location).is_dir()

    def has(self, file: str) -> bool:
        return _file(self.location, file) is not None


def find(name: str, kind: Kind) -> Source:
    folder = Path(name).expanduser()
    if folder.is_dir():
        found = _library_of(str(folder), kind)
        require(found, f"{name} holds no model: it has no config.json, modules.json or adapter_config.json")
        return Source(str(folder), found)
    is_name = not folder.exists() and not name.startswith((".", "/", "~")) and name.count("/") < 2
    require(is_name, f"{name} is not a model's folder. Give the folder that holds its config.json.")
    for location in [name] if "/" in name else [f"{_USUAL_OWNER[kind]}/{name}", name]:
        if found := _library_of(location, kind):
            return Source(location, found)
    raise InputError(
        f"{name} is neither a folder nor a model that Hugging Face gives out. Check the name (owner/model) and the "
        "connection; a private or gated model needs `hf auth login`."
    )


def _library_of(location: str, kind: Kind) -> str:
    if kind == "texts" and _file(location, "modules.json"):
        return "sentence_transformers"
    if _file(location, "adapter_config.json"):
        return "peft"
    if not (config := _file(location, "config.json")):
        return ""
    try:
        is_timm = "architecture" in json.loads(config.read_bytes())
    except (ValueError, TypeError):
        raise InputError(f"{config} is not a model's configuration in JSON") from None
    require(kind == "images" or not is_timm, f"{location} is a model of images. Use --images.")
    return "timm" if is_timm else "transformers"


def _file(location: str, name: str) -> Path | None:
    if Path(location).is_dir():
        return Path(location, name) if Path(location, name).is_file() else None
    hub = library("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(location, name))
    except (hub.errors.EntryNotFoundError, hub.errors.HFValidationError):
        return None
    except hub.errors.HfHubHTTPError as error:
        # Were a passing failure taken for a missing file, the model would be loaded as another kind.
        if error.response.status_code in (401, 403, 404):
            return None
        raise InputError(f"Hugging Face did not give out {name} of {location}: {error}") from None
