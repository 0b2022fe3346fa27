"""Each example runs as a user would run it, and prints the right numbers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def run(script, *arguments):
    command = [sys.executable, str(EXAMPLES / script), *arguments]
    return subprocess.check_output(
        command, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}, timeout=300
    )


def numbers(output, label):
    """The numbers on the first line that starts with ``label``."""
    line = re.search(rf"^ *{label} +(.*)", output, re.MULTILINE)[1]
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,.]*", line)]


def test_demo_scores_the_files_as_scikit_learn_does():
    output = run("demo.py", "2e5")
    cancer, digits, diabetes = (pd.read_csv(EXAMPLES / f"{n}.csv") for n in ("cancer", "digits", "diabetes"))
    expected = {
        "roc_auc": metrics.roc_auc_score(cancer.malignant, cancer.logistic),
        "accuracy": metrics.accuracy_score(digits.digit, digits.to_numpy()[:, 1:].argmax(axis=1)),
        "r2": metrics.r2_score(diabetes.progression, diabetes.ridge),
    }
    assert {name: numbers(output, name)[0] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert numbers(output, "exact AUC")[0] == pytest.approx(5 / 6, abs=0.005)


def test_selection_flatters_the_winner_and_nesting_does_not():
    selection_score, nested, fresh = numbers(run("protocol.py"), "50")
    assert selection_score > 0.58
    assert [nested, fresh] == pytest.approx([0.5, 0.5], abs=0.04)


def test_parquet_batches_reach_every_row_and_group():
    output = run("parquet_batches.py")
    groups = [numbers(output, country) for country in ("br", "de", "jp")]
    assert sum(rows for rows, _, _ in groups) == 2_000_000
    assert [auc for _, auc, _ in groups] == pytest.approx([5 / 6] * 3, abs=0.002)


def test_dask_cluster_gives_the_known_values():
    pytest.importorskip("distributed")
    output = run("on_dask.py")
    values = [numbers(output, name)[0] for name in ("roc_auc", "log_loss", "f1")]
    assert values == pytest.approx([5 / 6, 0.5, 0.75], abs=0.002)
