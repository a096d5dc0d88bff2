"""Pairs of files as people save them. Each gives the right scores, with a warning wherever something was assumed."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
import torch
from definitions import plain_pnka, related_pair
from numpy.testing import assert_allclose

from pnka import InputError, PnkaWarning, compare_features, compare_many
from pnka.cli import main
from pnka.compare.files import compare_files
from pnka.compare.scoring import Scoring
from pnka.formats.reading import Reading

N = 40
Y, Z = related_pair(N, 4, 6)
RIGHT = plain_pnka(Y, Z)
NAMES = [f"img_{row:02}.png" for row in range(N)]
LABELS = ["cat", "dog", "owl", "fox"] * 10
COUNTS = 1000 * np.random.default_rng(0).integers(9, size=N)
ORDER = np.random.default_rng(1).permutation(N)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loose(values, **columns):
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(values).add_prefix("f")], axis=1)


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def compared(save, shuffle=True, suffix="", metadata=None, **choices):
    """`save` takes features and the order in which to write their rows."""
    a, b = saved(f"a{suffix}", save(Y, np.arange(N))), saved(f"b{suffix}", save(Z, ORDER if shuffle else np.arange(N)))
    return compare_files(a, b, metadata=metadata, reading=Reading(**choices))


def fresh(frame, order):
    return frame.iloc[order].reset_index(drop=True)


def with_vectors(values, order, show=np.ndarray.tolist):
    vectors = [show(row) for row in values]
    return fresh(pd.DataFrame({"id": NAMES, "rating": COUNTS / 7, "n_tokens": COUNTS, "embedding": vectors}), order)


def arrow_bytes(write, table):
    sink = pyarrow.BufferOutputStream()
    write(table, sink)
    return sink.getvalue().to_pybytes()


def hugging_face(values, order):
    columns = {
        "image": [{"bytes": bytes(200), "path": name} for name in NAMES],
        "input_ids": [[101] * (1 + row % 5) for row in range(N)],
        "attention_mask": [[1] * 8] * N,
        "embedding": pyarrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]),
    }
    return pyarrow.table(columns).take(order)


def spark(values, order):
    dense = [{"type": 1, "size": None, "indices": None, "values": row.tolist()} for row in values[1:]]
    sparse = {"type": 0, "size": values.shape[1], "indices": list(range(values.shape[1])), "values": list(values[0])}
    return pyarrow.table({"doc": NAMES, "features": [sparse, *dense]}).take(order)


def spaced(values, order, line):
    return "".join(line.format(NAMES[row], " ".join(map(str, values[row]))) for row in order)


JOINED = {
    "a named index": lambda x, o: loose(x, image=NAMES).iloc[o].set_index("image").to_parquet(),
    "an index of numbers": lambda x, o: loose(x, sample=np.arange(N) * 7).iloc[o].set_index("sample").to_parquet(),
    "a shuffled index": lambda x, o: (loose(x) if x is Y else loose(x).iloc[o]).to_parquet(),
    "a fresh index and a uuid": lambda x, o: fresh(loose(x, uuid=NAMES), o).to_csv(),
    "a fresh id and a uuid": lambda x, o: fresh(loose(x, uuid=NAMES), o).to_csv(index_label="id"),
    "an index saved twice": lambda x, o: (
        fresh(loose(x, uuid=NAMES), o).rename_axis("Unnamed: 0").reset_index().to_csv()
    ),
    "a repeated index": lambda x, o: fresh(loose(x, uuid=NAMES), o).set_axis([*range(N // 2)] * 2).to_csv(),
    "the name last": lambda x, o: fresh(loose(x).assign(photo=NAMES), o).to_csv(index=False),
    "two names for one column": lambda x, o: fresh(loose(x, **{"photo" if x is Y else "picture": NAMES}), o).to_csv(),
    "a label named as an id": lambda x, o: fresh(loose(x, class_id=COUNTS // 1000, photo=NAMES), o).to_csv(index=False),
    "R's write.csv": lambda x, o: fresh(loose(x, photo=NAMES), o).set_axis(range(1, N + 1)).to_csv(quoting=2),
    "R's write.table": lambda x, o: loose(x).set_axis(NAMES).iloc[o].to_csv(sep=" ", quoting=2, index_label=False),
    "R's write.csv2": lambda x, o: loose(x).set_axis(NAMES).iloc[o].to_csv(sep=";", decimal=","),
    "an index of two levels": lambda x, o: (
        loose(x, kind=LABELS, take=np.arange(N) // 4).iloc[o].set_index(["kind", "take"]).to_parquet()
    ),
    "ids that became floats": lambda x, o: (
        loose(x, id=np.arange(N) * (1.0 if x is Y else 1)).iloc[o].to_csv(index=False)
    ),
    "wavelengths for names": lambda x, o: pd.DataFrame(x, NAMES, 400.5 + np.arange(x.shape[1])).iloc[o].to_csv(),
    "printed scalars": lambda x, o: loose(x).map(lambda number: f"tensor({number})").set_axis(NAMES).iloc[o].to_csv(),
    "lists": lambda x, o: with_vectors(x, o).to_csv(index=False),
    "lists without a header": lambda x, o: with_vectors(x, o).to_csv(index=False, header=False),
    "lists after semicolons": lambda x, o: with_vectors(x, o).to_csv(index=False, sep=";"),
    "printed arrays": lambda x, o: with_vectors(x, o, lambda row: np.array2string(row, 30)).to_csv(),
    "printed NumPy floats": lambda x, o: with_vectors(x, o, lambda row: repr(list(row))).to_csv(),
    "printed tensors": lambda x, o: with_vectors(x, o, lambda row: f"tensor({row.tolist()}, device='cuda:0')").to_csv(),
    "lists in Parquet": lambda x, o: with_vectors(x, o).to_parquet(),
    "nested lists": lambda x, o: with_vectors(x, o, lambda row: [row.tolist()]).to_parquet(),
    "Hugging Face's Parquet": lambda x, o: arrow_bytes(pyarrow.parquet.write_table, hugging_face(x, o)),
    "Feather": lambda x, o: arrow_bytes(pyarrow.feather.write_feather, hugging_face(x, o)),
    "Spark's vectors": lambda x, o: arrow_bytes(pyarrow.parquet.write_table, spark(x, o)),
    "JSON lines": lambda x, o: with_vectors(x, o).to_json(orient="records", lines=True),
    "a JSON list": lambda x, o: json.dumps(with_vectors(x, o).to_dict("records"), indent=1),
    "a tab, then spaces": lambda x, o: spaced(x, o, "{}\t{}\n"),
    "a tab, then commas": lambda x, o: spaced(x, o, "{}\t{}\n").replace(" ", ","),
    "words under a header": lambda x, o: loose(x, word=NAMES).iloc[o].to_csv(sep=" ", index=False),
    "words under a title": lambda x, o: "My vectors\n" + spaced(x, o, "{} {}\n"),
}


@pytest.mark.parametrize("variant", JOINED)
def test_rows_in_another_order_are_joined(variant):
    result = compared(JOINED[variant])
    assert_allclose(result.scores, RIGHT, atol=1e-5)
    assert result.compared["rows"].startswith("joined by")


def savetxt(values, order, **options):
    np.savetxt("written", values, **options)
    return Path("written").read_bytes()


IN_ORDER = {
    "savetxt": savetxt,
    "savetxt with commas": lambda x, o: savetxt(x, o, delimiter=","),
    "savetxt with a comment": lambda x, o: savetxt(x, o, header="layer 4 of the model, in eval mode\nseed 1"),
    "savetxt with names": lambda x, o: savetxt(x, o, header=" ".join(loose(x))),
    "aligned columns": lambda x, o: savetxt(x, o, fmt="%14.8f"),
    "a printed list a line": lambda x, o: "\n".join(map(str, x.tolist())),
    "pandas against R": lambda x, o: loose(x).set_axis(range(x is Z, N + (x is Z))).to_csv(),
    "labels": lambda x, o: loose(x, label=COUNTS, kind=LABELS, epoch=3).to_csv(index=False),
    "a dead unit": lambda x, o: loose(np.c_[x, np.zeros(N)]).to_csv(index=False),
    "fractions named like labels": lambda x, o: (
        loose(x).set_axis(["key", "class", "group", "name", "tempo", "mass"][: x.shape[1]], axis=1).to_csv(index=False)
    ),
    "a full title row": lambda x, o: ",".join(["Layer 4"] * x.shape[1]) + "\n" + loose(x).to_csv(index=False),
}


@pytest.mark.parametrize("variant", IN_ORDER)
def test_files_without_ids_are_paired_in_order(variant):
    result = compared(IN_ORDER[variant], shuffle=False, suffix=".csv")
    assert_allclose(result.scores, RIGHT, atol=1e-5)
    assert result.compared["rows"] == "by position"


def named_by_words(values):
    return pd.DataFrame(values, columns=["pitch", "tempo", "energy", "width", "depth", "mass"][: values.shape[1]])


ANNOUNCED = {
    "'y'": lambda x, o: loose(x).assign(y=COUNTS).to_csv(),
    "'n_chars'": lambda x, o: named_by_words(x).assign(n_chars=COUNTS).to_parquet(),
    "'weight'": lambda x, o: loose(x, weight=COUNTS / 7).to_csv(),
    "'target'": lambda x, o: named_by_words(x).assign(target=COUNTS / 7).to_csv(),
    "'[57]'": lambda x, o: savetxt(np.c_[x, COUNTS], o),
    "'2'": lambda x, o: loose(x, id=NAMES, y=COUNTS).to_csv(sep=" ", header=False, index=False),
    "'input_ids'": lambda x, o: loose(x, input_ids=[[101, row, *[0] * 9] for row in range(N)]).to_parquet(),
    "'box'": lambda x, o: loose(x, box=[[0.5, 900.0 * row] for row in range(N)]).to_parquet(),
    "'sample_no'": lambda x, o: fresh(loose(x, sample_no=np.arange(N) * 3), ORDER if x is Z else o).to_csv(),
}


@pytest.mark.parametrize("warning", ANNOUNCED)
def test_a_column_unlike_its_neighbors_is_left_out_and_announced(warning):
    with pytest.warns(PnkaWarning) as caught:
        result = compared(ANNOUNCED[warning], shuffle=False)
    assert_allclose(result.scores, RIGHT, atol=1e-5)
    assert any(re.search(warning, str(entry.message)) for entry in caught)


def test_a_column_that_is_scored_against_its_looks_is_announced():
    with pytest.warns(PnkaWarning, match="scored as features, although unlike the others: 'f2'"):
        result = compared(lambda x, o: loose(np.insert(x, 2, COUNTS // 1000, axis=1)).to_csv(), shuffle=False)
    assert result.summary()["features"] == [5, 7]


@pytest.mark.parametrize("at_the_start", [True, False])
def test_labels_that_are_numbered_like_the_features_are_refused(at_the_start):
    def as_r_saves_a_matrix(values, _):
        labels = COUNTS[:, None] // 1000
        joined = np.hstack([labels, values[:, :4]] if at_the_start else [values[:, :4], labels])
        return pd.DataFrame(joined, columns=["V1", "V2", "V3", "V4", "V5"]).to_csv(index=False)

    name = "V1" if at_the_start else "V5"
    with pytest.raises(InputError, match=f"'{name}' could be features or labels.*--features 'V1:V5'"):
        compared(as_r_saves_a_matrix)
    assert_allclose(compared(as_r_saves_a_matrix, exclude=[name]).scores, plain_pnka(Y, Z[:, :4]), atol=1e-5)
    assert compared(as_r_saves_a_matrix, features=["V1:V5"]).summary()["features"] == [5, 5]


@pytest.mark.parametrize(
    "save",
    [
        lambda x, o: fresh(loose(x, label=LABELS), o).to_csv(index=False),
        lambda x, o: fresh(loose(x, text=[NAMES[0], *NAMES[:-1]]), o).to_csv(),
        lambda x, o: fresh(loose(x, photo=[f"{x.shape[1]}/{name}" for name in NAMES]), o).to_csv(),
    ],
)
def test_a_column_that_cannot_join_still_shows_another_order(save):
    with pytest.raises(InputError, match=r"would be paired by position, but .*column.*--id-column none"):
        compared(save)


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet, lambda f: f.to_json(orient="records")])
@pytest.mark.parametrize(
    "choices",
    [{"features": ["f*"]}, {"features": ["f0:f3", "f4,f5"]}, {"exclude": ["n_chars", "v?"]}, {"column": "v2"}],
)
def test_the_user_can_name_the_features_in_every_format(save, choices):
    def table(values, order):
        vectors = {"v1": (values**2).tolist(), "v2": values.tolist()}
        return save(fresh(loose(values, image=NAMES, n_chars=COUNTS).assign(**vectors), order))

    with pytest.raises(InputError, match=r"'v1', 'v2'\. Name one with --column"):
        compared(table)
    assert_allclose(compared(table, **choices).scores, RIGHT, atol=1e-5)


def test_a_quantized_embedding_does_not_give_way_to_other_vectors():
    with pytest.raises(InputError, match="'embedding', 'probabilities'"):
        compared(
            lambda x, o: pd.DataFrame(
                {"embedding": list((40 * x).astype("int8")), "probabilities": list(x)}
            ).to_parquet()
        )


def test_two_columns_of_one_file():
    table = saved("t.parquet", pd.DataFrame({"before": list(Y), "after": list(Z)}).to_parquet())
    result = compare_files(table, table, reading=Reading(column="before", column_b="after"))
    assert_allclose(result.scores, RIGHT, atol=1e-5)


@pytest.mark.parametrize("choices", [{"features": ["g*"]}, {"exclude": ["g*"]}, {"column": "g*"}, {"id_column": "g*"}])
def test_a_name_that_no_file_has_is_refused(choices):
    with pytest.raises(InputError, match=r"no column 'g\*'.*'f0'"):
        compared(lambda x, o: loose(x).to_csv(), **choices)


def archive(values, order, suffix, **columns):
    arrays = {"x": values[order]} | {name: np.array(column)[order] for name, column in columns.items()}
    if suffix == ".npz":
        np.savez("written.npz", **arrays)
    else:
        torch.save(
            {name: array.tolist() for name, array in arrays.items()} | {"x": torch.tensor(arrays["x"])}, "written.pt"
        )
    return Path(f"written{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", [".npz", ".pt"])
def test_arrays_are_joined_by_the_names_beside_them(suffix):
    result = compared(lambda x, o: archive(x, o, suffix, paths=NAMES, labels=LABELS), key="x")
    assert_allclose(result.scores, RIGHT, atol=1e-5)
    assert (result.ids, result.annotations["labels"].tolist()) == (NAMES, LABELS)


@pytest.mark.parametrize(
    "save",
    [
        lambda x, o: archive(x, o, ".npz", ids=LABELS),
        lambda x, o: loose(x, id=LABELS).to_parquet(),
        lambda x, o: loose(x, id=LABELS).to_csv(sep=" ", index=False, header=False),
    ],
)
def test_the_way_out_of_repeated_ids_works_in_every_format(save):
    with pytest.raises(InputError, match=r"10 times.*--id-column \(none"):
        compared(save, shuffle=False)
    assert_allclose(compared(save, shuffle=False, id_column="none").scores, RIGHT, atol=1e-5)


@pytest.mark.parametrize(
    "save", [lambda x, o: archive(x, o, ".npz", ids=range(N)), lambda x, o: loose(x, id=range(N)).iloc[o].to_csv()]
)
def test_files_gathered_from_other_numbers_of_ranks(save):
    def gathered(values, _):
        padded = np.r_[np.arange(N - 1), 0]
        return save(values, padded.reshape(-1, 2 if values is Y else 4).T.ravel())

    def without_repeats(values, _):
        order = np.r_[np.arange(N - 1), 0].reshape(-1, 2 if values is Y else 4).T.ravel()
        return save(values, pd.unique(order))

    with pytest.raises(InputError, match=r"'0' 2 times.*Keep one row for each id.*--id-column\. In Python"):
        compared(gathered)
    result = compared(without_repeats)
    assert_allclose(result.scores, plain_pnka(Y[:-1], Z[:-1])[list(map(int, result.ids))], atol=1e-5)


@pytest.mark.parametrize("pack", [lambda bits: bits, lambda bits: (bits.astype(int) - 128).astype("int8")])
def test_packed_bits_are_refused_and_the_ways_out_give_the_right_scores(pack):
    floats = np.random.default_rng(0).normal(size=(200, 36))
    np.save("floats.npy", floats)
    np.save("packed.npy", packed := pack(np.packbits(floats > 0, axis=1)))
    with pytest.raises(InputError, match=r"packed\.npy seems to hold packed bits.*unpackbits.*values / 256"):
        compare_files(Path("floats.npy"), Path("packed.npy"))
    with pytest.raises(InputError, match="model 0 seems to hold packed bits"):
        compare_many([packed, floats, floats**3], standardize=True)

    bits = np.unpackbits(packed.astype("uint8"), axis=1)
    assert_allclose(compare_features(floats, bits).scores, plain_pnka(floats, floats > 0), atol=1e-5)
    assert_allclose(compare_features(floats, packed / 256).scores, plain_pnka(floats, packed), atol=1e-5)


def test_an_eighth_of_the_features_in_int8_is_no_packed_bits():
    floats = np.random.default_rng(0).normal(size=(500, 64))
    shortened = (floats[:, :8] * 30).round().clip(-128, 127).astype("int8")
    assert_allclose(compare_features(floats, shortened).scores, plain_pnka(floats, shortened), atol=1e-5)


def test_the_points_know_how_many_of_them_b_lacks():
    with pytest.warns(PnkaWarning, match="left out"):
        result = compared(lambda x, o: loose(x, id=NAMES).iloc[o[: 30 if x is Z else N]].to_csv())
    assert result.points.missing == 10


def counted(values, order, **columns):
    return fresh(loose(values, **columns), order).to_csv(index=False)


# The advice: how the files are saved, and then how they are saved or read once it is followed.
PAIRING_ADVICE = {
    "none pairs rows by position": (
        lambda x, o: counted(x, np.arange(N), id=[f"{x.shape[1]}{name}" for name in NAMES]),
        {"id_column": "none"},
    ),
    "If the rows are in the same order all the same": (
        lambda x, o: counted(x, np.arange(N), rank=x[:, 0].argsort().argsort() * 2),
        {"id_column": "none", "exclude": ["rank"]},
    ),
    "or name another column with --id-column": (
        lambda x, o: counted(x, o, id=LABELS, photo=NAMES),
        {"id_column": "photo"},
    ),
    "give them a column of distinct ids": (
        lambda x, o: counted(x, o, label=LABELS),
        {"save": lambda x, o: counted(x, o, label=LABELS, photo=NAMES)},
    ),
    "with --column or --column-b": (
        lambda x, o: pd.DataFrame({"v" if x is Y else "w": list(x), "other": list(-(x**2))}).to_parquet(),
        {"column": "v", "column_b": "w"},
    ),
}


@pytest.mark.parametrize("advice", PAIRING_ADVICE)
def test_the_advice_on_pairing_gives_the_right_scores(advice):
    save, followed = PAIRING_ADVICE[advice]
    with pytest.raises((InputError, PnkaWarning), match=advice):
        compared(save, **{name: followed[name] for name in ("exclude", "column") if name in followed})
    assert_allclose(compared(**{"save": save} | followed).scores, RIGHT, atol=1e-5)


def test_real_ids_and_the_users_choice_are_not_overruled():
    def table(values, order):
        rank = values[:, 0].argsort().argsort()
        return loose(values, id=NAMES, rank=rank, other=[f"n{row}" for row in rank]).iloc[order].to_csv()

    with pytest.raises(InputError, match=r"paired by column 'id', but then column 'other' differs.*--id-column id"):
        compared(table, exclude=["rank"])
    assert_allclose(compared(table, exclude=["rank"], id_column="id").scores, RIGHT, atol=1e-5)
    by_rank = compared(table, exclude=["rank"], id_column="other")
    assert_allclose(np.sort(by_rank.scores), np.sort(plain_pnka(Y[Y[:, 0].argsort()], Z[Z[:, 0].argsort()])), atol=1e-5)


def test_a_folder_of_parts_and_a_baseline_are_joined_too():
    Path("parts").mkdir()
    for number, order in enumerate(np.split(ORDER, 2)):
        pyarrow.parquet.write_table(spark(Z, order), f"parts/part-{number}.snappy.parquet")
    a = saved("a.csv", loose(Y, photo=NAMES).to_csv())
    seed = saved("seed.csv", fresh(loose(Y + 0.01 * Z[:, :4], photo=NAMES), ORDER[::-1]).to_csv())
    result = compare_files(a, Path("parts"), baselines=[seed], scoring=Scoring(false_alarm_rate=0.1))
    assert_allclose(result.scores, RIGHT, atol=1e-5)
    assert result.noise.seed_pnka.min() > 0.99


@pytest.mark.parametrize("variant", ["a named index", "a fresh index and a uuid"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_metadata_is_joined_by_whichever_column_names_the_points(variant, shuffle):
    metadata = saved("m.csv", fresh(pd.DataFrame({"image": NAMES, "label": LABELS}), ORDER[::-1]).to_csv())
    assert compared(JOINED[variant], shuffle, metadata=metadata).annotations.label.tolist() == LABELS


def test_the_command_says_what_it_compared(capsys):
    saved("a.csv", fresh(loose(Y, **{"uuid": NAMES, "\x1b[2Jmean": LABELS, "mean": COUNTS}), np.arange(N)).to_csv())
    saved("caf\udce9.jsonl", with_vectors(Z, ORDER).to_json(orient="records", lines=True))
    assert main(["compare", "a.csv", "caf\udce9.jsonl", "--out", "out", "--features", "f*"]) == 0
    printed = "".join(capsys.readouterr())
    assert "\x1b" not in printed
    for fact in ("4 columns: 'f0', 'f1', 'f2', 'f3'", "column 'embedding'", "joined by column 'uuid' and column 'id'"):
        assert fact in printed
        assert fact in json.loads(Path("out/summary.json").read_text())["compared"].values()
    assert_allclose(pd.read_csv("out/scores.csv").pnka, RIGHT, atol=1e-5)

    before = Path("out/scores.csv").read_bytes()
    assert main(["compare", "out/scores.csv", "a.csv", "--out", "out"]) == 1
    assert "overwrite the input" in capsys.readouterr().err
    assert Path("out/scores.csv").read_bytes() == before


def random_table(values, order, generator, ids, id_name, extras):
    """One of the many ways to save a table. The ids and the extra columns can stand anywhere."""
    pick = generator.choice
    if is_vector := generator.random() < 0.3:
        frame = pd.DataFrame({pick(["embedding", "v"]): values.tolist()})
    else:
        frame = pick([loose, named_by_words, lambda x: pd.DataFrame(x).rename(columns=str)])(values)
    for name, cells in (extras | {id_name: ids}).items():
        frame.insert(pick([0, frame.shape[1], generator.integers(frame.shape[1] + 1)]), name, cells)
    frame = frame.iloc[order]
    index = pick(["kept", "fresh", "none", "ids"])
    frame = frame.set_index(id_name) if index == "ids" else frame if index == "kept" else frame.reset_index(drop=True)
    match pick(["text", "text", "text", "parquet", "json"]):
        case "parquet":
            return frame.to_parquet(index=None if index != "none" else False)
        case "json":
            return frame.reset_index(drop=index != "ids").to_json(orient="records", lines=True)
    separator = pick(list(",;\t| "))
    decimal = pick(list(".,")) if separator in ";\t" and not is_vector else "."
    text = frame.to_csv(sep=separator, decimal=decimal, index=index != "none", quoting=int(pick([0, 0, 1])))
    text = pick(["", "", "Features of my model\n\n", "# saved by a script, v2\n"]) + text + pick(["", "\n\n"])
    return text.replace("\n", pick(["\n", "\r\n"])).encode(pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def random_case(seed):
    """Whether the scores are right, the warnings, and whether the files leave nothing to assume."""
    generator = np.random.default_rng(seed)
    ids = [NAMES, [f"café n° {row}, {row % 3}" for row in range(N)], np.arange(N) * 3 + 10, ORDER, np.arange(N)]
    ids = ids[kind := generator.integers(len(ids))]
    id_name = str(generator.choice(["id", "image", "uuid", "file", "sample_id", "text", "Subject"]))
    offered = {"label": COUNTS // 1000, "kind": LABELS, "split": "test", "y": COUNTS, "loss": COUNTS / 7}
    extras = {name: cells for name, cells in offered.items() if generator.random() < 0.25}
    orders = np.arange(N), generator.permutation(N) if generator.random() < 0.8 else np.arange(N)
    for name, values, order in zip("ab", (Y, Z), orders, strict=True):
        saved(name, random_table(values, order, generator, ids, id_name, extras))
    is_clean = not {"y", "loss"} & set(extras) and (kind < 2 or id_name in ("id", "sample_id"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = compare_files(Path("a"), Path("b"))
        except InputError as refusal:  # row numbers under a name that does not say what they are could be ranks
            assert not is_clean and f"--id-column {id_name}" in str(refusal)
            result = compare_files(Path("a"), Path("b"), reading=Reading(id_column=id_name))
    is_right = len(result.scores) == N and np.allclose(result.scores, RIGHT, atol=1e-5)
    return is_right, [str(warning.message) for warning in caught], is_clean


def test_random_files_are_scored_rightly_and_clean_ones_without_a_warning():
    for seed in range(100):
        is_right, told, is_clean = random_case(seed)
        assert is_right and not (is_clean and told), (seed, told)


def test_a_table_needs_more_memory_than_an_embedding_of_its_size(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(50, 8))
    for name, separator in (("words.txt", " "), ("table.csv", ",")):
        lines = [separator.join([f"w{row}", *map("{:.6f}".format, vector)]) for row, vector in enumerate(values)]
        (tmp_path / name).write_text("\n".join(lines))
    asked = []
    monkeypatch.setattr("pnka.compare.files.require_memory", lambda needed, *rest: asked.append(needed))
    for name in ("words.txt", "table.csv"):
        compare_files(tmp_path / name, tmp_path / name)
    size = (tmp_path / "words.txt").stat().st_size
    assert asked == [2 * size, 4 * size]
