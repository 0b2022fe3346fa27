import gc
import os

import pytest

# Each process that imports NumPy or SciPy would start BLAS threads, which spin for a tenth of a second.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Dask's schedulers and workers would sample their own stacks a hundred times a second.
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
# Python would search all the objects of the imported libraries for cycles, again and again.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def sums_read_float64(monkeypatch):
    """Have regression sums convert int64 and float32, as they do all other dtypes, unless the run is thorough.

    It is for sweeps that are about options and outcomes. Each loss would otherwise be compiled for nine pairs of
    dtypes, with and without weights, for one output and for many. inputs/test_layouts.py and
    regression/test_numerics.py check the kernels for those dtypes.
    """
    from fastmetrics._inputs.arrays import FLOAT64
    from tests.metrics import THOROUGH

    if not THOROUGH:
        monkeypatch.setattr("fastmetrics._summaries.sums.adding.NUMBERS", {FLOAT64})
