"""What mypy makes of calls to the public functions. `make lint` runs this, beside mypy's check of the package."""

import subprocess
import sys
from pathlib import Path

import fastmetrics as fm
from fastmetrics import classification, clustering, ranking, regression

PACKAGE = Path(fm.__file__).parent


def test_a_type_checker_sees_precise_results_and_misspelt_keywords(tmp_path):
    expected = {
        "fm.f1_score(y, y)": "float",
        "fm.f1_score(y, y, average=None)": "Array",
        "fm.roc_auc_score(y, y, max_fpr=0.1)": "float",
        "fm.r2_score(y, y, force_finite=False)": "float",
        "fm.mean_squared_error(y, y, multioutput='raw_values')": "Array",
        "fm.r2_score(y, y, multioutput=[0.5, 0.5])": "float",
        "fm.precision_recall_fscore_support(y, y, average='macro')": "tuple[float, float, float, None]",
        "fm.roc_curve(y, y)": "tuple[Array, Array, Array]",
        "fm.classification_report(y, y)": "str",
        "fm.binary_confusion(y, y).tpr": "float",
        "fm.evaluate(y, y, ['f1'])['f1']": "float",
        "fm.evaluate(y, y, ['f1']).intervals['f1']": "tuple[float, float]",
        "fm.compare(y, y, y, 'f1')['f1'].p_value": "float",
        "fm.Evaluator('f1').update(y, y).result()": "fm.Report",
        "next(fm.KFold().split(y))": "tuple[Array, Array]",
    }
    lines = ["from typing import assert_type", "import fastmetrics as fm", "y = [0, 1]"]
    lines += ["from fastmetrics._types import Array"]
    lines += [f"assert_type({call}, {kind})" for call, kind in expected.items()]
    # An ignore that is not needed is an error, so each of these calls must be refused.
    functions = [*classification.__all__, *clustering.__all__, *ranking.__all__, *regression.__all__]
    for name in functions:
        valid = "y, y, beta=2" if name == "fbeta_score" else "y, y"
        if name.islower():
            lines += [f"fm.{name}({valid})", f"fm.{name}({valid}, sample_wieght=y)  # type: ignore"]
    lines += ["fm.f1_score(y, y, average='mean')  # type: ignore"]
    lines += ["fm.mean_squared_error(y, y, multioutput='variance_weighted')  # type: ignore"]
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--warn-unused-ignores",
        "-c",
        "\n".join(lines),
    ]
    (tmp_path / "fastmetrics").symlink_to(PACKAGE)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
