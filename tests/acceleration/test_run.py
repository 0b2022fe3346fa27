"""`fastmetrics run`."""

import os
import subprocess
import sys

import pytest

from fastmetrics.cli import main

DESCRIBE_ITSELF = """
import atexit, pickle, sys
import beside
class Result: pass
print(__name__, __file__, sys.argv, sys.path[0], input())
print(sorted({"numpy", "sklearn", "joblib", "duckdb", "pyarrow", "rich"} & set(sys.modules)))
if not __spec__:
    atexit.register(lambda: print(len(pickle.dumps(Result()))))
sys.exit(7)
"""
SCORE = """
import sys
sys.modules.update(dict.fromkeys(["duckdb", "jinja2", "matplotlib", "rich"]))  # As if not installed.
import sklearn.metrics
from sklearn.calibration import calibration_curve
print(type(sklearn.metrics.__loader__).__name__, sklearn.metrics.roc_auc_score([0, 1], [0.2, 0.6]))
calibration_curve([0, 1], [0.2, 0.6])
raise OSError("the script's own")
"""


@pytest.fixture
def python(tmp_path, pytestconfig):
    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input="in", capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(("folder", "program"), [("jobs", ["jobs/job.py"]), (".", ["-m", "job"])])
def test_a_program_starts_as_under_python(folder, program, python, tmp_path):
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "job.py").write_text(DESCRIBE_ITSELF)
    (tmp_path / folder / "beside.py").touch()
    words = [*program, "--help", "--", "--report", "-m", "two words"]
    expected, got = python(*words), python("-m", "fastmetrics", "run", *words)
    assert (got.returncode, got.stdout, got.stderr) == (7, expected.stdout, "")


def test_later_imports_are_served_and_reported_even_after_an_error(python, tmp_path):
    (tmp_path / "job.py").write_text(SCORE)
    result = python("-m", "fastmetrics", "run", "--report", "job.py")
    assert (result.returncode, result.stdout) == (1, "SourceFileLoader 1.0\n")
    assert "OSError: the script's own\nfastmetrics served 2 of 2 calls" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "Name the script"), (["absent.py"], "absent.py is not a file"), (["--fast", "a.py"], "--fast")],
)
def test_wrong_usage(arguments, message, capsys):
    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err
