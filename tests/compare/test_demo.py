import json

from pnka.cli import main


def test_the_demo_finds_the_digit_that_was_mislabeled(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert 'whose label is "7" changed most' in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["outputs_changed"] > 80
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()
