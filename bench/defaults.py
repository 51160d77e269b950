"""Runs bench and llama-bench with their default flags, in turns. Prints Markdown."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from bench.accuracy_report import table
from bench.cases import model_file
from bench.programs import LLAMA_BENCH, PHASES, TOKDYNO, Json

# Model, flags and rounds.
CASES = (
    ("llama-3.2-1b", "", 3),
    ("llama-3.1-8b", "", 1),
    ("llama-3.2-1b", "-d 0,2048,4096", 1),
)


def timed(*command: str) -> tuple[float, Json]:
    start = time.monotonic()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.monotonic() - start, {"output": json.loads(output)}


def ratios(ours: Json, theirs: Json, phase: str) -> list[float]:
    tests = [test for test in theirs["output"] if bool(test["n_prompt"]) == (phase == "prefill")]
    results = ours["output"]["results"]
    return [
        result[f"{phase}_tok_s"]["value"] / test["avg_ts"]
        for result, test in zip(results, tests, strict=True)
    ]


def rows() -> Iterator[list[str]]:
    for model, flags, rounds in CASES:
        with model_file(model, "Q4_K_M") as path:
            common = ["-m", str(path), *flags.split(), "-o", "json"]
            pairs = [
                (timed(TOKDYNO, "bench", *common, "--no-store"), timed(LLAMA_BENCH, *common))
                for _ in range(rounds)
            ]
        ours, theirs = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        differences = [
            median(ratio for a, b in pairs for ratio in ratios(a[1], b[1], phase)) - 1
            for phase in PHASES
        ]
        row = [f"{model} Q4_K_M {flags}".strip(), f"{ours:.0f} s", f"{theirs:.0f} s"]
        row += [f"{ours / theirs:.2f}", *(f"{difference:+.1%}" for difference in differences)]
        print(*row, file=sys.stderr, flush=True)
        yield row


if __name__ == "__main__":
    print(table(["Case", "bench", "llama-bench", "Ratio", "Prefill", "Decode"], rows()))
