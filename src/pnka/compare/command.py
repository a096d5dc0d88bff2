"""`pnka compare`, and the flags and last step that it shares with `pnka compare-models`.

Nothing heavy is imported until a command runs, so that help and usage errors are immediate.
"""

import argparse
import csv
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pnka.errors import InputError, PnkaWarning, printable
from pnka.formats.reading import NO_ID, Reading
from pnka.saving import require_replaceable
from pnka.user_code import import_by_name

if TYPE_CHECKING:
    from pnka.compare.result import Result
    from pnka.compare.scoring import Scoring

Settings = TypeVar("Settings")
FILES = ("scores.csv", "summary.json", "report.html")
GATE_FAILED = 3
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_compare(parser: argparse.ArgumentParser) -> None:
    formats = ".npy, .npz, .pt, .safetensors, CSV, TSV, Parquet, JSON lines, GloVe, word2vec, or a folder of parts"
    parser.set_defaults(run=_compare)
    parser.add_argument("a", type=Path, metavar="A", help=f"features, one row a point: {formats}")
    parser.add_argument("others", type=Path, nargs="+", metavar="B", help="the same points under other models")
    parser.add_argument(
        "--metadata", type=Path, metavar="TABLE", help="labels, predictions or any other columns, by id or in A's order"
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="images named by id, for thumbnails")
    add_shared_flags(parser, "FILE")
    _add_reading_flags(parser)


def _add_reading_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group(
        "reading the files", "Without a header, columns are named 1, 2, ... COLUMNS may be f0 f1, f0:f63 or 'f*'."
    )
    flags.add_argument("--key", help="the array to read from a file that holds several")
    flags.add_argument("--key-b", metavar="KEY", help="the same for every file after A, if it differs")
    flags.add_argument("--column", metavar="NAME", help="the column with a whole vector in each cell; a.b.c if nested")
    flags.add_argument("--column-b", metavar="NAME", help="the same for every file after A, if it differs")
    for name, purpose in (("--features", "the columns to score"), ("--exclude", "columns that are not features")):
        flags.add_argument(name, nargs="+", action="extend", default=[], metavar="COLUMNS", help=purpose)
    flags.add_argument("--id-column", metavar="NAME", help=f"the column to join rows by; {NO_ID} pairs them in order")
    flags.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether tables of features have one (default: detect)"
    )


def _compare(options: argparse.Namespace) -> int:
    baselines = list(map(Path, options.baseline))

    def compute(scoring: "Scoring") -> "Result":
        from pnka.compare.files import compare_files

        return compare_files(
            options.a,
            *options.others,
            baselines=baselines,
            metadata=options.metadata,
            images=options.images,
            reading=_from_flags(Reading, options),
            scoring=scoring,
            against=options.against,
        )

    return run_comparison(options, compute, inputs=[options.a, *options.others, *baselines, options.metadata])


def add_shared_flags(parser: argparse.ArgumentParser, model: str) -> None:
    """Add the flags that `run_comparison` reads: --out, a flag for each of the `Options`, and the gate.

    Args:
        model: What the help calls a model.
    """
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write scores.csv, summary.json and report.html"
    )
    parser.add_argument("--encoding", metavar="NAME", help="of text files that are not Unicode (default: a guess)")
    parser.add_argument(
        "--baseline", **_SEVERAL, default=[], metavar=model, help="other seeds of A, to tell change from noise"
    )
    parser.add_argument("--against", metavar=model, help="compare each of the others with this one, not with all")
    parser.add_argument(
        "--omit", **_SEVERAL, default=[], metavar="COLUMN", help="keep these off the page; also id or pictures"
    )
    _add_scoring_flags(parser)
    _add_gate_flags(parser)
    parser.formatter_class = _HelpWithMeasures
    parser.set_defaults(usage_error=parser.error)


def _add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("scoring")
    flags.add_argument("--score", metavar="NAME", help="the measure that ranks, groups and gates (default: unbiased)")
    flags.add_argument("--measures", **_SEVERAL, metavar="NAME", help="further measures, as listed below")
    flags.add_argument("--reference", metavar="COLUMN=VALUE", help="place all points among these, a control group")
    flags.add_argument("--unit", metavar="COLUMN", help="points that share its value, such as a document, count once")
    flags.add_argument("--plugins", nargs="+", action=_Import, metavar="MODULE", help="modules that add measures")
    flags.add_argument("--neighbors", type=int, metavar="K", help="K for the neighbor measures; adds the overlap")
    flags.add_argument("--kernel", choices=["linear", "rbf"], help="default: linear")
    flags.add_argument("--bandwidth", type=float, help="for rbf: a multiple of the median distance")
    flags.add_argument("--standardize", action="store_true", help="give each feature unit variance first")
    flags.add_argument(
        "--group-by",
        **_SEVERAL,
        type=_grouping,
        metavar="COLUMN",
        help="race,sex crosses two columns (default: every column that makes groups)",
    )
    flags.add_argument("--false-alarm-rate", type=float, metavar="RATE", help="with --baseline (default: 0.01)")


