"""Small inputs in the formats that the project reads."""

import io
import pickle
import zipfile

import numpy as np
import torch

from pnka.models.inference import ModelOutputs
from pnka.models.training.recipe import Augmentation, Recipe


def glove_text(words, vectors):
    lines = (f"{word} {' '.join(map(str, vector))}\n" for word, vector in zip(words, vectors, strict=True))
    return "".join(lines).encode()


def word2vec_text(words, vectors):
    return b"%d %d\n" % vectors.shape + glove_text(words, vectors).replace(b"\n", b" \n")


def word2vec_binary(words, vectors, end=b"\n"):
    rows = (word.encode() + b" " + row.astype("<f4").tobytes() + end for word, row in zip(words, vectors, strict=True))
    return b"%d %d\n" % vectors.shape + b"".join(rows)


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._vectors.txt", b"junk")
        archive.writestr("vectors.txt", content)
    return buffer.getvalue()


def cifar_files(release, count=20):
    """By file name, laid out as the release is."""
    generator = np.random.default_rng(0)
    *batches, classes = release.file_md5s
    records = {
        name: {
            "data": generator.integers(256, size=(count, 3072), dtype=np.uint8),
            release.labels_key: [index % 10 for index in range(count)],
        }
        for name in batches
    }
    records[classes] = {release.classes_key: list("abcdefghij")}
    return {name: pickle.dumps(record) for name, record in records.items()}


def write_cifar(release, data_dir):
    (data_dir / release.folder).mkdir(parents=True)
    for name, content in cifar_files(release).items():
        (data_dir / release.folder / name).write_bytes(content)


def recipe(**changes):
    augmentation = Augmentation(padding=2, flip=True, jitter=0.25, rotation=2)
    usual = Recipe(3, 16, 0.02, 0.9, 5e-4, "triangle", 50, 0.1, 0.2, augmentation, 2, 0.0, 2, "float32")
    return Recipe(**vars(usual) | changes)


COUNT, CLASSES = 400, 4
LABELS = np.arange(COUNT) % CLASSES
IDS = [f"image {row}" for row in range(COUNT)]
EVERY_TENTH = np.arange(COUNT) % 10 == 0


def model_outputs(seed, scrambled=None, wrong=None, noise=0.05):
    """One of many views of the same points: rotated and noisy, with `scrambled` points put anywhere."""
    generator = np.random.default_rng(seed)
    features = np.random.default_rng(999).normal(size=(COUNT, 8)) + 3 * np.eye(8)[LABELS]
    features += noise * generator.normal(size=features.shape)
    if scrambled is not None:
        features[scrambled] = 1.5 * generator.normal(size=(scrambled.sum(), 8))
    predictions = LABELS if wrong is None else np.where(wrong, (LABELS + 1 + seed % 2) % CLASSES, LABELS)
    logits = np.eye(CLASSES)[predictions] * generator.uniform(1, 5, size=(COUNT, 1))
    rotation = np.linalg.qr(generator.normal(size=(8, 8)))[0]
    return ModelOutputs(torch.tensor(features @ rotation), torch.tensor(logits))


def seed_pairs(first=0, **options):
    return [(model_outputs(seed, **options), model_outputs(seed + 1, **options)) for seed in range(first, first + 6, 2)]


class Payload:
    """Unpickling this makes a folder, which shows that code ran."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()
