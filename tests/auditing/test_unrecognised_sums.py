"""An audit fails on what it cannot check, unless the receipt lists it as custom. Simulated data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from auditing.tampering import edit_table, reseal, said

import tailcast

STORED = Path(__file__).parents[1] / "stored"


def copy_sample(name, directory):
    shutil.copytree(STORED / "inputs", directory / "inputs")
    return shutil.copytree(STORED / name, directory / name)


def update_ledger(results_directory, transform):
    path = results_directory / "ledger" / "000.npz"
    with np.load(path) as arrays:
        updated = transform(dict(arrays))
    np.savez(path, **updated)
    reseal(results_directory)


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize(
    ("name", "existing_key", "unknown_key"),
    [
        ("events-1", "0||errors|squared", "0||residuals|squared"),
        ("events-1", "0||errors|squared", "0||errors|cubed"),
        ("wind-power-1", "sum|loss", "sum|fees"),
        ("degree-days-1", "sum|loss", "sum|fees"),
    ],
)
def test_an_unknown_sum_fails(tmp_path, name, existing_key, unknown_key, deep):
    run = copy_sample(name, tmp_path)
    update_ledger(run, lambda arrays: arrays | {unknown_key: arrays[existing_key]})
    (mismatch,) = tailcast.audit(run, deep=deep).mismatches
    assert mismatch.startswith(f"ledger/000.npz: cannot check the sum '{unknown_key}'")


def test_an_unknown_cyclone_statistic_fails(tmp_path):
    run = copy_sample("cyclones-1", tmp_path)
    update_ledger(run, lambda a: a | {"statistics": np.array(["drift", *a["statistics"][1:]])})
    assert "cannot check the sum 'drift'" in said(tailcast.audit(run))


@pytest.mark.slow
def test_a_built_in_statistic_that_ledger_and_receipt_both_rename_fails(tmp_path):
    run = copy_sample("events-1", tmp_path)
    receipt = run / "receipt.json"
    receipt.write_text(receipt.read_text().replace('"errors"', '"residuals"'))
    update_ledger(run, lambda a: {key.replace("|errors|", "|residuals|"): a[key] for key in a})
    assert "'0||residuals|weight' and 4 others" in said(tailcast.audit(run, deep=True))


@pytest.mark.slow
def test_a_custom_metric_passes_only_while_the_receipt_lists_it(tmp_path):
    run = tailcast.load_results(STORED / "events-1").save(tmp_path / "run")
    assert tailcast.audit(run).sums_only == {"big_miss_rate": 2}
    receipt = json.loads((run / "receipt.json").read_text())
    assert receipt["metrics"]["big_miss_rate"].pop("custom")
    (run / "receipt.json").write_text(json.dumps(receipt))
    message = said(tailcast.audit(run))
    assert "the metric 'big_miss_rate' is neither built in" in message
    assert "'0||big_misses|weight' and 2 others" in message


def test_version_1_with_a_custom_statistic_under_a_built_in_name_passes(tmp_path):
    """Version 1 gave the name to the first claimant, and an alias to the built-in statistic."""

    def rename(text):
        return text.replace("errors", "rmse:statistic").replace("big_misses", "errors")

    run = copy_sample("events-1", tmp_path)
    (run / "receipt.json").write_text(rename((run / "receipt.json").read_text()))
    update_ledger(run, lambda arrays: {rename(key): array for key, array in arrays.items()})
    audit = tailcast.audit(run, deep=True)
    assert audit.mismatches == []
    assert "35 of the ledger's 84 sums" in audit.recomputed[0]


def update_receipt(results_directory, update):
    path = results_directory / "receipt.json"
    receipt = json.loads(path.read_text())
    update(receipt)
    path.write_text(json.dumps(receipt))


@pytest.mark.parametrize("deep", [False, True])
def test_a_forged_score_fails_although_its_metric_is_marked_custom(tmp_path, deep):
    run = copy_sample("results-2", tmp_path)
    update_receipt(run, lambda receipt: receipt["metrics"]["crps"].update(custom=True))
    edit_table(run, "scores", "metric == 'crps'", "value", 0.5)
    assert "built-in metric 'crps' is listed as custom" in said(tailcast.audit(run, deep=deep))


@pytest.mark.parametrize("kind", ["extremes", "hurricanes"])
@pytest.mark.parametrize("name", ["cyclones-1", "wind-power-1", "results-2"])
def test_a_ledger_under_a_kind_without_checks_fails(tmp_path, name, kind):
    run = copy_sample(name, tmp_path)
    update_receipt(run, lambda receipt: receipt.update(kind=kind))
    assert f"cannot check a ledger of the kind '{kind}'" in said(tailcast.audit(run))


def test_a_forged_desk_score_fails_without_the_desk_record(tmp_path):
    run = copy_sample("degree-days-1", tmp_path)
    update_receipt(run, lambda receipt: receipt.pop("desk"))
    edit_table(run, "scores", "metric == 'profit'", "value", 2)
    assert "scores.csv: value differs" in said(tailcast.audit(run))
