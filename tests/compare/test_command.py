import numpy as np
import pandas as pd
import pytest
from definitions import plain_pnka, rbf_kernel, related_pair, row_cosines
from numpy.testing import assert_allclose
from samples import glove_text, word2vec_binary

from pnka.cli import main

Y, Z = related_pair(60, 4, 6)
IDS = ["<script>alert(1)</script>", "=SUM(A1)", *(f"p{row}" for row in range(2, 60))]


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", Y)
    np.save("b.npy", Z)
    pd.DataFrame(Y, IDS).to_csv("a.csv")
    pd.DataFrame(Z, pd.Index(IDS, name="id")).rename(columns=str).sample(frac=1, random_state=0).to_parquet("b.parquet")
    pd.DataFrame({"id": IDS, "kind": ["<b>cat</b>", "dog"] * 30})[::-1].to_csv("meta.csv", index=False)

    def run(*arguments, status=0):
        assert main(["compare", "--out", "out", *arguments]) == status
        return "".join(capsys.readouterr())

    return run


def scores():
    return pd.read_csv("out/scores.csv")


def test_arrays(compare):
    printed = compare("a.npy", "b.npy")
    expected = plain_pnka(Y, Z)
    assert list(scores()) == ["id", "pnka", "unbiased"]
    assert_allclose(scores().pnka, expected, atol=1e-5)
    assert f"mean PNKA     {expected.mean():.4f}" in printed
    listed = printed.split("Most changed:\n")[1].splitlines()[1:11]
    assert [int(line.split()[0]) for line in listed] == scores().unbiased.argsort()[:10].tolist()


def test_the_rbf_kernel(compare):
    compare("a.npy", "b.npy", "--kernel", "rbf", "--bandwidth", "0.5")
    assert_allclose(scores().pnka, row_cosines(rbf_kernel(Y, 0.5), rbf_kernel(Z, 0.5)), atol=1e-5)


def test_tables_and_metadata_are_joined_by_id_in_the_order_of_a(compare):
    compare("a.csv", "b.parquet", "--metadata", "meta.csv")
    assert_allclose(scores().pnka, plain_pnka(Y, Z), atol=1e-5)
    assert scores().id.tolist() == [IDS[0], "'=SUM(A1)", *IDS[2:]]
    assert scores().kind.tolist() == ["<b>cat</b>", "dog"] * 30


def test_words_on_one_side_only_are_counted(compare, tmp_path):
    (tmp_path / "a.txt").write_bytes(glove_text(IDS[:55], Y[:55]))
    (tmp_path / "b.bin").write_bytes(word2vec_binary(IDS[:1:-1], Z[:1:-1]))
    printed = compare("a.txt", "b.bin")
    assert "warning: 2 ids of a.txt" in printed
    assert "warning: 5 ids of b.bin" in printed
    assert_allclose(scores().pnka, plain_pnka(Y[2:55], Z[2:55]), atol=1e-5)


def test_unrelated_wide_features_show_the_chance_level_and_warn(compare, tmp_path):
    for name, values in zip("ab", np.random.default_rng(0).normal(size=(2, 64, 4096)), strict=True):
        np.save(name, values)
    printed = compare("a.npy", "b.npy")
    assert "chance level  0.98" in printed
    assert "warning: Shuffled rows already score 0.98" in printed
    assert "Shuffled rows" in (tmp_path / "out" / "report.html").read_text()


def test_a_point_at_the_centroid_is_skipped_by_the_mean(compare):
    values = np.concatenate([Y[:29], -Y[:29], 0 * Y[:1]])
    np.save("a.npy", values)
    assert "mean PNKA     1.0000" in compare("a.npy", "a.npy")
    assert scores().pnka.isna().tolist() == [False] * 58 + [True]


def test_baselines_flag_a_planted_change(compare):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(500, 8))
    for name in ("a", "b", "s1", "s2"):
        np.save(
            name,
            (points + 0.1 * generator.normal(size=points.shape))
            * np.where((np.arange(500) == 7) & (name == "b"), -1, 1)[:, None],
        )
    assert "beyond noise" in compare("a.npy", "b.npy", "--baseline", "s1.npy", "s2.npy")
    assert scores().beyond_noise[7]
    assert scores().beyond_noise.sum() < 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.npy nothing.npy", "nothing.npy does not exist"),
        ("a.npy short.npy", "a.npy has 60 rows and short.npy has 48"),
        ("a.npy nan.npy", "nan.npy has nan in row 5"),
        ("a.csv twice.csv", "twice.csv has the id 'p2' 2 times"),
        ("a.csv others.csv", "0 ids in common"),
        ("a.csv a.csv --id-column name", "no column 'name'"),
        ("a.npy b.npy --metadata meta.csv --group-by color", "The columns are: kind"),
        ("a.npy b.npy --images .", ". holds no images"),
        ("a.npy b.npy --bandwidth 2", "no effect"),
        ("a.npy b.npy --out a.csv/out", "a.csv is a file"),
    ],
)
def test_a_mistake_gives_one_message(arguments, message, compare, tmp_path):
    np.save("short.npy", Z[:48])
    np.save("nan.npy", np.where(np.arange(60)[:, None] == 5, np.nan, Z))
    pd.DataFrame(Z, ["p2", *IDS[1:]]).to_csv("twice.csv")
    pd.DataFrame(Z).to_csv("others.csv")
    printed = compare(*arguments.split(), status=1)
    assert printed.startswith("error: ")
    assert message in printed
    assert printed.count("\n") == 1
    assert not (tmp_path / "out").exists()
