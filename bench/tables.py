"""Turn the JSON that `pytest bench` writes into tables, one for large inputs and one for small.

The manual gets all of the first. Of the second, it gets a few cases and every loss.
"""

import json
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from bench.cases import CASES, LARGE, NAIVE, ONE_THREAD, OURS, PEERS, READING, SKLEARN
from bench.common import beside, duration, machine, parser, publish, table

Times = dict[str, float]
"""Seconds, by contender."""

SMALL_HEADLINES = ("auc_float64", "log_loss", "kfold")


def _cells(name: str, rows: int, times: Times, large: bool) -> dict[str, str]:
    def ours(contender: str) -> str:
        return duration(times[contender]) if contender in times and large else ""

    def rival(contender: str) -> str:
        return beside(times[contender], times[OURS]) if contender in times else ""

    peer = min(times.keys() & PEERS.keys(), key=times.__getitem__, default=None)
    return {
        "Work": CASES[name].title + (f", {rows:,} rows" if large and rows != LARGE else ""),
        "fastmetrics": duration(times[OURS]),
        "On one thread": ours(ONE_THREAD),
        "scikit-learn": rival(SKLEARN),
        "Fastest peer": f"{PEERS[peer].package} {rival(peer)}" if peer else "",
        "Naive": rival(NAIVE),
        "Reading": ours(READING),
    }


def _table(cases: dict[tuple[str, int], Times], large: bool) -> str:
    lines = [_cells(*case, times, large) for case, times in cases.items()]
    header = [column for column in lines[0] if any(line[column] for line in lines)]
    return table(header, ([line[column] for column in header] for line in lines))


def _is_loss(times: Times) -> bool:
    return any(seconds < times[OURS] for name, seconds in times.items() if name not in (ONE_THREAD, READING))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("json", type=Path)
    args = options.parse_args()
    runs: dict[str, dict[tuple[str, int], Times]] = defaultdict(lambda: defaultdict(dict))
    for run in json.loads(args.json.read_text())["benchmarks"]:
        name, size, contender = (run["params"][key] for key in ("name", "size", "contender"))
        runs[size][name, run["extra_info"]["rows"]][contender] = run["stats"]["min"]
    if large := runs["large"]:
        publish("large", _table(large, large=True), args.write)
    if small := runs["small"]:
        print(_table(small, large=False), end="\n\n")
        shown = {
            case: times for case, times in small.items() if case[0] in SMALL_HEADLINES or _is_loss(times)
        }
        publish("small", _table(shown or small, large=False), args.write)
    used = {contender for cases in runs.values() for times in cases.values() for contender in times}
    packages = {PEERS[name].package for name in used & PEERS.keys()} - {"numpy"}
    peers = sorted(packages | ({"ranx"} if find_spec("ranx") else set()))  # That one is a peer of `queries`.
    publish("machine", machine("scikit-learn", "scipy", *peers), args.write)


if __name__ == "__main__":
    main()
