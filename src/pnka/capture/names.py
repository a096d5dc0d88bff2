"""From what a user calls a layer to the modules that it means."""

import difflib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from torch import fx, jit, nn

from pnka.capture.layers import Layer
from pnka.errors import InputError, require

# What torch.compile, DataParallel, FSDP and checkpointing put into the names of the modules that they wrap.
WRAPPERS = ("_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)


def resolve(layers: list[Layer], model: nn.Module, title: str) -> list[tuple[str, Layer]]:
    """For each match of each of `layers`: a label, as short as the name asked for, and the layer by its full name."""
    modules = dict(model.named_modules(remove_duplicate=False))
    resolved = []
    for layer in layers:
        for full_name, short_name in _matches(layer.name, modules, title).items():
            if full_name or layer.input:
                _require_visible(modules[full_name], model, title)
            require(
                not isinstance(modules[full_name], _CONTAINERS),
                f"Layer {full_name!r} of {title} only holds other layers. Name one, or all with '{full_name}.*'.",
            )
            label = str(replace(layer, name=short_name))
            resolved.append((label, replace(layer, name=full_name)))
    return resolved


def without_wrappers(name: str) -> list[str]:
    """The parts of a dotted name, other than those that wrappers have added."""
    return [part for part in name.split(".") if part not in WRAPPERS]


def _matches(pattern: str, modules: Mapping[str, nn.Module], title: str) -> dict[str, str]:
    """The full name of each module that `pattern` means, with the ending of it that matched."""
    if pattern in modules:
        return {pattern: pattern}
    by_prefix = _matches_by_prefix(pattern, modules)
    if not by_prefix:
        _require_visible(modules[""], modules[""], title)
        raise InputError(_no_such_layer(pattern, modules, title))
    # PEFT's prefix comes before the base model's own names, which then match as they would without it.
    for known in ("", "base_model.model", "base_model"):
        if known in by_prefix:
            return by_prefix[known]
    first_names = [next(iter(names)) for names in by_prefix.values()]
    examples = ", ".join(map(repr, first_names[:3]))
    require(len(by_prefix) == 1, f"{pattern!r} could mean several layers of {title}, such as {examples}. Say which.")
    return next(iter(by_prefix.values()))


def _matches_by_prefix(pattern: str, modules: Mapping[str, nn.Module]) -> dict[str, dict[str, str]]:
    """The modules whose names end in `pattern`, grouped by what comes before that ending."""
    wanted = without_wrappers(pattern)
    by_prefix: dict[str, dict[str, str]] = {}
    for name, module in modules.items():
        is_wrapped = name.rpartition(".")[2] in WRAPPERS  # its wrapper matches in its place
        if not name or is_wrapped:
            continue
        parts = without_wrappers(name)
        prefix, ending = parts[: -len(wanted)], parts[-len(wanted) :]
        fits = len(ending) == len(wanted) and all(map(fnmatchcase, ending, wanted))
        is_container_by_wildcard = isinstance(module, _CONTAINERS) and ending != wanted
        if fits and not is_container_by_wildcard:
            by_prefix.setdefault(".".join(prefix), {})[name] = ".".join(ending)
    return by_prefix


def _no_such_layer(pattern: str, modules: Mapping[str, nn.Module], title: str) -> str:
    names = [name for name in modules if name]
    nearest = difflib.get_close_matches(pattern, names, n=5, cutoff=0)
    is_weight = pattern in dict(modules[""].named_parameters())
    hint = f" That is a weight of the layer {pattern.rpartition('.')[0]!r}." if is_weight else ""
    return f"{title} has no layer {pattern!r}.{hint} The nearest names are: {', '.join(map(repr, nearest))}"


def is_sealed(module: nn.Module) -> bool:
    """Whether it runs as one graph, in which hooks see no layers."""
    if isinstance(module, fx.GraphModule):
        called = (str(node.target) for node in module.graph.nodes if node.op == "call_module")
        return all(name.startswith("_guards") for name in called)
    return isinstance(module, jit.ScriptModule)


def _require_visible(module: nn.Module, model: nn.Module, title: str) -> None:
    if isinstance(module, jit.ScriptModule) or is_sealed(model):
        kind = "TorchScript" if isinstance(module, jit.ScriptModule) else "an exported graph"
        raise InputError(f'{title} is {kind}, which hides its layers. Use layer="", its output, or the original model.')


def possible_heads(modules: Mapping[str, nn.Module], title: str) -> list[Layer]:
    """The candidates for the default layer. The parts of a linear layer, such as LoRA's factors, are not among them."""
    _require_visible(modules[""], modules[""], title)
    linear = [name for name, module in modules.items() if is_linear(module)]
    require(linear, f'{title} has no linear layer to default to. Name one with layer=; "" is its output.')
    inside = tuple(f"{name}." for name in linear)
    return [Layer(name, call=-1, input=True) for name in linear if not name.startswith(inside)]


def main_layers(model: object) -> list[str]:
    """The model's blocks; without any, its children that have weights; without those, its output."""
    if not isinstance(model, nn.Module):
        return [""]
    for name, child in model.named_children():
        if name in WRAPPERS:
            return main_layers(child)
    if blocks := _blocks(model):
        return [name.removeprefix("base_model.model.") for name in blocks]
    with_weights = [
        f"{name}.*" if isinstance(child, _CONTAINERS) else name
        for name, child in model.named_children()
        if next(child.parameters(), None) is not None
    ]
    return with_weights or [""]


def _blocks(model: nn.Module, prefix: str = "") -> list[str]:
    """The outermost modules that a container repeats, such as a transformer's layers or a ResNet's blocks."""
    children = {prefix + name: child for name, child in model.named_children()}
    kinds = Counter(type(child) for child in children.values() if any(child.children()))
    repeats_a_kind = any(count > 1 for count in kinds.values())
    if isinstance(model, nn.ModuleList | nn.Sequential) and repeats_a_kind:
        return list(children)
    return [block for name, child in children.items() for block in _blocks(child, f"{name}.")]


def is_pattern(name: str) -> bool:
    return any(character in name for character in "*?[")


def is_linear(module: nn.Module) -> bool:
    # Quantized and adapted linear layers are not subclasses.
    return isinstance(module, nn.Linear) or type(module).__name__ in ("Linear", "LinearReLU")
