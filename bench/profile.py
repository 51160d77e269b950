"""Measures what tracing adds to a step, and how much of one it accounts for. Prints Markdown."""

from bench.accuracy_report import table
from bench.cases import TRACING, Case, model_file
from bench.programs import tokdyno


def measure(case: Case) -> list[str]:
    with model_file(case.model, case.quant) as path:
        result = tokdyno("profile", str(path), *case.flags(), "-r", "3")
    interval = result["trace_overhead_interval"]
    return [
        str(case),
        f"{result['trace_overhead']:.1%}",
        f"{interval['low']:.1%} to {interval['high']:.1%}",
        f"{result['trace_coverage']:.1%}",
    ]


if __name__ == "__main__":
    print(table(["Case", "Overhead", "95% interval", "Covered"], map(measure, TRACING)))
