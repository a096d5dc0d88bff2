"""Which images a folder holds, and their classes and names."""

from dataclasses import dataclass
from pathlib import Path

from pnka.datasets.stored import NO_LABEL
from pnka.errors import require

ENDINGS = {".bmp", ".gif", ".jpeg", ".jpg", ".jfif", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp", ".avif"}
TEST_SPLITS = ("test", "val", "valid", "validation")


@dataclass(frozen=True)
class Listing:
    """The images under `root`, in torchvision's order: by class folder, then by path."""

    root: Path
    paths: list[Path]
    labels: list[int]
    others: list[Path]  # files that are not images by their ending

    def ids(self) -> list[str]:
        """File names, or paths within the folder if two files share a name."""
        names = [path.name for path in self.paths]
        return names if len(set(names)) == len(names) else [p.relative_to(self.root).as_posix() for p in self.paths]


def list_folder(folder: Path) -> tuple[dict[str, Listing], list[str]]:
    """The "test" split, a "train" split if there is one, and the classes.

    The layouts are FOLDER/image (no classes), FOLDER/class/image, and FOLDER/split/class/image, where the first of
    TEST_SPLITS that has class folders is studied.
    """
    require(folder.is_dir(), f"{folder} is not a folder")
    tests = [folder / name for name in TEST_SPLITS if _subfolders(folder / name)]
    roots = {"test": tests[0] if tests else folder}
    if tests and _subfolders(folder / "train"):
        roots["train"] = folder / "train"
    classes = sorted({path.name for root in roots.values() for path in _subfolders(root)})
    require(
        tests or not _subfolders(folder / "train"),
        f"{folder} has a train folder but none of {', '.join(TEST_SPLITS)} with class folders. "
        "Name the folder that holds the classes.",
    )
    return {split: _listing(root, classes) for split, root in roots.items()}, classes


def _listing(root: Path, classes: list[str]) -> Listing:
    files = _files(root)
    images = [path for path in files if path.suffix.lower() in ENDINGS]
    require(images, f"{root} holds no images. Their names must end in one of {', '.join(sorted(ENDINGS))}.")
    loose = [path.name for path in images if path.parent == root]
    require(
        not (loose and classes),
        f"{root} has class folders, and also {len(loose)} images outside them, such as {''.join(loose[:1])}",
    )
    positions = {name: position for position, name in enumerate(classes)}
    labels = [positions.get(path.relative_to(root).parts[0], NO_LABEL) for path in images]
    return Listing(root, images, labels, [path for path in files if path.suffix.lower() not in ENDINGS])


def _entries(folder: Path) -> list[Path]:
    """Without what file managers, notebooks and archivers leave behind."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in entries if not path.name.startswith(".") and path.name != "__MACOSX"]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _files(folder: Path) -> list[Path]:
    # Not rglob, which skips linked folders.
    return [file for path in _entries(folder) for file in (_files(path) if path.is_dir() else [path])]
