"""Score a Parquet file batch by batch: exact AUC, overall and by country, within a memory limit.

Needs PyArrow.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastmetrics as fm


def write_predictions(path: Path, rows: int = 2_000_000) -> None:
    """Stand in for your own file. Labels follow uniform scores, so the AUC is near 5/6."""
    rng = np.random.default_rng(0)
    score = rng.random(rows)
    country = pa.array(["br", "de", "jp"]).take(rng.integers(3, size=rows))
    pq.write_table(pa.table({"clicked": rng.random(rows) < score, "score": score, "country": country}), path)


def score(path: Path) -> fm.Report:
    # Past the limit, scores spill to a temporary file and the result stays exact.
    with (
        fm.Evaluator(["roc_auc", "log_loss"], memory_limit="32MB") as evaluator,
        pq.ParquetFile(path) as file,
    ):
        for batch in file.iter_batches(batch_size=250_000, columns=["clicked", "score", "country"]):
            evaluator.update(batch["clicked"], batch["score"], by=batch["country"])
        return evaluator.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "predictions.parquet")
        write_predictions(path)
        print(score(path))
