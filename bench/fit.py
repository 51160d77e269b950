"""Measures `tokdyno fit` against llama-bench. Prints Markdown."""

import sys
from collections.abc import Iterator
from statistics import median

from bench.accuracy_report import table
from bench.cases import Case, model_file
from bench.programs import PHASES, PausedLlamaBench, speeds_of, tokdyno

ROUNDS = 3

CASES = (
    Case("smollm2-135m", "Q8_0", 128, 128),
    Case("qwen3-0.6b", "Q8_0", 128, 48),
    Case("gemma-3-1b", "Q8_0", 128, 32),
    Case("llama-3.2-1b", "Q8_0", 128, 32),
    Case("llama-3.2-1b", "Q5_K_M", 64, 32),
    Case("qwen3-4b", "Q8_0", 32, 12),
    Case("gemma-4-e4b", "Q4_K_M", 32, 12),
    Case("llama-3.1-8b", "Q4_K_M", 32, 8),
    Case("qwen3-30b-a3b", "Q4_0", 32, 16),
)


def errors_of(case: Case) -> list[float]:
    """Real runs and first runs of fit take turns. Returns the error of each phase's median."""
    with (
        model_file(case.model, case.quant) as path,
        PausedLlamaBench(path, case.flags(), ROUNDS + 2) as reference,
    ):
        reference.run()  # which pages the file in
        runs, scaled = [reference.run()], []
        for _ in range(ROUNDS):
            flags = ["--quant", case.quant, "--assume-fit", *case.flags()]
            scaled.append(speeds_of(tokdyno("fit", case.model, *flags)))
            runs.append(reference.run())
    return [
        median(each[phase] for each in scaled) / median(run[phase] for run in runs) - 1
        for phase in PHASES
    ]


def accuracy_rows() -> Iterator[list[str]]:
    errors = []
    for case in CASES:
        errors.append(errors_of(case))
        row = [str(case), *(f"{error:+.1%}" for error in errors[-1])]
        print(*row, file=sys.stderr, flush=True)
        yield row
    yield [
        "median size",
        *(f"{median(map(abs, phase)):.1%}" for phase in zip(*errors, strict=True)),
    ]


if __name__ == "__main__":
    print(table(["Case", "Prefill error", "Decode error"], accuracy_rows()))
