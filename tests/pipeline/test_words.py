import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from samples import glove_text, word2vec_binary, word2vec_text, zipped

from pnka import pnka
from pnka.datasets.words.lists import PUBLISHED
from pnka.datasets.words.toy import toy_corpus, toy_lists
from pnka.saving import file_digest

LISTS = toy_lists()
WORDS = sorted(LISTS.words())
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32)
EMBEDDINGS = {
    "glove": zipped(glove_text(WORDS, VECTORS)),
    "gn_glove": lzma.compress(glove_text(WORDS[::-1], -VECTORS[::-1])),
    "gp_glove": word2vec_binary(WORDS, 2 * VECTORS),
    "gp_gn_glove": gzip.compress(word2vec_text(WORDS, VECTORS[:, ::-1])),
}


@pytest.fixture
def mirror(server, tmp_path, monkeypatch):
    """Serves small stand-ins for every published file, and returns the overrides that point at them."""
    sembias = ["\t".join(map(":".join, line)) for line in LISTS.sembias]
    contents = [sembias, *zip(*LISTS.seed_pairs, strict=True), LISTS.genderless, LISTS.stereotypes]
    for (name, (project, folder, _)), lines in zip(list(PUBLISHED.items()), contents, strict=True):
        (tmp_path / name).write_text("\n".join(lines))
        server.files[f"{project}/{folder}/{name}"] = (tmp_path / name).read_bytes()
        monkeypatch.setitem(PUBLISHED, name, (project, folder, file_digest(tmp_path / name)))
    server.files |= EMBEDDINGS
    return [f"words.urls.{name}='{server.url}/{name}'" for name in ("text8", "gn", "gp", *EMBEDDINGS)]


def table(workspace, name):
    return pd.read_csv(workspace.out / "tables" / f"{name}.csv")


def test_the_published_route(mirror, server, empty):
    assert "parse_embedding" in empty.built("words=published", "target=table_5", *mirror)
    rows = table(empty, "table_5").set_index("embedding")[:4]
    assert rows.definition.nunique() == 1  # all four files hold the same geometry
    assert rows["gives the paper's counts"].tolist() == ["no"] * 4
    assert rows["definition (paper)"].round(1).tolist() == [80.2, 97.7, 84.3, 98.4]

    server.requests.clear()
    assert empty.built("words=published", "target=word_groups", *mirror) == ["table"]
    assert server.requests == []
    np.testing.assert_allclose(table(empty, "word_groups")["PNKA, vocabulary reference"][:9], 1, atol=1e-5)

    empty.built("words=published", "target=debiasing_effect", *mirror)
    effects = table(empty, "debiasing_effect")
    assert set(effects.against) == {"the baseline"}
    assert effects.measurable[:3].tolist() == ["no"] * 3


def test_the_word_study_alone_has_a_report_without_holes(mirror, empty):
    assert not {"data", "train"} & set(empty.built("dataset=none", "words=published", *mirror))
    assert set(pd.read_csv(empty.out / "claims.csv").dataset) == {"words"}
    assert "not run" not in (empty.out / "summary.md").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="nothing is left to run"):
        empty.run("dataset=none")


@pytest.mark.parametrize("fault", ["dead link", "error page", "broken connection", "truncated file"])
def test_a_failed_download_names_the_file_and_caches_nothing(fault, mirror, server, empty):
    whole = server.files.pop("gp_glove")
    replacements = {
        "error page": b"<html><head>Quota exceeded",
        "broken connection": whole,
        "truncated file": whole[:-9],
    }
    server.files |= {"gp_glove": replacements[fault]} if fault in replacements else {}
    server.cut = {"gp_glove"} if fault == "broken connection" else set()
    (message,) = empty.run("words=published", "target=table_5", *mirror).failures.values()
    folder = empty.root / "data" / "words"
    assert str(folder / "gp_glove") in message
    complete = {"gp_glove.unreadable"} if fault == "truncated file" else set()
    assert {path.name for path in folder.glob("[!.]*")} == {*PUBLISHED, *EMBEDDINGS, *complete} - {"gp_glove"}

    (folder / "gp_glove.bin").write_bytes(whole)
    assert len(empty.run("words=published", "target=table_5", *mirror).built) == 3


def test_your_own_embeddings(mirror, empty, tmp_path):
    (tmp_path / "before.txt").write_bytes(EMBEDDINGS["glove"])
    (tmp_path / "after.txt").write_bytes(glove_text([word.replace("cup3", "=mug") for word in WORDS], VECTORS[:, :4]))
    own = ["words=own", f"words.baseline='{tmp_path}/before.txt'", f"words.debiased='{tmp_path}/after.txt'", *mirror]
    for target in ("missing_words", "figure_04", "figure_23"):
        empty.built(*own, f"target={target}")
    assert table(empty, "missing_words_all").word.tolist() == ["cup3", "'=mug", "cup3"]
    assert set(pd.read_csv(empty.out / "figures" / "figure_04.csv").title) == {"before.txt vs after.txt"}


def test_training_on_a_corpus(mirror, empty, tmp_path):
    (tmp_path / "corpus.xz").write_bytes(lzma.compress(toy_corpus(1000).encode()))
    small = ["words.runs=1", "words.glove.dimensions=8", "words.gp.autoencoder_epochs=2", "words.gp.joint_epochs=1"]
    for target in ("table_5", "debiasing_effect"):
        empty.built("words=trained", f"words.corpus='{tmp_path}/corpus.xz'", f"target={target}", *small, *mirror)
    controlled = table(empty, "debiasing_effect").query("against == 'its control'")
    assert controlled.embedding.tolist() == ["GP-GloVe", "GP-GN-GloVe"]
    rows = table(empty, "table_5")
    assert len(rows) == 6
    assert rows.data[0].startswith("embeddings trained on corpus.xz, not the paper's (9,000 tokens")


def test_the_kernel_reaches_the_word_study(mirror, empty, tmp_path):
    (tmp_path / "before.txt").write_bytes(glove_text(WORDS, VECTORS))
    (tmp_path / "after.txt").write_bytes(glove_text(WORDS, VECTORS[:, :3]))
    own = ["words=own", f"words.baseline='{tmp_path}/before.txt'", f"words.debiased='{tmp_path}/after.txt'", *mirror]
    empty.built(*own, "target=words", "kernel.name=rbf", "kernel.bandwidth=0.5")
    scores = pd.read_parquet(empty.artifact("words own") / "words.parquet").set_index("word")
    rows = [WORDS.index(word) for word in scores.index]
    among_all = pnka(VECTORS, VECTORS[:, :3], kernel="rbf", bandwidth=0.5)[rows]
    among_listed = pnka(VECTORS[rows], VECTORS[rows, :3], kernel="rbf", bandwidth=0.5)
    np.testing.assert_allclose(scores[["pnka_vocabulary", "pnka_sembias"]].T, [among_all, among_listed], atol=1e-5)
