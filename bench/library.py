"""Measures the profiler, and the pool beside three allocators. Prints Markdown."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.accuracy_report import table
from bench.programs import BUILD

ROUNDS = 9
SIZES = {"1 KiB": 10, "64 KiB": 16, "1 MiB": 20, "4 MiB": 22, "16 MiB": 24, "64 MiB": 26}
SIZES |= {"256 MiB": 28}
PEERS = {"glibc": "", "mimalloc": "libmimalloc.so.2", "jemalloc": "libjemalloc.so.2"}


def nanoseconds(*arguments: object, preload: str = "") -> float:
    finished = subprocess.run(
        [BUILD / "bench_library", *map(str, arguments)],
        env=os.environ | {"LD_PRELOAD": preload},
        capture_output=True,
        text=True,
        check=True,
    )
    if finished.stderr:  # the loader only warns of a library that it cannot find
        raise SystemExit(finished.stderr)
    return float(finished.stdout)


def interleaved(*trials: Callable[[], float]) -> list[float]:
    rounds = [[trial() for trial in trials] for _ in range(ROUNDS)]
    return [median(column) for column in zip(*rounds, strict=True)]


def pool_row(size: str, threads: int) -> list[str]:
    how = (2 ** SIZES[size], threads, "touch")
    peers = [partial(nanoseconds, "malloc", *how, preload=file) for file in PEERS.values()]
    ours, *theirs = interleaved(partial(nanoseconds, "pool", *how), *peers)
    times = [f"{ns:,.0f}" for ns in (ours, *theirs)]
    return [size, str(threads), *times, f"{ours / min(theirs):.2f}", f"{theirs[0] / ours:.1f}"]


def main() -> None:
    subprocess.run(["scripts/install-packages.sh", "peers"], check=True)
    clocks, phase, record, pair = interleaved(
        *(partial(nanoseconds, name) for name in ("clocks", "phase", "record")),
        partial(nanoseconds, "pool", 2**20, 1, "untouched"),
    )
    costs = {
        "two clock reads": clocks,
        "a timed phase, beyond those": phase - clocks,
        "a record of five phases, in a ring of 10,000": record,
        "an acquire and a release": pair,
    }
    print(table(["Cost of", "ns"], ([name, f"{ns:.0f}"] for name, ns in costs.items())), end="\n\n")
    headings = ["Size", "Threads", "pool", *PEERS, "pool / best", "glibc / pool"]
    print(table(headings, (pool_row(size, threads) for threads in (1, 2) for size in SIZES)))


if __name__ == "__main__":
    main()
