"""`pnka compare`, and the flags and last step that it shares with `pnka compare-models`.

Nothing heavy is imported until a command runs, so that help and usage errors are immediate.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pnka.errors import PnkaWarning

if TYPE_CHECKING:
    from pnka.compare.comparison import Comparison


def add_compare(parser: argparse.ArgumentParser) -> None:
    formats = ".npy, .npz, .pt, .safetensors, CSV, TSV, Parquet, GloVe or word2vec"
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
    _add_reading_flags(parser)


def _add_reading_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("reading the files")
    flags.add_argument("--key", help="the array to read from a file that holds several")
    flags.add_argument("--key-b", metavar="KEY", help="the same for B, if it differs")
    flags.add_argument(
        "--id-column", metavar="NAME", help='a table\'s id column (its number if there is no header), or "none"'
    )
    flags.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether tables have one (default: detect)"
    )


def _compare(options: argparse.Namespace) -> int:
    def compute() -> "Comparison":
        from pnka.compare.files import Reading, compare_files

        return compare_files(
            options.a,
            options.b,
            baselines=options.baseline,
            metadata=options.metadata,
            images=options.images,
            reading=Reading(options.key, options.key_b, options.id_column, options.header),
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
        "--group-by", nargs="+", action="extend", metavar="COLUMN", help="default: every column that makes few groups"
    )


def shared_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `compare` that the shared flags set."""
    names = ("kernel", "bandwidth", "standardize", "neighbors", "aligned_cosine", "false_alarm_rate", "group_by")
    return {name: getattr(options, name) for name in names}


def run_comparison(options: argparse.Namespace, compute: Callable[[], "Comparison"], inputs: list[Path | None]) -> int:
    """Check that the results can be saved, then compute, save and print them. Returns the exit status.

    `inputs` are the files that `compute` will read.
    """
    from pnka.compare.files import require_folder
    from pnka.compare.terminal import summary

    require_folder(options.out)
    with warnings.catch_warnings():
        warnings.simplefilter("default", PnkaWarning)
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        comparison = compute()
        comparison.save(options.out)
    print(f"{summary(comparison)}\n\nWrote {options.out / 'scores.csv'} and {options.out / 'report.html'}")
    return 0