def _add_gate_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group(
        "a gate for CI, which exits with 3 when it fails",
        "A point has changed if it is under the threshold in a gated column, if its output changed, or if it is "
        "missing or has lost its score.",
    )
    flags.add_argument(
        "--changed-below",
        **_SEVERAL,
        type=_threshold,
        metavar="[NAME=]SCORE",
        help="one score, for unbiased and beyond_dominant; or one for each measure, as in cosine=0.99 jaccard=0.5",
    )
    flags.add_argument(
        "--fail-above",
        type=float,
        metavar="SHARE",
        help="the share of the points that may change (default: 0); alone, it gates on --baseline",
    )


def _grouping(text: str) -> str | tuple[str, ...]:
    """Columns are crossed with commas. As in a CSV file, a name that holds one is put in double quotes."""
    columns = next(csv.reader([text]), None) or [text]
    return columns[0] if len(columns) == 1 else tuple(columns)


def _threshold(text: str) -> tuple[str, float]:
    """The measure's name, which may be empty, and the score."""
    name, _, score = text.rpartition("=")
    try:
        return name, float(score)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a score nor NAME=SCORE, such as cosine=0.99") from None


class _Import(argparse.Action):
    """At once, so that a --help after it lists the module's measures."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        for name in values:
            import_by_name(name)


class _HelpWithMeasures(argparse.HelpFormatter):
    has_options = False  # a usage error has none, and should not wait for torch

    def start_section(self, heading: str | None) -> None:
        self.has_options = True
        super().start_section(heading)

    def format_help(self) -> str:
        if not self.has_options:
            return super().format_help()
        from pnka.measures.registry import MEASURES

        listed = "".join(f"  {name:21} {measure.description}\n" for name, measure in MEASURES.items())
        return f"{super().format_help()}\nmeasures:\n{listed}"


def _from_flags(kind: Callable[..., Settings], options: argparse.Namespace) -> Settings:
    """A dataclass from the flags that are named after its fields. One that was not given keeps its default."""
    given = {field.name: getattr(options, field.name) for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if value is not None})


def run_comparison(
    options: argparse.Namespace, compute: Callable[["Scoring"], "Result"], inputs: list[Path | None]
) -> int:
    """Check the flags and the folder, then compute, print and save. Returns the exit status.

    Args:
        inputs: The files that `compute` will read.
    """
    gate = _gate_from_flags(options)
    require_replaceable(options.out, FILES, [path for path in inputs if path is not None])
    scoring = _scoring_from_flags(options, gate)
    with _warnings_afterward():
        result = compute(scoring)
        print(result, end="\n\n", flush=True)
    verdict = None
    try:
        verdict = None if gate is None else result.gate(**gate)
    finally:  # a gate that is refused does not cost the results
        with shown_warnings():
            result.save(options.out, gate=verdict, omit=options.omit)
        print(f"Wrote {', '.join(FILES)} to {printable(options.out)}")
    if verdict is None:
        return 0
    print(verdict)
    return 0 if verdict else GATE_FAILED


def _gate_from_flags(options: argparse.Namespace) -> dict[str, Any] | None:
    """The keywords of `Result.gate`, or None if no gate was asked for."""
    given = options.changed_below or []
    if not given and options.fail_above is None:
        return None
    if not given and not options.baseline:
        options.usage_error("--fail-above needs --changed-below SCORE or --baseline, to tell which points changed")
    by_name = dict(given)
    if len(by_name) < len(given) or ("" in by_name and len(given) > 1):
        options.usage_error("--changed-below takes either one SCORE, or NAME=SCORE once for each measure")
    gate = {"changed_below": by_name.get("", by_name or None), "fail_above": options.fail_above or 0.0}
    from pnka.compare.gate import require_thresholds

    try:
        require_thresholds(**gate)
    except InputError as error:
        options.usage_error(re.sub(r"(changed|fail)_(below|above)", r"--\1-\2", str(error)))
    return gate


def _scoring_from_flags(options: argparse.Namespace, gate: dict[str, Any] | None) -> "Scoring":
    from pnka.compare.comparison import require_no_baselines
    from pnka.compare.scoring import Scoring, place_of

    models = [str(model) for model in (options.a, *options.others)]
    if options.against is not None:
        place_of(options.against, models)
    if options.against is not None or len(models) > 2:
        require_no_baselines(options.baseline)
    scoring = _from_flags(Scoring, options)
    if gate is not None and isinstance(gate["changed_below"], dict):
        return replace(scoring, measures=[*scoring.measures, *gate["changed_below"]])
    return scoring


@contextmanager
def _warnings_afterward() -> Iterator[None]:
    """So that the conclusion is the first thing that is printed."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", PnkaWarning)
        try:
            yield
        finally:
            for warning in caught:
                _show(warning.message)


@contextmanager
def shown_warnings() -> Iterator[None]:
    """Print each warning as one line."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", PnkaWarning)
        warnings.showwarning = lambda message, *_, **__: _show(message)
        yield


def _show(warning: object) -> None:
    print(f"warning: {printable(warning)}", file=sys.stderr)
