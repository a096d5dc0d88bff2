"""`pnka compare`, and the flags and last step that it shares with `pnka compare-models`.

Nothing heavy is imported until a command runs, so that help and usage errors are immediate.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pnka.errors import InputError, PnkaWarning, printable
from pnka.formats.reading import NO_ID, Reading
from pnka.saving import require_replaceable
from pnka.user_code import import_by_name

if TYPE_CHECKING:
    from pnka.compare.result import Comparison, LayerComparisons
    from pnka.compare.scoring import Scoring

Options = TypeVar("Options")
FILES = ("scores.csv", "summary.json", "report.html")
GATE_FAILED = 3


def add_compare(parser: argparse.ArgumentParser) -> None:
    formats = ".npy, .npz, .pt, .safetensors, CSV, TSV, Parquet, JSON lines, GloVe or word2vec"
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
    flags.add_argument("--key-b", metavar="KEY", help="the same for B, if it differs")
    flags.add_argument("--column", metavar="NAME", help="the column that holds a whole vector in each cell")
    flags.add_argument("--column-b", metavar="NAME", help="the same for B, if it differs")
    for name, purpose in (("--features", "the columns to score"), ("--exclude", "columns that are not features")):
        flags.add_argument(name, nargs="+", action="extend", default=[], metavar="COLUMNS", help=purpose)
    flags.add_argument("--id-column", metavar="NAME", help=f"the column to join rows by; {NO_ID} pairs them in order")
    flags.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether tables of features have one (default: detect)"
    )


def _compare(options: argparse.Namespace) -> int:
    baselines = list(map(Path, options.baseline))

    def compute(scoring: "Scoring") -> "Comparison":
        from pnka.compare.files import compare_files

        return compare_files(
            options.a,
            *options.others,
            baselines=baselines,
            metadata=options.metadata,
            images=options.images,
            reading=_from_flags(Reading, options),
            scoring=scoring,
        )

    return run_comparison(options, compute, inputs=[options.a, *options.others, *baselines, options.metadata])


def add_shared_flags(parser: argparse.ArgumentParser, model: str) -> None:
    """Add the flags that `run_comparison` reads: --out, a flag for each field of `Scoring`, and the gate.

    `model` is what the help calls a baseline.
    """
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write scores.csv, summary.json and report.html"
    )
    parser.add_argument("--encoding", metavar="NAME", help="of text files that are not Unicode (default: a guess)")
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    seeds = "other seeds of A, to tell change from noise"
    parser.add_argument("--baseline", **several, default=[], metavar=model, help=seeds)
    parser.add_argument("--omit", **several, default=[], metavar="COLUMN", help="keep these or pictures off the page")
    scoring = parser.add_argument_group("scoring")
    scoring.add_argument("--score", metavar="NAME", help="the measure that ranks, groups and gates (default: pnka)")
    scoring.add_argument("--measures", **several, metavar="NAME", help="further measures, as listed below")
    scoring.add_argument("--reference", metavar="COLUMN=VALUE", help="place all points among these, a control group")
    scoring.add_argument("--plugins", nargs="+", action=_Import, metavar="MODULE", help="modules that add measures")
    scoring.add_argument("--neighbors", type=int, metavar="K", help="K for the neighbor measures; adds the overlap")
    scoring.add_argument("--aligned-cosine", action="store_true", help="the same as --measures aligned_cosine")
    scoring.add_argument("--kernel", choices=["linear", "rbf"])
    scoring.add_argument("--bandwidth", type=float, help="for rbf: a multiple of the median distance")
    scoring.add_argument("--standardize", action="store_true", help="give each feature unit variance first")
    scoring.add_argument("--group-by", **several, metavar="COLUMN", help="default: every column that makes groups")
    scoring.add_argument("--false-alarm-rate", type=float, metavar="RATE", help="with --baseline (default: 0.01)")
    gate = parser.add_argument_group("a gate for CI, which exits with 3 when it fails")
    gate.add_argument("--changed-below", type=float, metavar="SCORE", help="a point below this score has changed")
    gate.add_argument(
        "--fail-above",
        type=float,
        metavar="SHARE",
        help="fail if more than this share of the points changed: by --changed-below, or else beyond the baselines",
    )
    parser.formatter_class = _HelpWithMeasures
    parser.set_defaults(usage_error=parser.error)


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


def _from_flags(kind: Callable[..., Options], options: argparse.Namespace) -> Options:
    """A dataclass from the flags that are named after its fields. One that was not given keeps its default."""
    given = {field.name: getattr(options, field.name) for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if value is not None})


def run_comparison(
    options: argparse.Namespace,
    compute: Callable[["Scoring"], "Comparison | LayerComparisons"],
    inputs: list[Path | None],
) -> int:
    """Check the flags and the folder, then compute, save and print. Returns the exit status.

    `inputs` are the files that `compute` will read.
    """
    _check_gate(options)
    require_replaceable(options.out, FILES, [path for path in inputs if path is not None])
    from pnka.compare.scoring import Scoring

    with shown_warnings():
        result = compute(_from_flags(Scoring, options))
        gated = options.changed_below is not None or options.fail_above is not None
        verdict = result.gate(changed_below=options.changed_below, fail_above=options.fail_above) if gated else None
        result.save(options.out, gate=verdict, omit=options.omit)
    print(f"{result}\n\nWrote {', '.join(FILES)} to {printable(options.out)}")
    if verdict is None:
        return 0
    print(verdict)
    return 0 if verdict else GATE_FAILED


def _check_gate(options: argparse.Namespace) -> None:
    if options.fail_above is not None and options.changed_below is None and not options.baseline:
        options.usage_error("--fail-above needs --changed-below SCORE or --baseline, to tell which points changed")
    from pnka.compare.gate import require_thresholds

    try:
        require_thresholds(options.changed_below, options.fail_above)
    except InputError as error:
        options.usage_error(re.sub(r"(changed|fail)_(below|above)", r"--\1-\2", str(error)))


@contextmanager
def shown_warnings() -> Iterator[None]:
    """Print each warning as one line."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", PnkaWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {printable(message)}", file=sys.stderr)
        yield
