"""examples/plugin, run in a process of its own so that its names stay out of the other tests' registries."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
COMMAND = [
    *(sys.executable, "-m", "pnka", "reproduce", "--config-dir", "configs", "profile=smoke", "words=none", "runs=1"),
    *("plugins=[additions]", "model=mlp", "dataset.names=[bars]", "perturbation.names=[dropped]", "device=cpu"),
    *("+perturbation.dropped.share=0.5", "executor.workers=1"),
]


def test_additions_from_outside_reach_the_report_through_a_worker(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "project")
    subprocess.run(COMMAND, cwd=folder, check=True)
    out = folder / "outputs" / "smoke"
    report = (out / "report.html").read_text()
    for text in ("Small MLP, Noisy bars", "Dropped pixels: AUROC", "Silent neurons", "did not study bars, mlp"):
        assert text in report
    assert "Figure 1." not in report

    claims = pd.read_csv(out / "claims.csv").set_index("claim")
    assert claims["value"][["Speckled points score lower", "Many neurons are silent"]].between(0, 1).all()
    assert claims[["dataset", "model"]].drop_duplicates().to_numpy().tolist() == [["bars", "mlp"]]
    assert claims.paper.isna().all()
    assert pd.read_csv(out / "tables" / "bars_mlp_accuracy.csv").accuracy.min() > 0.8
    assert '<a href="#bars_mlp_silence">Silent neurons' in report

    (folder / "additions.py").write_text((folder / "additions.py").read_text().replace("+= 40", "+= 4"))
    plan = subprocess.check_output([*COMMAND, "dry_run=true"], cwd=folder, text=True)
    assert "cached  " not in plan
