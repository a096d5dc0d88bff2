"""The sizes past which a file is refused before it is parsed. docs/formats.md states them."""

from pathlib import Path

from pnka.errors import require

MAX_TEXT_BYTES = 8_000_000_000  # the largest published GloVe has 5.6 GB
MAX_LINE_BYTES = 32_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 250_000
# Real features shrink to a third or so when compressed. Any file may expand to the floor.
MAX_EXPANSION = 20
EXPANSION_FLOOR_BYTES = 1_200_000_000

USE_NPY = "Save the features as a .npy file, which has no limit."


def require_expansion(path: Path, expanded_bytes: int) -> None:
    limit = max(EXPANSION_FLOOR_BYTES, MAX_EXPANSION * path.stat().st_size)
    require(
        expanded_bytes <= limit,
        f"{path} expands to more than {limit / 1e9:.1f} GB, the limit for a compressed file of its size. "
        "If that is what it should hold, store it uncompressed.",
    )


def require_text_size(path: Path, size: int, line_bytes: int = 0) -> None:
    require(size <= MAX_TEXT_BYTES, f"{path} holds more than the limit of {MAX_TEXT_BYTES / 1e9:g} GB. {USE_NPY}")
    require(
        line_bytes <= MAX_LINE_BYTES,
        f"{path} has a line longer than the limit of {MAX_LINE_BYTES / 1e6:g} MB. Each point needs a line of its own.",
    )


def require_shape(path: Path, rows: int = 0, columns: int = 0) -> None:
    require(rows <= MAX_ROWS, f"{path} has or announces more than the limit of {MAX_ROWS:,} rows. {USE_NPY}")
    require(
        columns <= MAX_COLUMNS, f"{path} has or announces more than the limit of {MAX_COLUMNS:,} columns. {USE_NPY}"
    )
