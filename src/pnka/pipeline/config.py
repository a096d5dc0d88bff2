"""From Hydra's config to checked settings."""

from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pnka.errors import InputError
from pnka.pipeline.settings import Settings, validated
from pnka.user_code import import_by_name


def config_folder() -> Path:
    """A checkout's own configs/ comes first: the copy that an editable install makes goes stale."""
    package = Path(__file__).resolve().parents[1]
    checkout = package.parents[1] / "configs"
    return checkout if package.parent.name == "src" and checkout.is_dir() else package / "configs"


def load_settings(*overrides: str) -> Settings:
    """The settings that `pnka reproduce` would use with these overrides."""
    # The caller may be a Hydra application itself, and Hydra keeps one instance for the process.
    shared = GlobalHydra.instance()
    callers, shared.hydra = shared.hydra, None
    try:
        with initialize_config_dir(str(config_folder()), version_base="1.3"):
            return checked(compose("config", [quoted(override) for override in overrides]))
    except HydraException as error:
        raise InputError(explain(error)) from None
    finally:
        GlobalHydra.instance().hydra = callers


def quoted(override: str) -> str:
    """Hydra's grammar takes accents, brackets and parentheses in quotes only, and paths often hold them."""
    key, equals, value = override.partition("=")
    is_folder = key.endswith("_dir")
    if not equals or (_parses(override) and not (is_folder and value.startswith(("[", "{")))):
        return override
    # A comma may separate the values of a sweep, and an opening bracket may start a list.
    if "," in value or value.startswith(("'", '"') if is_folder else ("'", '"', "[", "{")):
        raise InputError(
            f"Cannot read {override}. Close its brackets and quotes, and put each text with accents, brackets or "
            f"commas in quotes that reach pnka, as in \"{key}='a [b], é'\"."
        )
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True


def checked(config: DictConfig) -> Settings:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(explain(error)) from None
    for module in validated(list[str], values.get("plugins"), "plugins"):
        import_by_name(module)  # it registers names that the other settings may use
    return validated(Settings, values)


def explain(error: BaseException) -> str:
    """Hydra's message and its cause, without the parts that are for Hydra's developers."""
    lines = f"{error}\n{error.__cause__ or ''}".split("Config search path:")[0].splitlines()
    noise = ("full_key", "object_type", "reference_type", "To append to your config")
    kept = (line for line in map(str.strip, lines) if line and not line.startswith(noise))
    return " ".join(dict.fromkeys(kept))
