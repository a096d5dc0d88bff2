"""The `pnka` command. Each subcommand imports what it needs when it runs, so none pays for the others."""

import argparse
import atexit
import gc
import os
import signal
import sys
import threading
import time
from pathlib import Path

from pnka import __version__
from pnka.compare.command import FILES, add_compare
from pnka.compare.hub.command import add_compare_models, add_embed
from pnka.errors import InputError, printable
from pnka.pipeline.given.command import add_study, overrides_first
from pnka.saving import require_replaceable


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Arrow's own allocator reserves 1 GB for pandas' first text, which counts against a cluster's `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    atexit.register(gc.freeze)  # or Python would spend a last second looking for garbage among torch's objects
    if arguments[:1] in (["reproduce"], ["study"]) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` also cancels Slurm jobs
    try:
        if arguments[:1] == ["reproduce"]:  # the rest is Hydra's to parse
            began = time.time()
            from pnka.pipeline import command

            return command.main(arguments[1:], began)
        if arguments[:1] == ["study"]:
            arguments = ["study", *overrides_first(arguments[1:])]
        options = build_parser().parse_args(arguments)
        return options.run(options)
    except (InputError, OSError) as error:
        print("error:", "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept.", file=sys.stderr)
        return 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pnka", description="Pointwise representational similarity.")
    parser.add_argument("--version", action="version", version=f"pnka {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_demo(commands.add_parser("demo", help="make a first comparison, offline"))
    add_compare(commands.add_parser("compare", help="score two files of features point by point"))
    add_compare_models(commands.add_parser("compare-models", help="score two Hugging Face models on texts or images"))
    add_embed(commands.add_parser("embed", help="save a Hugging Face model's vectors, to compare them later"))
    add_study(commands.add_parser("study", help="run the paper's studies on your own checkpoints"))
    commands.add_parser("reproduce", help="reproduce the paper; takes Hydra overrides such as profile=smoke")
    _add_store(commands.add_parser("store", help="list, verify or prune cached artifacts"))
    return parser


def _add_demo(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_demo)
    parser.add_argument("--out", type=Path, default=Path("outputs/demo"), metavar="DIR", help="default: %(default)s")


def _demo(options: argparse.Namespace) -> int:
    require_replaceable(options.out, FILES)
    from pnka.compare.demo import run_demo

    run_demo(options.out)
    return 0


def _add_store(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_store)
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="show each artifact's key, size and settings")
    listing.add_argument("step", nargs="?", help="only this step's, such as train")
    verify = actions.add_parser("verify", help="check every file against its checksum")
    prune = actions.add_parser("prune", help="show what no manifest lists and no recent run has used")
    prune.add_argument("--days", type=float, default=7, help="what counts as recent (default: %(default)s)")
    prune.add_argument("--delete", action="store_true", help="remove it")
    for action in (listing, verify, prune):
        action.add_argument("--output-dir", type=Path, default=Path("outputs"), metavar="DIR", help="default: outputs")


def _store(options: argparse.Namespace) -> int:
    from pnka.pipeline import maintenance

    store = maintenance.open_store(options.output_dir)
    if options.action == "list":
        return maintenance.list_artifacts(store, options.step)
    if options.action == "verify":
        return maintenance.verify(store)
    return maintenance.prune(store, options.days, options.delete)
