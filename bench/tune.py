"""Runs a llama-bench grid, gives tune a tenth of its time, and compares what they chose."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.accuracy_report import table
from bench.cases import model_file
from bench.programs import Json, all_results, llama_bench, tokdyno

MODELS = (("smollm2-135m", "Q8_0"), ("qwen3-0.6b", "Q4_0"), ("llama-3.2-1b", "Q4_K_M"))

# For tune, and for llama-bench.
WORKLOADS = (
    ("--goal prefill -p 256 -n 0", "-p 256 -n 0 -ub 64,128,512"),
    ("--goal decode -p 0 -n 32 -d 512", "-p 0 -n 32 -d 512 -ub 128,512"),
)
GRID = "-t 1,2 -fa on,off -lm mmap,none"
JUDGING_SECONDS = "25"
FLAGS = {
    "n_threads": "-t",
    "n_threads_batch": "-tb",
    "flash_attn": "-fa",
    "n_batch": "-b",
    "n_ubatch": "-ub",
    "repack": "--repack",
    "load_mode": "-lm",
}


def flags_of(settings: Json, defaults: Json) -> str:
    """On a CPU, auto comes to on and to mmap."""
    usual = defaults | {"flash_attn": "on", "load_mode": "mmap"}
    return " ".join(
        f"{flag} {settings[key]}"
        for key, flag in FLAGS.items()
        if settings.get(key) not in (None, defaults[key], usual[key])
    )


def speedup(model: Path, workload: str, first: str, second: str) -> str:
    if first == second:
        return "the same settings"
    lengths = workload.split()[2:]
    found = all_results(
        "compare", "-m", str(model), first, second, *lengths, "--max-time", JUDGING_SECONDS
    )[0]["speedup"]
    return f"{found['value']:.3f}" + (
        f" ({found['low']:.2f} to {found['high']:.2f})" if found["low"] else ""
    )


def row(model: Path, workload: str, for_grid: str) -> list[str]:
    start = time.monotonic()
    best = max(llama_bench(model, *f"{GRID} {for_grid}".split()), key=lambda test: test["avg_ts"])
    grid_s = time.monotonic() - start
    tuned = tokdyno("tune", str(model), *workload.split(), "--max-time", f"{grid_s / 10:.1f}")
    tune_s = time.monotonic() - start - grid_s
    print(tuned["candidates"], tuned["confirmation"], file=sys.stderr)
    theirs = flags_of(
        best | {"flash_attn": "on" if best["flash_attn"] else "off"}, tuned["settings"]
    )
    ours = flags_of(tuned["best"], tuned["settings"])
    return [
        f"{model.stem} {workload.split(maxsplit=2)[2]}",
        f"{grid_s:.0f} s, {tune_s:.0f} s",
        theirs or "defaults",
        ours or "defaults",
        speedup(model, workload, theirs, ours),
        speedup(model, workload, "", ours),
    ]


def rows() -> Iterator[list[str]]:
    for name, quant in MODELS:
        with model_file(name, quant) as path:
            for workload, for_grid in WORKLOADS:
                cells = row(path, workload, for_grid)
                print(*cells, sep=" | ", file=sys.stderr, flush=True)
                yield cells


if __name__ == "__main__":
    print(
        table(
            [
                "Case",
                "Grid, tune",
                "Grid's best",
                "tune's best",
                "Over the grid's",
                "Over the defaults",
            ],
            rows(),
        )
    )
