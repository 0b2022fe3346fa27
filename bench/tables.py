"""Turn the JSON that `pytest bench` writes into tables, one for large inputs and one for small."""

import json
from collections import defaultdict
from pathlib import Path

from bench.cases import CASES, NAIVE, ONE_THREAD, OURS, PEERS, READING, SKLEARN
from bench.common import duration, machine, parser, publish, speedup, table


def _cells(name: str, rows: int, times: dict[str, float]) -> dict[str, str]:
    def beside(contender: str | None) -> str:
        return (
            f"{duration(times[contender])} ({speedup(times[contender], ours)})" if contender in times else ""
        )

    ours = times[OURS]
    peer = min(times.keys() & PEERS.keys(), key=times.__getitem__, default=None)
    return {
        "Work": CASES[name].title,
        "Rows": f"{rows:,}",
        "fastmetrics": duration(ours),
        "On one thread": duration(times[ONE_THREAD]) if ONE_THREAD in times else "",
        "scikit-learn": beside(SKLEARN),
        "Fastest peer": f"{PEERS[peer].package} {beside(peer)}" if peer else "",
        "Naive": beside(NAIVE),
        "Reading": duration(times[READING]) if READING in times else "",
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("json", type=Path)
    args = options.parse_args()
    runs: dict[str, dict[tuple[str, int], dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for run in json.loads(args.json.read_text())["benchmarks"]:
        name, size, contender = (run["params"][key] for key in ("name", "size", "contender"))
        runs[size][name, run["extra_info"]["rows"]][contender] = run["stats"]["min"]
    for size, cases in runs.items():
        lines = [_cells(*case, times) for case, times in cases.items() if OURS in times]
        header = [column for column in lines[0] if any(line[column] for line in lines)]
        publish(size, table(header, ([line[column] for column in header] for line in lines)), args.write)
    used = {contender for cases in runs.values() for times in cases.values() for contender in times}
    peers = [peer.package for name, peer in PEERS.items() if name in used - {"numpy", "polars_streaming"}]
    publish("machine", machine("scikit-learn", "scipy", *peers), args.write)


if __name__ == "__main__":
    main()
