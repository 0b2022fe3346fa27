"""scikit-learn's own installed tests of metrics, scorers and model selection, under acceleration.

    python -m tests.sklearn_suite [PYTEST OPTIONS]

It takes minutes, so `make test` leaves it out. Run it before adding a release to TESTED_SERIES.
"""

import sys
import tempfile
from pathlib import Path

import pytest
import sklearn

import fastmetrics as fm

FILES = [
    "metrics/tests/test_classification.py",
    "metrics/tests/test_common.py",
    "metrics/tests/test_ranking.py",
    "metrics/tests/test_regression.py",
    "metrics/tests/test_score_objects.py",
    "metrics/cluster/tests/test_common.py",
    "metrics/cluster/tests/test_supervised.py",
    "metrics/_plot/tests",
    "model_selection/tests",
]
EXPECTED_FAILURES = {"test_d2_brier_score": "It expects exactly 0, which depends on rounding."}
"""The reason for each, by the test's name. docs/accelerate.md lists them too."""


class MarkExpectedFailures:
    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.name in EXPECTED_FAILURES:
                item.add_marker(pytest.mark.xfail(reason=EXPECTED_FAILURES[item.name]))


def main(options):
    """Options that name files, relative to scikit-learn's folder, replace FILES."""
    root = Path(sklearn.__file__).parent
    files = [option for option in options if "/tests" in option]
    options = [option for option in options if option not in files]
    paths = [str(root / file) for file in files or FILES]
    with tempfile.TemporaryDirectory() as folder, fm.accelerate_sklearn() as acceleration:
        settings = Path(folder, "pytest.ini")  # Or ours would apply, where the environment lies in the clone.
        settings.write_text("[pytest]\naddopts = -q -rfEx -p no:cacheprovider --disable-warnings\n")
        places = ["-c", str(settings), f"--rootdir={root}", f"--confcutdir={root}"]
        status = pytest.main([*places, *paths, *options], plugins=[MarkExpectedFailures()])
    print(acceleration)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
