"""Time the main cases with the code that a processor without AVX-512 would run, beside the host's own code.

Numba compiles for a Zen 3, and NumPy, whose sort the rank metrics use, leaves out its AVX-512 routines.
The caches and the memory are still the host's, so this shows the effect of the instructions alone.
"""

import os
from functools import partial

from bench.cases import CASES, LARGE, OURS
from bench.common import apart, best_time, count, duration, figure, parser, publish, table

NAMES = ("auc_float64", "auc_weighted", "confusion_int64", "mse", "log_loss", "grouped_auc")
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def times(rows: int) -> list[float]:
    cases = (CASES[name] for name in NAMES)
    return [best_time(partial(case.calls[OURS], *case.inputs(rows)), budget=0.3, rounds=6) for case in cases]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=LARGE)
    args = options.parse_args()
    native = times(args.rows)
    os.environ.update(WITHOUT_AVX512)  # Both libraries read these on import, so they act on the next process.
    narrow = apart(times, args.rows)
    lines = [
        [CASES[name].title, duration(host), duration(avx2), f"{figure(avx2 / host)}×"]
        for name, host, avx2 in zip(NAMES, native, narrow)
    ]
    publish(
        "avx2", table([f"{args.rows:,} rows", "The host's code", "AVX2 code", "As long"], lines), args.write
    )


if __name__ == "__main__":
    main()
