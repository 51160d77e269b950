"""Measures the read bandwidth of `tokdyno machine` against likwid-bench's load kernels."""

import re
import subprocess
import time
from statistics import median

from bench.accuracy_report import table
from bench.programs import tokdyno

ROUNDS = 5


def likwid(*arguments: str) -> str:
    return subprocess.run(
        ["likwid-bench", *arguments], capture_output=True, text=True, check=False
    ).stdout


def likwid_gb_s(kernel: str, threads: int) -> float:
    """0 for a kernel that this CPU cannot run."""
    output = likwid("-t", kernel, "-w", f"N:1GB:{threads}", "-i", "10")
    found = re.search(r"^MByte/s:\s+([\d.]+)", output, re.MULTILINE)
    return float(found[1]) / 1000 if found else 0


def main() -> None:
    subprocess.run(["scripts/install-packages.sh", "peers"], check=True)
    kernels = re.findall(r"^(c?load\w*) ", likwid("-a"), re.MULTILINE)
    rates: dict[str, list[float]] = {name: [] for name in ["tokdyno machine", *kernels]}
    seconds = []
    for _ in range(ROUNDS):
        start = time.monotonic()
        result = tokdyno("machine")
        seconds.append(time.monotonic() - start)
        rates["tokdyno machine"].append(result["ceilings"][0]["read_gb_s"])
        for kernel in kernels:
            rates[kernel].append(likwid_gb_s(kernel, result["settings"]["n_threads"]))
    medians = {name: median(values) for name, values in rates.items() if all(values)}
    best = max(medians.get(kernel, 0) for kernel in kernels)
    rows = ([name, f"{rate:.1f}", f"{rate / best:.0%}"] for name, rate in medians.items())
    print(table(["Read bandwidth", "GB/s", "of likwid's best"], rows))
    print(f"\ntokdyno machine took {median(seconds):.1f} s.")


if __name__ == "__main__":
    main()
