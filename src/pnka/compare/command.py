"""`pnka compare`, and the flags and last step that it shares with `pnka compare-models`.

Nothing heavy is imported until a command runs, so that help and usage errors are immediate.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pnka.compare.gate import require_thresholds
from pnka.compare.terminal import printable, summary
from pnka.errors import InputError, PnkaWarning
from pnka.formats.reading import Reading, add_reading_flags
from pnka.saving import require_replaceable

if TYPE_CHECKING:
    from pnka.compare.result import Comparison

FILES = ("scores.csv", "summary.json", "report.html")
GATE_FAILED = 3


def add_compare(parser: argparse.ArgumentParser) -> None:
    formats = ".npy, .npz, .pt, .safetensors, CSV, TSV, Parquet, JSON lines, GloVe or word2vec"
    parser.set_defaults(run=_compare)
    parser.add_argument("a", type=Path, metavar="A", help=f"features, one row a point: {formats}")
    parser.add_argument("b", type=Path, metavar="B", help="the same points under the other model")
    parser.add_argument(
        "--baseline",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="other seeds of A, to tell change from noise",
    )
    parser.add_argument(
        "--metadata", type=Path, metavar="TABLE", help="labels, predictions or any other columns, by id or in A's order"
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="images named by id, for thumbnails")
    add_shared_flags(parser)
    add_reading_flags(parser)


def _compare(options: argparse.Namespace) -> int:
    def compute() -> "Comparison":
        from pnka.compare.files import compare_files

        return compare_files(
            options.a,
            options.b,
            baselines=options.baseline,
            metadata=options.metadata,
            images=options.images,
            reading=Reading.of(options),
            **shared_settings(options),
        )

    return run_comparison(options, compute, inputs=[options.a, options.b, *options.baseline, options.metadata])


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """Add --out, and the flags that `shared_settings` and `run_comparison` read."""
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write scores.csv, summary.json and report.html"
    )
    scoring = parser.add_argument_group("scoring")
    scoring.add_argument("--kernel", choices=["linear", "rbf"], default="linear")
    scoring.add_argument("--bandwidth", type=float, default=1.0, help="for rbf: a multiple of the median distance")
    scoring.add_argument("--standardize", action="store_true", help="give each feature unit variance first")
    scoring.add_argument(
        "--neighbors",
        type=int,
        metavar="K",
        help="add the share of each point's K nearest neighbors that are kept",
    )
    scoring.add_argument(
        "--aligned-cosine", action="store_true", help="add each point's cosine once B is rotated onto A"
    )
    scoring.add_argument(
        "--false-alarm-rate", type=float, default=0.01, metavar="RATE", help="with --baseline (default: %(default)s)"
    )
    scoring.add_argument(
        "--group-by", nargs="+", action="extend", metavar="COLUMN", help="default: every column that makes groups"
    )
    gate = parser.add_argument_group("a gate for CI, which exits with 3 when it fails")
    gate.add_argument("--changed-below", type=float, metavar="SCORE", help="a point below this score has changed")
    gate.add_argument(
        "--fail-above",
        type=float,
        metavar="SHARE",
        help="fail if more than this share of the points changed: by --changed-below, or else beyond the baselines",
    )
    parser.set_defaults(usage_error=parser.error)


def shared_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `compare` that the shared flags set."""
    names = ("kernel", "bandwidth", "standardize", "neighbors", "aligned_cosine", "false_alarm_rate", "group_by")
    return {name: getattr(options, name) for name in names}


def run_comparison(options: argparse.Namespace, compute: Callable[[], "Comparison"], inputs: list[Path | None]) -> int:
    """Check the flags and the folder, then compute, save and print. Returns the exit status.

    `inputs` are the files that `compute` will read.
    """
    _check_gate(options)
    sources = tuple(path for path in inputs if path is not None)
    require_replaceable(options.out, FILES, sources)
    with shown_warnings() as shown:
        result = compute()
        result = replace(result, cautions=list(dict.fromkeys(shown + result.cautions)), inputs=result.inputs + sources)
        gated = options.changed_below is not None or options.fail_above is not None
        verdict = result.gate(changed_below=options.changed_below, fail_above=options.fail_above) if gated else None
        result.save(options.out, gate=verdict)
    print(f"{summary(result)}\n\nWrote {', '.join(FILES)} to {printable(options.out)}")
    if verdict is None:
        return 0
    print(verdict)
    return 0 if verdict.passed else GATE_FAILED


def _check_gate(options: argparse.Namespace) -> None:
    if options.fail_above is not None and options.changed_below is None and not getattr(options, "baseline", None):
        ways = "--changed-below SCORE or --baseline" if "baseline" in options else "--changed-below SCORE"
        options.usage_error(f"--fail-above needs {ways}, to tell which points changed")
    try:
        require_thresholds(options.changed_below, options.fail_above)
    except InputError as error:
        options.usage_error(
            str(error).replace("changed_below", "--changed-below").replace("fail_above", "--fail-above")
        )


@contextmanager
def shown_warnings() -> Iterator[list[str]]:
    """Print each warning as one line, and collect ours so that they are saved with the results."""
    shown: list[str] = []

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        print(f"warning: {printable(message)}", file=sys.stderr)
        if issubclass(category, PnkaWarning):
            shown.append(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("default", PnkaWarning)
        warnings.showwarning = show
        yield shown
