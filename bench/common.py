"""What the benchmark scripts share: a timer, Markdown tables, and the blocks of the manual that they write."""

import argparse
import math
import platform
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import packages_distributions, version
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import fastmetrics as fm

ROOT = Path(__file__).resolve().parents[1]
Result = TypeVar("Result")


def best_time(call: Callable[[], object], budget: float = 0.0, rounds: int = 1) -> float:
    """The fastest call in seconds, of at least ``rounds`` and as many more as start within ``budget``."""
    best, deadline = math.inf, perf_counter() + budget
    while rounds > 0 or perf_counter() < deadline:
        start = perf_counter()
        call()
        best, rounds = min(best, perf_counter() - start), rounds - 1
    return best


def apart(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function in a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def figure(value: float) -> str:
    """Three significant digits, or all the digits before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(seconds * scale)} {unit}"


def speedup(theirs: float, ours: float) -> str:
    """How many times faster we are; in bold for a loss."""
    text = f"{figure(theirs / ours)}×"
    return text if theirs >= ours else f"**{text}**"


def beside(theirs: float, ours: float) -> str:
    """A rival's time, and how many times faster we are."""
    return f"{duration(theirs)} ({speedup(theirs, ours)})"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, *lines]
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def machine(*packages: str) -> str:
    """The processor, and the versions of Python, the required packages and ``packages``."""
    from cpuinfo import get_cpu_info  # Only the benchmarks install it, and the tests import this module.

    cpu = get_cpu_info()
    vectors = [name for name in ("avx512f", "avx2", "asimd") if name in cpu.get("flags", ())][:1]
    processor = ", ".join([cpu["brand_raw"], *map(str.upper, vectors), f"{fm.get_num_threads()} threads"])
    installed_as = packages_distributions()  # XGBoost, for one, comes under two names.
    names = [installed_as.get(name, [name])[0] for name in ("numpy", "numba", *packages)]
    versions = ", ".join(f"{name} {version(name)}" for name in names)
    return f"{processor}. Python {platform.python_version()}, {versions}."


def count(text: str) -> int:
    """A whole number from the command line, such as 1e6."""
    return int(float(text))


def parser(description: str | None, writes: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if writes:
        options.add_argument("--write", action="store_true", help="also write the tables into the manual")
    return options


def publish(block: str, text: str, write: bool) -> None:
    """Print ``text``. With ``write``, put it between the manual's two markers for ``block`` too."""
    print(text, end="\n\n", flush=True)
    if not write:
        return
    opening, closing = f"<!-- bench:{block} -->", f"<!-- /bench:{block} -->"
    for page in ROOT.glob("docs/*.md"):
        before, _, rest = page.read_text(encoding="utf-8").partition(opening)
        _, closed, after = rest.partition(closing)
        if closed:
            page.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}", encoding="utf-8")
            return
    raise SystemExit(f"No page in docs has the markers {opening} and {closing}.")
