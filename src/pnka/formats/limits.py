"""The sizes past which a file is refused before it is parsed. docs/formats.md states them."""

from pathlib import Path

from pnka.errors import require

MAX_TEXT_BYTES = 8_000_000_000  # the largest published GloVe has 5.6 GB
MAX_LINE_BYTES = 32_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 250_000
# Real features shrink to a third or so when they are compressed. Each pair is a size in bytes that anything may expand
# to, and a ratio that lets it go further. The second stops a stream of repeats long before the first would.
WHOLE_FILE = (1_200_000_000, 20)
SO_FAR = (100_000_000, 250)

USE_NPY = "Save the features as a .npy file, which has no limit."
_UNPACK = "If that is what it should hold, store it uncompressed."


def require_expansion(path: Path, expanded_bytes: int, bytes_read: int | None = None, advice: str = _UNPACK) -> None:
    """`bytes_read` is how much of the file it took, if that is not yet all."""
    size = path.stat().st_size
    rules = [(WHOLE_FILE, size)] if bytes_read is None else [(WHOLE_FILE, size), (SO_FAR, bytes_read)]
    for (floor, ratio), compressed_bytes in rules:
        require(
            expanded_bytes <= max(floor, ratio * compressed_bytes),
            f"{path} expands to more than the limit of {floor / 1e6:,g} MB and {ratio} times its size. {advice}",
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
