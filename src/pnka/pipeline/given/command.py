"""`pnka study`. Its parser imports nothing heavy, so that help and usage errors are quick."""

import argparse
import logging
import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pnka.compare.command import shown_warnings
from pnka.errors import InputError, printable, require

if TYPE_CHECKING:
    from pnka.pipeline.finished import Finished

_OVERRIDE = re.compile(r"[+~]{0,2}[A-Za-z_][\w./]*=")
_SWITCHES = ("--multirun", "--as-given")  # flags without a value


def add_study(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_study, usage_error=parser.error)
    parser.description = (
        "Run the paper's studies on two or more classifiers, which pair off in order. Further settings are overrides, "
        "such as data_dir=DIR, dataset.test_size=3000, perturbation.attack.steps=10 and executor=slurm."
    )
    parser.add_argument(
        "--model",
        required=True,
        nargs="+",
        action="extend",
        metavar="MODULE:CALLABLE",
        help="builds the model: one for all checkpoints, or one for each; MODULE may be in the current folder",
    )
    parser.add_argument("--checkpoints", required=True, nargs="+", action="extend", type=Path, metavar="FILE")
    parser.add_argument("--data", required=True, metavar="cifar10|cifar100|FOLDER", help="a folder of class folders")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="where to write report.html and the rest"
    )
    for name in ("mean", "std"):
        words = "of each channel, to normalize by: once, or once for each checkpoint (default: pixels in [0, 1])"
        parser.add_argument(f"--{name}", nargs="+", action="append", metavar="VALUE", help=words)
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="columns to relate to the scores, by image")
    parser.add_argument("--encoding", metavar="NAME", help="of a table that is not Unicode (default: a guess)")
    parser.add_argument("--layer", metavar="NAME", help="study this module's output (default: the last linear's input)")
    parser.add_argument("--note", action="append", default=[], metavar="TEXT", help="a remark to open the report with")
    parser.add_argument(
        "--omit",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="keep these columns, id or pictures off the pages and figures",
    )
    parser.add_argument(
        "--as-given", action="store_true", help="go on even if the normalization or the order of classes seems wrong"
    )
    parser.add_argument("--arguments", default="{}", metavar="YAML", help="for CALLABLE, as in '{num_classes: 10}'")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over settings, as in kernel.name=linear,rbf, into --out"
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")


def overrides_first(arguments: list[str]) -> list[str]:
    """Reordered so that a flag that takes several values cannot swallow the overrides after it."""

    def is_override(previous: str, argument: str) -> bool:
        is_value = previous.startswith("--") and "=" not in previous and previous not in _SWITCHES
        # Lightning calls its checkpoints epoch=3-step=100.ckpt.
        is_file = Path(argument).is_file() or argument.endswith(".ckpt")
        return bool(_OVERRIDE.match(argument)) and not is_value and not is_file

    chosen = list(map(is_override, ["", *arguments], arguments))
    return [argument for _, argument in sorted(zip(chosen, arguments, strict=True), key=lambda pair: not pair[0])]


def _study(options: argparse.Namespace) -> int:
    builders, means, stds = (_for_each_checkpoint(options, flag) for flag in ("model", "mean", "std"))
    if (options.mean is None) != (options.std is None):
        options.usage_error("--mean and --std go together")
    for stray in (argument for argument in options.overrides if not _OVERRIDE.match(argument)):
        options.usage_error(f"unrecognized argument: {stray}")

    began = time.time()  # the imports count against a time limit
    from pnka.models.external import External
    from pnka.pipeline.given.checkpoints import CheckpointStudy
    from pnka.pipeline.given.intake import StudyOptions
    from pnka.pipeline.given.outline import study_settings

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", stream=sys.stdout)
    logging.getLogger("pnka").setLevel(logging.INFO)
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    arguments = _arguments(options.arguments)
    architectures = []
    for builder, mean, std in zip(builders, means, stds, strict=True):
        name = re.split("[:.]", builder)[-1]
        architectures.append(
            External(name, builder, arguments, mean=_numbers(mean), std=_numbers(std), layer=options.layer)
        )
    wishes = StudyOptions(tuple(options.note), tuple(options.omit), options.as_given)
    study = CheckpointStudy(
        architectures, options.checkpoints, options.data, options.metadata, options.encoding, wishes
    )
    if options.multirun:
        return study.sweep(options.overrides, options.out)
    settings = study_settings(*options.overrides)
    settings.began = began
    with shown_warnings():
        finished = study.run(settings, options.out)
    if finished:
        print(_summary(finished))
    return int(bool(finished and finished.failures))


def _for_each_checkpoint(options: argparse.Namespace, flag: str) -> list[Any]:
    values, count = getattr(options, flag) or [None], len(options.checkpoints)
    if len(values) not in (1, count):
        options.usage_error(f"--{flag} must be given once, or once for each checkpoint")
    return values * (count // len(values))


def _numbers(words: list[str] | None) -> list[float] | None:
    try:
        return None if words is None else [float(number) for number in " ".join(words).replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--mean and --std take numbers, not {' '.join(words or ())}") from None


def _arguments(text: str) -> dict[str, Any]:
    import yaml

    try:
        arguments = yaml.safe_load(text)
    except yaml.YAMLError:
        arguments = None
    require(isinstance(arguments, dict), f"--arguments must look like '{{num_classes: 10}}', not {text!r}")
    return arguments


def _summary(finished: "Finished") -> str:
    claims = finished.claims()
    values = claims["value"].map("{:.3f}".format).where(claims["value"].notna(), "")
    rows = [
        f"{verdict:>15}  {value:>6}  {text}"
        for verdict, value, text in zip(claims.verdict, values, claims.claim, strict=True)
    ]
    compared = finished.outline.remarks["What was compared"]
    return "\n".join(map(printable, ["", *compared, "", *rows]))
