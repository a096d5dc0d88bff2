"""The stages of the word experiments."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pnka.datasets.downloads import Urls, as_list, download
from pnka.datasets.words.lists import PUBLISHED
from pnka.engine.stage import Source, Stage
from pnka.errors import require
from pnka.studies.debiasing import steps
from pnka.studies.debiasing.audit import GLOVE, GN, GP, GP_GN, HARD, SECOND_SEED
from pnka.studies.debiasing.settings import Words
from pnka.studies.score import Score

TEXT8_SHA256 = "a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232"
TEXT8_MEGABYTES, EMBEDDING_MEGABYTES = 32, 930  # an embedding as plain text; zipped or binary, it is smaller
PARSED_MEGABYTES = 390  # 322,636 words of 300 numbers
# Each is looked for in <data_dir>/words/ under this name with any ending, and is its key in words.urls.
PUBLISHED_EMBEDDINGS = {GLOVE: "glove", GP: "gp_glove", GN: "gn_glove", GP_GN: "gp_gn_glove"}
_AUTHORS_NAMES = {"glove": "vectors", "gn_glove": "vectors300"}
_ENDINGS = {"txt", "bin", "vec", "zip", "gz", "xz", "bz2"}

Embeddings = dict[str, Stage]  # the baseline first


class WordStudy:
    """`stage` compares the embedding named `baseline` with those named in `debiased`, and with our controls."""

    def __init__(self, options: Words, data_dir: Path, verify: bool, seed: int, score: Score) -> None:
        self._options, self._seed = options, seed
        self._folder = data_dir.absolute() / "words"
        files = Source(
            "word_lists",
            tuple(self._folder / name for name in PUBLISHED),
            partial(_fetch_lists, self._folder, self._options.urls),
            megabytes=1,
        )
        toy = self._options.source == "toy"
        self._lists = steps.word_lists.of("lists", files=None if toy else files, verify=verify)

        counts = None
        if self._options.source == "published":
            runs, origin = [self._published()], "files given as the published GloVe, GN-GloVe, GP-GloVe and GP-GN-GloVe"
        elif self._options.source == "own":
            runs, origin = [self._own()], "your own embeddings, not the paper's"
        else:
            corpus = None if toy else self._corpus()
            counts = steps.cooccurrences.of("corpus", corpus=corpus, lists=self._lists, settings=self._options.counting)
            runs = [self._trained(counts, run) for run in range(self._options.runs)]
            text = corpus.files[0].name if corpus else "a synthetic corpus"
            origin = f"embeddings trained on {text}, not the paper's"
        self.baseline, *others = runs[0]
        self.debiased = [name for name in others if name not in (SECOND_SEED, HARD)]
        self.stage = steps.words.of(
            self._options.source,
            runs=[[list(item) for item in run.items()] for run in runs],  # as lists, so that the order is in the key
            lists=self._lists,
            reference=self._options.reference,
            source=self._options.source,
            origin=origin,
            counts=counts,
            **score.arguments,
        )

    def _corpus(self) -> Source:
        if self._options.corpus:
            return _users_file(self._options.corpus, "words.corpus")
        path = self._locate("text8") or self._folder / "text8.zip"
        by_hand = f"Put it at {path}, or name any English text with words.corpus=FILE."
        fetch = partial(download, self._options.urls["text8"], path, f"sha256:{TEXT8_SHA256}", by_hand)
        return Source("text8", (path,), fetch, TEXT8_MEGABYTES)

    def _trained(self, counts: Stage, run: int) -> Embeddings:
        # No two embeddings share a start, as the published ones did not.
        first = 5 * (self._seed + run)
        glove = {"counts": counts, "settings": self._options.glove}
        gp = {"lists": self._lists, "settings": self._options.gp}
        plain = steps.glove.of(f"run{run}/plain", seed=first, **glove)
        neutral = steps.glove.of(f"run{run}/gn", seed=first + 1, neutralise=self._lists, **glove)
        return {
            GLOVE: plain,
            GP: steps.gender_preserving.of(f"run{run}/gp", embedding=plain, seed=first + 2, **gp),
            GN: neutral,
            GP_GN: steps.gender_preserving.of(f"run{run}/gp_gn", embedding=neutral, seed=first + 3, **gp),
            SECOND_SEED: steps.glove.of(f"run{run}/second_seed", seed=first + 4, **glove),
            HARD: steps.hard_debiased.of(f"run{run}", embedding=plain, lists=self._lists),
        }

    def _published(self) -> Embeddings:
        embeddings = {}
        for title, name in PUBLISHED_EMBEDDINGS.items():
            path = self._locate(name) or self._locate(_AUTHORS_NAMES.get(name, name)) or self._folder / name
            by_hand = f"Fetch {title} another way and put it at {path}, plain or compressed; or use words=trained."
            fetch = partial(download, self._options.urls[name], path, None, by_hand)
            source = Source(name, (path,), fetch, EMBEDDING_MEGABYTES, PARSED_MEGABYTES)
            embeddings[title] = steps.parse_embedding.of(name, file=source)
        return embeddings | {HARD: steps.hard_debiased.of("published", embedding=embeddings[GLOVE], lists=self._lists)}

    def _own(self) -> Embeddings:
        sources = [_users_file(str(self._options.baseline), "words.baseline")]
        sources += [_users_file(path, "words.debiased") for path in self._options.debiased]
        names = [source.files[0].name for source in sources]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names, start=1)]
        return {name: steps.parse_embedding.of(name, file=source) for name, source in zip(names, sources, strict=True)}

    def _locate(self, name: str) -> Path | None:
        # Known endings only: glove.6B.zip is Stanford's, and a different embedding.
        for path in sorted(self._folder.glob(f"{name}*")):
            stem, *endings = path.name.split(".")
            if path.is_file() and stem == name and set(endings) <= _ENDINGS:
                return path
        return None


def _users_file(name: str, setting: str) -> Source:
    path = Path(name).expanduser().absolute()
    require(path.is_file(), f"{setting}: there is no file {path}")
    return Source(setting, (path,))


def _fetch_lists(folder: Path, urls: Mapping[str, Urls]) -> None:
    missing = {}
    for name, (project, subfolder, _) in PUBLISHED.items():
        if not (folder / name).exists():
            missing[name] = [f"{root}/{subfolder}/{name}" for root in as_list(urls[project])]
    by_hand = f"Put these files in {folder}: {', '.join(' or '.join(own) for own in missing.values())}"
    for name, addresses in missing.items():
        download(addresses, folder / name, f"sha256:{PUBLISHED[name][2]}", by_hand)
