"""The flags of `pnka compare-models`. Nothing heavy is imported until it runs."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pnka.compare.command import add_shared_flags, run_comparison
from pnka.errors import noted_warnings

if TYPE_CHECKING:
    from pnka.compare.result import Comparison
    from pnka.compare.scoring import Scoring


def add_compare_models(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_compare_models)
    kinds = "sentence-transformers, transformers, PEFT or timm"
    parser.add_argument("a", metavar="A", help=f"a Hugging Face name or a local folder: {kinds}")
    parser.add_argument("b", metavar="B", help="the other model")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--texts", type=Path, metavar="FILE", help="a text on each line, or a .csv, .tsv, .jsonl or .parquet table"
    )
    source.add_argument("--images", type=Path, metavar="FOLDER", help="images; subfolders are their labels")
    parser.add_argument("--text-column", default="text", metavar="NAME", help="in a table (default: %(default)s)")
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="labels or any other columns, by id or in order")
    parser.add_argument(
        "--baseline",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODEL",
        help="other seeds of A, to tell change from noise",
    )
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="default: %(default)s")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add_shared_flags(parser)


def _compare_models(options: argparse.Namespace) -> int:
    def compute(scoring: "Scoring") -> "Comparison":
        from pnka.compare.hub.examples import read_images, read_texts
        from pnka.compare.hub.running import compare_by_name

        with noted_warnings() as noted:
            if options.texts:
                examples = read_texts(options.texts, options.text_column, options.encoding)
            else:
                examples = read_images(options.images)
            points = examples.points.described_by(options.metadata, encoding=options.encoding)
        examples = replace(examples, points=points.noting(cautions=noted))
        models = [options.a, options.b]
        return compare_by_name(models, options.baseline, examples, scoring, options.batch_size, options.device)

    return run_comparison(options, compute, inputs=[options.texts, options.metadata])
