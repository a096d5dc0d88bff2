import csv
import errno
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pnka import InputError
from pnka.saving import RECORD, content_digest, require_replaceable, write_file, write_together
from pnka.spreadsheets import csv_text

OLD = {"scores.csv": "old scores", "report.html": "old page", "1_conv/report.html": "old layer"}
NEW = {"scores.csv": "new scores", "report.html": "new page", "plots/grid.png": "new plot"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)


def test_new_results_replace_all_of_the_old_and_nothing_else(tmp_path):
    write_together(tmp_path, OLD)
    put(tmp_path, {"notes.txt": "mine"})
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"notes.txt": "mine"}
    assert not (tmp_path / "1_conv").exists()


@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize(("earlier", "cause"), [({}, "not written by pnka"), (NEW, "changed since")])
def test_other_peoples_files_and_edits_are_kept(name, earlier, cause, tmp_path):
    write_together(tmp_path, earlier)
    put(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match=f"{name}, which .*{cause}"):
        write_together(tmp_path, NEW)
    assert contents(tmp_path) == earlier | {name: "mine"}


def test_a_folder_that_was_emptied_takes_another_kind(tmp_path):
    write_together(tmp_path, {"sweep.csv": "job"}, kind="sweep")
    with pytest.raises(InputError, match="holds a sweep, which a comparison does not replace"):
        write_together(tmp_path, NEW)
    (tmp_path / "sweep.csv").unlink()
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW


def test_a_record_reaches_no_file_outside_its_folder(tmp_path):
    listed = dict.fromkeys(["../mine.txt", str(tmp_path / "mine.txt")], content_digest("mine"))
    put(tmp_path, {"mine.txt": "mine", f"out/{RECORD}": json.dumps(listed)})
    write_together(tmp_path / "out", NEW)
    assert (tmp_path / "mine.txt").exists()


def test_single_files_and_results_leave_each_other_alone(tmp_path):
    write_file(tmp_path / "a.npz", "first")
    write_together(tmp_path, OLD)
    write_file(tmp_path / "a.npz", "second")
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"a.npz": "second"}
    put(tmp_path, {"a.npz": "edited"})
    for name in ("a.npz", "scores.csv"):
        with pytest.raises(InputError, match="would overwrite"):
            write_file(tmp_path / name, "third")


def test_other_peoples_files_of_our_names_make_no_kind(tmp_path):
    theirs = {"manifest.json": '{"name": "my app"}', "sweep.csv": "lr,loss\n"}
    put(tmp_path, theirs)
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW | theirs


def test_a_file_in_the_way_can_be_moved_as_advised(tmp_path):
    put(tmp_path, {"report.html": "mine"})
    with pytest.raises(InputError, match="Move it"):
        write_together(tmp_path, NEW)
    (tmp_path / "report.html").rename(tmp_path / "mine.html")
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"mine.html": "mine"}


def test_inputs_are_kept_under_any_name(tmp_path):
    write_together(tmp_path / "out", OLD)
    (tmp_path / "link").symlink_to(tmp_path / "out" / "scores.csv")
    with pytest.raises(InputError, match="overwrite the input"):
        write_together(tmp_path / "out", NEW, inputs=[tmp_path / "link"])
    write_together(tmp_path / "out", NEW, inputs=[tmp_path / "out" / "1_conv" / "report.html"])
    assert contents(tmp_path / "out") == NEW | {"1_conv/report.html": "old layer"}


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize(("owner", "call", "count"), [(os, "fsync", 4), (Path, "replace", 8)])
def test_a_fault_at_any_step_leaves_the_old_results(fault, owner, call, count, tmp_path, monkeypatch):
    write_together(tmp_path, OLD)
    real = getattr(owner, call)
    for step in range(count):
        calls = itertools.count(-step)

        def failing(*arguments, calls=calls):
            real(*arguments)
            if next(calls) == 0:
                raise fault

        with monkeypatch.context() as patch, pytest.raises(type(fault)):
            patch.setattr(owner, call, failing)
            write_together(tmp_path, NEW)
        assert contents(tmp_path) == OLD
    write_together(tmp_path, NEW)
    assert contents(tmp_path) == NEW


def test_a_kill_at_any_rename_leaves_what_the_next_command_makes_whole(tmp_path, monkeypatch):
    write_together(tmp_path / "out", OLD)
    real, copies = Path.replace, []

    def copying(source, target):
        copies.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(copies))))
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        write_together(tmp_path / "out", NEW)
    for folder in copies:
        require_replaceable(folder, NEW)
    assert [contents(folder) for folder in copies] == [OLD] * 5 + [NEW] * 3


TERMINATED = """
import os, pathlib, signal, sys
from pnka.saving import write_together
real = pathlib.Path.replace
pathlib.Path.replace = lambda source, target: (real(source, target), os.kill(os.getpid(), signal.SIGTERM))
write_together(sys.argv[1], {files})
"""


def test_a_request_to_stop_waits_for_the_renames(tmp_path):
    write_together(tmp_path, OLD)
    ended = subprocess.run([sys.executable, "-c", TERMINATED.format(files=NEW), tmp_path], check=False)
    assert (ended.returncode, contents(tmp_path)) == (-signal.SIGTERM, NEW)


def test_numbers_that_are_kept_as_text_are_saved_as_numbers():
    cells = ["-1e-05", "+2.5E3", "-.5", "-3", "-1e", "-1+1"]
    assert csv_text(pd.DataFrame({"x": cells})).split() == ["x", *cells[:4], "'-1e", "'-1+1"]


@pytest.mark.parametrize("text", ["a\r=1+1", "a\n=1+1", "a;=1+1", "a\t@x", 'a",=1+1'])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_break_inside_text_starts_a_formula(text, separator):
    written = csv_text(pd.DataFrame({"id": [text], "pnka": [0.5]}))
    assert pd.read_csv(io.StringIO(written)).to_dict("list") == {"id": [text], "pnka": [0.5]}
    cells = itertools.chain(*csv.reader(io.StringIO(written, newline=""), delimiter=separator))
    assert not any(cell.startswith(("=", "@")) for cell in cells)
