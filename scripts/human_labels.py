"""Make a metadata table for CIFAR-10's test set from two public sets of human labels.

python scripts/human_labels.py cifar10h-counts.npy cifar10_mturk.json human_labels.csv

The votes are CIFAR-10H (Peterson, Battleday, Griffiths and Russakovsky, 2019). The suspected label errors were put to
crowd workers by Northcutt, Athalye and Mueller (2021).
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import entropy

MAJORITY = 3  # of five workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("votes", "suspects", "table"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    votes, suspects = np.load(options.votes), json.loads(options.suspects.read_bytes())
    errors = [suspect["id"] for suspect in suspects if suspect["mturk"]["given"] < MAJORITY]
    ids = np.arange(len(votes))
    table = {"id": ids, "human entropy": entropy(votes, base=2, axis=1), "label error": np.isin(ids, errors)}
    pd.DataFrame(table).to_csv(options.table, index=False)


if __name__ == "__main__":
    main()
