"""A stranger's first night, in minutes: the paper profile with its sizes cut, an empty data_dir and a bad network.

python scripts/check_first_run.py DATA [--folder DIR] [--pnka PATH] [further overrides]

DATA holds both CIFARs unpacked, and the word lists in words/. The run uses a wheel that is built from this checkout.
Its files come from two hosts on loopback. As CIFAR's first address, one crawls. The other answers 503 twice for each
file, and breaks connections. Random vectors in their publishers' layouts stand in for the four embeddings. Archives
that are packed here cannot have the published checksums, so the run has verify_data=false.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from mirror import Mirror, serving

from pnka.datasets.cifar.releases import RELEASES
from pnka.datasets.words.lists import PUBLISHED, WordLists
from pnka.paper.figures import MAIN_TEXT
from pnka.studies.debiasing.sources import PUBLISHED_EMBEDDINGS

ROOT = Path(__file__).resolve().parents[1]
CRAWL = 75e3  # bytes a second, as CIFAR's publisher has been seen to serve
SIZES = ["training.epochs=1", "dataset.train_size=20", "dataset.test_size=40", "perturbation.attack.steps=1"]
OUTPUTS = [f"figures/figure_{number:02d}.csv" for number in range(1, 24)]
OUTPUTS += [f"tables/table_{number}.csv" for number in range(1, 6)]


def packed(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as archive:
        archive.add(folder, folder.name)
    return buffer.getvalue()


def embeddings(words: list[str]) -> dict[str, bytes]:
    """The two GloVes are zipped text without a header. The two others are word2vec, as text and as binary."""
    generator = np.random.default_rng(0)
    base = generator.normal(size=(len(words), 300))
    glove, gn, gp, gp_gn = ((base + generator.normal(0, 0.3, base.shape)).astype("<f4") for _ in range(4))
    header = f"{len(words)} 300\n".encode()

    def text(vectors: np.ndarray) -> bytes:
        rows = (" ".join([word, *map("{:.6f}".format, row)]) for word, row in zip(words, vectors, strict=True))
        return "".join(f"{row}\n" for row in rows).encode()

    def zipped(name: str, vectors: np.ndarray) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, text(vectors))
            archive.writestr(f"__MACOSX/._{name}", b"\0\5\x16\7")
        return buffer.getvalue()

    binary = b"".join(f"{word} ".encode() + row.tobytes() for word, row in zip(words, gp_gn, strict=True))
    return {
        "glove": zipped("vectors.txt", glove),
        "gn_glove": zipped("vectors300.txt", gn),
        "gp_glove": header + text(gp),
        "gp_gn_glove": header + binary,
    }


def published_files(data: Path) -> dict[str, bytes]:
    files = {name: packed(data / release.folder) for name, release in RELEASES.items()}
    for name, (project, folder, _) in PUBLISHED.items():
        files[f"{project}/{folder}/{name}"] = (data / "words" / name).read_bytes()
    return files | embeddings(sorted(WordLists.read(data / "words").words()))


@contextmanager
def bad_network(files: dict[str, bytes], bytes_a_second: float) -> Iterator[tuple[Mirror, list[str]]]:
    """The mirror that delivers, and the overrides that replace every real address."""
    with serving() as publisher, serving() as mirror:
        publisher.files = mirror.files = files
        publisher.bytes_a_second, mirror.bytes_a_second = CRAWL, bytes_a_second
        mirror.refusals, mirror.breaks_after = 2, 20_000_000
        overrides = [f"dataset.urls.{name}=['{publisher.url}/{name}','{mirror.url}/{name}']" for name in RELEASES]
        for name in ("text8", "gn", "gp", *PUBLISHED_EMBEDDINGS.values()):
            overrides.append(f"words.urls.{name}='{mirror.url}/{name}'")
        yield mirror, overrides


def install_wheel(folder: Path) -> Path:
    """Its command, in an environment that borrows this one's dependencies, to save installing torch twice."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder / "dist", ROOT], check=True)
    (wheel,) = (folder / "dist").glob("*.whl")
    venv.create(folder / "env", symlinks=True)
    python = folder / "env" / "bin" / "python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", "--force-reinstall", wheel], check=True)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    imported = subprocess.check_output([python, "-c", "import pnka; print(pnka.__file__)"], cwd=folder, text=True)
    if not Path(imported.strip()).is_relative_to(packages):
        sys.exit(f"The new environment imports {imported.strip()}, and not the wheel")
    return python.with_name("pnka")


def problems(log: list[str], out: Path) -> list[str]:
    def lines_with(pattern: str) -> list[int]:
        return [number for number, line in enumerate(log) if re.search(pattern, line)]

    found = [f"{name} is missing" for name in OUTPUTS if not (out / name).exists()]
    found = found or [f"{name} has holes" for name in OUTPUTS if "not run" in (out / name).read_text()]
    if not min(lines_with("epoch 1 of"), default=len(log)) < max(lines_with("Downloaded "), default=0):
        found.append("No epoch ended before the last download did")
    main_text = lines_with(rf"\] \w+ ({'|'.join(MAIN_TEXT)}) ")
    if not max(main_text, default=len(log)) < max(lines_with(r"\] train "), default=0):
        found.append("The main text's figures waited for the appendix's models")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, help="an empty folder to work in (default: a temporary one)")
    parser.add_argument("--pnka", help="a command to run in place of the new wheel's")
    parser.add_argument("--megabytes-a-second", type=float, default=4)
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_intermixed_args()
    folder = (options.folder or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.pop("PYTHONPATH", None)  # it would hide the wheel
    pnka = options.pnka or install_wheel(folder)

    log = []
    with bad_network(published_files(options.data), 1e6 * options.megabytes_a_second) as (mirror, urls):
        command = [pnka, "reproduce", "profile=paper", "verify_data=false", *SIZES, *urls, *options.overrides]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as run:
            for line in run.stdout:
                log.append(line)
                print(line, end="", flush=True)
    found = problems(log, folder / "outputs" / "paper")
    if found or run.returncode:
        sys.exit("\n".join([*found, f"The run in {folder} ended with status {run.returncode}"]))
    troubles = f"{mirror.refused.total()} answers of 503 and {mirror.breaks} broken connections"
    print(f"All {len(OUTPUTS)} outputs were built, across {troubles}")


if __name__ == "__main__":
    main()
