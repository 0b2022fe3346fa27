"""Score Dask arrays on a local cluster of two workers. No process ever holds all the rows.

Needs the `dask` extra. For a cluster of your own, use `Client("tcp://scheduler:8786")` instead.
"""

import dask.array as da
from distributed import Client, LocalCluster

import fastmetrics as fm

ROWS, CHUNK = 4_000_000, 500_000

if __name__ == "__main__":
    rng = da.random.default_rng(0)
    score = rng.random(ROWS, chunks=CHUNK)
    clicked = rng.random(ROWS, chunks=CHUNK) < score  # So the AUC is near 5/6.
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        print(fm.evaluate(clicked, score, ["roc_auc", "log_loss", "f1"]))
