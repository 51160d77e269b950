"""Counts compare's false verdicts beside llama-bench's, and how often it finds 5%."""

import json
import multiprocessing
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.accuracy_report import table
from bench.cases import model_file
from bench.programs import BUILD, PHASES, all_results, llama_bench

FLAGS = ("-p", "32", "-n", "32")
SELF_TRIALS, SELF_SECONDS = 40, "10"
SLOWED_TRIALS, SLOWED_SECONDS = 10, "60"


def spin_in_bursts() -> None:
    chance = random.Random(1)
    while True:
        time.sleep(chance.uniform(0.2, 2))
        end = time.monotonic() + chance.uniform(0.1, 1)
        while time.monotonic() < end:
            pass


@contextmanager
def background(bursty: bool) -> Iterator[None]:
    load = multiprocessing.Process(target=spin_in_bursts if bursty else None)
    load.start()
    try:
        yield
    finally:
        load.kill()


def llama_bench_differs(model: Path) -> bool:
    """As people read two of its tables: whether the bars of one deviation miss each other."""
    return any(
        abs(a["avg_ts"] - b["avg_ts"]) > a["stddev_ts"] + b["stddev_ts"]
        for a, b in zip(llama_bench(model, *FLAGS), llama_bench(model, *FLAGS), strict=True)
    )


def self_rows(model: Path) -> Iterator[list[str]]:
    for name, bursty in (("quiet", False), ("bursts on one core", True)):
        ours = theirs = 0
        with background(bursty):
            for _ in range(SELF_TRIALS):
                results = all_results("compare", str(model), "", *FLAGS, "--max-time", SELF_SECONDS)
                ours += any(result["verdict"] in ("faster", "slower") for result in results)
                theirs += llama_bench_differs(model)
                print(name, ours, theirs, file=sys.stderr, flush=True)
        yield [name, f"{ours} of {SELF_TRIALS}", f"{theirs} of {SELF_TRIALS}"]


def engine_with(extra_work: float, folder: Path) -> str:
    script = {"worker": str(BUILD / "workers/tokdyno-worker-llama"), "extra_work": extra_work}
    path = folder / f"worker-{extra_work}"
    path.write_text(
        f"#!/bin/sh\nexec '{sys.executable}' -S tests/workers/scripted.py '{json.dumps(script)}'\n"
    )
    path.chmod(0o755)
    return f"--engine {path}"


def slowed_rows(model: Path) -> Iterator[list[str]]:
    sides = [engine_with(share, model.parent) for share in (0, 0.05)]
    trials = []
    for _ in range(SLOWED_TRIALS):
        results = all_results(
            "compare", "-m", str(model), *sides, *FLAGS, "--max-time", SLOWED_SECONDS
        )
        trials.append({result["metric"]: result for result in results})
        print([(r["verdict"], r["rounds"]) for r in results], file=sys.stderr, flush=True)
    for phase in PHASES:
        own = [trial[f"{phase}_tok_s"] for trial in trials]
        yield [
            phase,
            f"{sum(result['verdict'] == 'slower' for result in own)} of {SLOWED_TRIALS}",
            f"{median(result['speedup']['value'] for result in own):.3f}",
        ]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["self", "slowed"]
    with model_file("smollm2-135m", "Q4_0") as path:
        if "slowed" in parts:
            print(
                table(["Phase", "Found slower", "Median speed-up"], slowed_rows(path)),
                end="\n\n",
                flush=True,
            )
        if "self" in parts:
            print(table(["Load", "compare", "llama-bench"], self_rows(path)))
