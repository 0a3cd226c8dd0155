"""Edit a results folder as someone would who also mends its receipt."""

import hashlib
import json

import numpy as np
import pandas as pd


def reseal(folder):
    path = folder / "receipt.json"
    receipt = json.loads(path.read_text())
    for name in filter(lambda name: (folder / name).exists(), receipt["sha256"]):
        receipt["sha256"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    path.write_text(json.dumps(receipt))


def edit_table(folder, name, query, column, factor=1.001):
    table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False, dtype=str)
    row = table.query(query).index[0]
    if column is None:
        table = table.drop(index=row)
    else:
        table.loc[row, column] = repr(float(table.loc[row, column]) * factor)
    table.to_csv(folder / f"{name}.csv", index=False)
    reseal(folder)


def edit_ledger(folder, name, index, number=0):
    path = folder / "ledger" / f"{number:03}.npz"
    arrays = dict(np.load(path))
    arrays[name][index] *= 1.01
    np.savez(path, **arrays)
    reseal(folder)


def said(audit):
    return " ".join(audit.mismatches)
