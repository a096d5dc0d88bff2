"""The flags of `pnka compare-models` and `pnka embed`. Nothing heavy is imported until one of them runs."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pnka.compare.command import add_shared_flags, run_comparison, shown_warnings
from pnka.errors import noted_warnings, printable, require
from pnka.saving import require_file_replaceable, write_file

if TYPE_CHECKING:
    from pnka.compare.hub.examples import Examples
    from pnka.compare.hub.running import Running
    from pnka.compare.result import Result
    from pnka.compare.scoring import Scoring

_A_MODEL = "a Hugging Face name or a local folder: sentence-transformers, transformers, PEFT or timm"


def add_compare_models(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_compare_models)
    parser.add_argument("a", metavar="A", help=_A_MODEL)
    parser.add_argument("others", nargs="+", metavar="B", help="the other models")
    taking = _add_embedding_flags(parser, "a layer, or a pattern such as 'encoder.layer.*' for a curve")
    taking.add_argument("--layer-b", metavar="NAME", help="the layer of every model after A, if it differs")
    taking.add_argument("--prompt-b", metavar="TEXT", help="their prompt, if it differs; '' for none")
    add_shared_flags(parser, "MODEL")


def add_embed(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_embed, usage_error=parser.error)
    parser.add_argument("model", metavar="MODEL", help=_A_MODEL)
    _add_embedding_flags(parser, "a layer")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .npz file, for pnka compare to read")
    parser.add_argument("--encoding", metavar="NAME", help="of text files that are not Unicode (default: a guess)")


def _add_embedding_flags(parser: argparse.ArgumentParser, layer_help: str) -> "argparse._ArgumentGroup":
    """Returns the group of flags that say what a model gives."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--texts", type=Path, metavar="FILE", help="a text on each line, or a .csv, .tsv, .jsonl or .parquet table"
    )
    source.add_argument("--images", type=Path, metavar="FOLDER", help="images; subfolders are their labels")
    parser.add_argument("--text-column", default="text", metavar="NAME", help="in a table (default: %(default)s)")
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="labels or any other columns, by id or in order")
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="default: %(default)s")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], help="the precision to run in (default: as it is saved)"
    )
    taking = parser.add_argument_group("what a model gives (default: its own embedding)")
    taking.add_argument("--layer", metavar="NAME", help=layer_help)
    taking.add_argument(
        "--pooling",
        choices=["mean", "max", "first", "last", "flatten", "tokens"],
        help="of --layer (default: mean), or else of the last layer",
    )
    taking.add_argument("--prompt", metavar="TEXT", help="put before each text, such as 'query: '")
    taking.add_argument(
        "--max-length", type=int, metavar="N", help="cut texts to N tokens (default: each model's limit)"
    )
    return taking


def _compare_models(options: argparse.Namespace) -> int:
    _require_sound_flags(options, prompts=[options.prompt, options.prompt_b])
    needs_a_layer = options.pooling or options.layer_b is not None
    layer = "" if options.layer is None and needs_a_layer else options.layer
    layer_b = layer if options.layer_b is None else options.layer_b
    prompt_b = options.prompt if options.prompt_b is None else options.prompt_b

    def compute(scoring: "Scoring") -> "Result":
        from pnka.compare.hub.running import HubModel, compare_by_name

        a, *baselines = (HubModel(name, layer, options.prompt) for name in (options.a, *options.baseline))
        others = [HubModel(name, layer_b, prompt_b) for name in options.others]
        return compare_by_name([a, *others], baselines, _examples(options), scoring, _running(options), options.against)

    return run_comparison(options, compute, inputs=[options.texts, options.metadata])


def _embed(options: argparse.Namespace) -> int:
    _require_sound_flags(options, prompts=[options.prompt])
    require(options.out.suffix == ".npz", f"--out must name a file that ends in .npz, not {options.out}")
    inputs = [path for path in (options.texts, options.metadata) if path]
    require_file_replaceable(options.out, inputs)
    from pnka.compare.hub.running import HubModel, embed_by_name

    layer = "" if options.layer is None and options.pooling else options.layer
    with shown_warnings():
        content = embed_by_name(HubModel(options.model, layer, options.prompt), _examples(options), _running(options))
    write_file(options.out, content, inputs)
    held = "the vectors, their ids and the texts" if options.texts else "the vectors and their ids"
    print(f"Wrote {held} to {printable(options.out)}")
    return 0


def _require_sound_flags(options: argparse.Namespace, prompts: list[str | None]) -> None:
    for flag, value in (("--batch-size", options.batch_size), ("--max-length", options.max_length)):
        require(value is None or value > 0, f"{flag} must be at least 1, not {value}")
    if options.images and (any(prompts) or options.max_length):
        options.usage_error("prompts and --max-length are for --texts")


def _examples(options: argparse.Namespace) -> "Examples":
    from pnka.compare.hub.examples import read_images, read_texts

    with noted_warnings() as noted:
        if options.texts:
            examples = read_texts(options.texts, options.text_column, options.encoding)
        else:
            examples = read_images(options.images)
        points = examples.points.described_by(options.metadata, encoding=options.encoding)
    return replace(examples, points=points.noting(cautions=noted))


def _running(options: argparse.Namespace) -> "Running":
    from pnka.compare.hub.running import Running

    return Running(options.pooling or "mean", options.max_length, options.batch_size, options.device, options.dtype)
