import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from fastmetrics.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder. The first argument is split at spaces, the others are not."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        return Outcome(main(["score", *words.split(), *map(str, more)]), *capsys.readouterr())

    return run


@pytest.fixture
def scored(run):
    def scored(words, *more):
        status, out, err = run(words, *more, "--format", "json")
        assert (status, err) == (0, "")
        return json.loads(out, parse_constant=pytest.fail)

    return scored


@pytest.fixture
def refused(run):
    def refused(status, words, *more):
        outcome = run(words, *more)
        assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1), outcome.err
        return outcome.err

    return refused


@pytest.fixture
def rows():
    """Enough rows for several batches under a small memory limit."""
    random, size = np.random.default_rng(0), 90_000
    new = random.random(size)
    return {
        "y": (random.random(size) < new).astype(np.int64),
        "old": (new * 0.5 + random.random(size) * 0.5).round(2),
        "new": new,
        "w": random.integers(1, 4, size),
        "country": random.choice(["NA", "007", "7", "de"], size),
        "user": random.integers(0, 500, size),
    }
