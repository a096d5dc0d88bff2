"""Nothing is read in part, only vectors are features, and evidence against a pairing refuses it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from definitions import plain_pnka, related_pair
from numpy.testing import assert_allclose

from pnka import InputError, compare_features
from pnka.cli import main
from pnka.compare.files import compare_files
from pnka.formats.reading import Reading

N = 120
Y, Z = related_pair(N, 8, 8)
RIGHT = plain_pnka(Y, Z)
UNRELATED = np.random.default_rng(7).normal(size=Y.shape)
ORDER = np.random.default_rng(1).permutation(N)
LABELS = np.array(["cat", "dog", "owl"] * (N // 3))
PARTS = np.split(np.arange(N), 12)


@pytest.fixture(autouse=True)
def with_z_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("z.npy", Z)


def compared(a, b="z.npy", metadata=None, **choices):
    return compare_files(Path(a), Path(b), metadata=metadata and Path(metadata), reading=Reading(**choices))


def assert_right(*arguments, **choices):
    assert_allclose(compared(*arguments, **choices).scores, RIGHT, atol=1e-5)


def table(values, **columns):
    return pd.DataFrame(values).add_prefix("f").assign(**columns)


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def batch_job(name, values, order=range(N), as_sent=np.ndarray.tolist):
    def answer(row):
        usage = {"prompt_tokens": 5 + row % 37, "total_tokens": 5 + row % 37}
        body = {"data": [{"object": "embedding", "index": 0, "embedding": as_sent(values[row])}], "usage": usage}
        response = {"status_code": 200, "request_id": f"{name}{row}", "body": body}
        return {"id": f"batch_req_{name}{row}", "custom_id": f"doc-{row}", "response": response, "error": None}

    write_lines(name, map(answer, map(int, order)))


@pytest.mark.parametrize("column", [None, "response.body.data.embedding", "response.body.data.0.embedding"])
def test_a_batch_jobs_vectors_are_found_at_any_depth(column):
    batch_job("a.jsonl", Y)
    batch_job("b.jsonl", Z, ORDER)
    assert_right("a.jsonl", "b.jsonl", column=column)


def test_a_batch_job_of_unrelated_vectors_fails_the_gate():
    batch_job("a.jsonl", Y)
    batch_job("b.jsonl", UNRELATED)
    assert (
        main(["compare", "a.jsonl", "b.jsonl", "--out", "out", "--changed-below", "0.95", "--fail-above", "0.01"]) == 3
    )


def test_counts_are_not_scored_in_place_of_vectors_that_cannot_be_read():
    batch_job("a.jsonl", Y, as_sent=lambda vector: vector.tobytes().hex() * 2)
    with pytest.raises(InputError, match="has no column of vectors"):
        compared("a.jsonl")
    write_lines("a.jsonl", ({"id": row, "status": 200, "tokens": row % 7, "total": row % 9} for row in range(N)))
    with pytest.raises(InputError, match=r"counts or codes.*--features"):
        compared("a.jsonl")
    assert compared("a.jsonl", features=["tokens", "total"]).pair.a.width == 2


SAVERS = {
    "parquet": lambda path, values: table(values).to_parquet(path),
    "csv": lambda path, values: table(values).to_csv(path, index=False),
    "jsonl": lambda path, values: write_lines(path, ({"vector": row} for row in values.tolist())),
    "npy": np.save,
    "npz": lambda path, values: np.savez(path, features=values),
}


def save_parts(name, ending="parquet"):
    Path("parts").mkdir()
    for number, rows in enumerate(PARTS):
        SAVERS[ending](f"parts/{name(number)}.{ending}", Y[rows])


@pytest.mark.parametrize("name", ["part.{}", "{}", "shard-{:05}-of-00012"])
@pytest.mark.parametrize("ending", SAVERS)
def test_parts_are_read_in_natural_order_beside_markers_and_litter(name, ending):
    save_parts(name.format, ending)
    for litter in ("_SUCCESS", ".part.0.parquet.crc", "README.md", ".DS_Store", "Thumbs.db"):
        Path("parts", litter).write_text("x")
    assert_right("parts")


def test_parts_whose_names_give_no_order_need_ids_or_the_users_word():
    save_parts(lambda number: "abcdefghijkl"[number] + "-data")
    with pytest.raises(InputError, match=r"give no order.*--id-column none"):
        compared("parts")
    assert_right("parts", id_column="none")


@pytest.mark.parametrize("record", ["metadata/v1.metadata.json", ".hoodie/1.commit", "_delta_log/0.json", "notes.txt"])
def test_a_folder_with_anything_that_is_not_understood_is_refused(record):
    save_parts("part-{}".format)
    Path("parts", record).parent.mkdir(exist_ok=True)
    Path("parts", record).write_text("{}")
    with pytest.raises(InputError, match="not one of its parts"):
        compared("parts")


def test_batches_saved_into_one_open_file_are_all_read_and_other_bytes_are_refused():
    with Path("a.npy").open("wb") as stream:
        for rows in PARTS:
            np.save(stream, Y[rows])
    assert_right("a.npy")
    with Path("a.npy").open("ab") as stream:
        stream.write(b"more")
    with pytest.raises(InputError, match="truncated or damaged"):
        compared("a.npy")


def test_flattened_token_states_are_the_first_thing_said():
    np.save("states.npy", Z[:, None] + np.random.default_rng(0).normal(size=(N, 6, 8)))
    assert compared("z.npy", "states.npy").conclusion.startswith(
        "Each point of B has 6 x 8 values, which were flattened"
    )


def test_a_table_against_itself_shuffled_is_refused_by_its_labels():
    table(Y, label=LABELS).to_csv("a.csv", index=False)
    table(Y, label=LABELS).iloc[ORDER].to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"column 'label' differs.*--id-column none"):
        compared("a.csv", "b.csv")


def test_records_whose_index_is_a_permutation_are_refused_against_an_array():
    records = [{"index": int(row), "embedding": Y[row].tolist()} for row in ORDER]
    write_lines("a.jsonl", records)
    with pytest.raises(InputError, match=r"numbers them in another order\. Sort them by it"):
        compared("a.jsonl")
    write_lines("a.jsonl", sorted(records, key=lambda record: record["index"]))
    assert_right("a.jsonl")


def test_metadata_in_another_order_is_refused_unless_it_can_be_joined():
    table(Y, id=[f"doc_{row}" for row in range(N)]).to_csv("a.csv", index=False)
    metadata = pd.DataFrame({"doc": [f"doc{row}" for row in range(N)], "label": LABELS})
    metadata.iloc[ORDER].to_csv("respelled.csv", index=False)
    with pytest.raises(InputError, match="the ids as the points spell them"):
        compared("a.csv", metadata="respelled.csv")
    metadata[["label"]].iloc[ORDER].to_csv("sampled.csv")
    for features in ("a.csv", "z.npy"):
        with pytest.raises(InputError, match="row numbers out of order"):
            compared(features, metadata="sampled.csv")
    metadata.assign(doc=metadata.doc.str.replace("doc", "doc_")).iloc[ORDER].to_csv("mended.csv", index=False)
    assert compared("a.csv", metadata="mended.csv").annotations.label.tolist() == LABELS.tolist()


def test_data_frames_are_read_as_the_same_tables_in_files():
    a, b = table(Y, id=1000 * np.arange(N)), table(UNRELATED, id=1000 * np.arange(N)).iloc[ORDER]
    a.to_csv("a.csv", index=False)
    b.to_csv("b.csv", index=False)
    assert_allclose(compare_features(a, b).scores, plain_pnka(Y, UNRELATED), atol=1e-5)
    assert_allclose(compared("a.csv", "b.csv").scores, plain_pnka(Y, UNRELATED), atol=1e-5)


def test_rows_in_another_order_without_a_sign_of_it_get_that_as_a_possible_cause():
    conclusion = compare_features(Y, Z[ORDER]).conclusion
    assert "no more alike in A and B than chance" in conclusion and "different orders" in conclusion


def test_the_key_of_b_is_for_every_file_after_a():
    np.savez("a.npz", old=Y, new=UNRELATED)
    for name in "bc":
        np.savez(f"{name}.npz", old=UNRELATED, new=Y)
    many = compare_files(*map(Path, ["a.npz", "b.npz", "c.npz"]), reading=Reading(key="old", key_b="new"))
    assert many.same_geometry
