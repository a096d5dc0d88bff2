"""The flags of `pnka compare-models`. Nothing heavy is imported until it runs."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pnka.compare.command import add_shared_flags, run_comparison
from pnka.errors import noted_warnings, require

if TYPE_CHECKING:
    from pnka.compare.result import Comparison, LayerComparisons
    from pnka.compare.scoring import Scoring


def add_compare_models(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_compare_models)
    kinds = "sentence-transformers, transformers, PEFT or timm"
    parser.add_argument("a", metavar="A", help=f"a Hugging Face name or a local folder: {kinds}")
    parser.add_argument("others", nargs="+", metavar="B", help="the other models")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--texts", type=Path, metavar="FILE", help="a text on each line, or a .csv, .tsv, .jsonl or .parquet table"
    )
    source.add_argument("--images", type=Path, metavar="FOLDER", help="images; subfolders are their labels")
    parser.add_argument("--text-column", default="text", metavar="NAME", help="in a table (default: %(default)s)")
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="labels or any other columns, by id or in order")
    taking = parser.add_argument_group("what each model gives (default: its own embedding)")
    taking.add_argument("--layer", metavar="NAME", help="a layer, or a pattern such as 'encoder.layer.*' for a curve")
    taking.add_argument("--layer-b", metavar="NAME", help="the same for B, if it differs")
    taking.add_argument(
        "--pooling",
        choices=["mean", "max", "first", "last", "flatten", "tokens"],
        help="of --layer (default: mean), or else of the last layer",
    )
    taking.add_argument("--prompt", metavar="TEXT", help="put before each text, such as 'query: '")
    taking.add_argument("--prompt-b", metavar="TEXT", help="the same for B, if it differs; '' for none")
    taking.add_argument(
        "--max-length", type=int, metavar="N", help="cut texts to N tokens (default: each model's limit)"
    )
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="default: %(default)s")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add_shared_flags(parser, "MODEL")


def _compare_models(options: argparse.Namespace) -> int:
    for flag, value in (("--batch-size", options.batch_size), ("--max-length", options.max_length)):
        require(value is None or value > 0, f"{flag} must be at least 1, not {value}")
    if options.images and (options.prompt or options.prompt_b or options.max_length):
        options.usage_error("--prompt, --prompt-b and --max-length are for --texts")
    layer = "" if options.layer is None and (options.pooling or options.layer_b is not None) else options.layer
    layer_b = layer if options.layer_b is None else options.layer_b
    prompt_b = options.prompt if options.prompt_b is None else options.prompt_b

    def compute(scoring: "Scoring") -> "Comparison | LayerComparisons":
        from pnka.compare.hub.examples import read_images, read_texts
        from pnka.compare.hub.running import HubModel, compare_by_name

        with noted_warnings() as noted:
            if options.texts:
                examples = read_texts(options.texts, options.text_column, options.encoding)
            else:
                examples = read_images(options.images)
            points = examples.points.described_by(options.metadata, encoding=options.encoding)
        a, *baselines = (HubModel(name, layer, options.prompt) for name in (options.a, *options.baseline))
        return compare_by_name(
            [a, *(HubModel(name, layer_b, prompt_b) for name in options.others)],
            baselines,
            replace(examples, points=points.noting(cautions=noted)),
            scoring,
            pooling=options.pooling or "mean",
            max_length=options.max_length,
            batch_size=options.batch_size,
            device=options.device,
        )

    return run_comparison(options, compute, inputs=[options.texts, options.metadata])
