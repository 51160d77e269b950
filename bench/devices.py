"""Cross-validates predictions for other hardware, beside a calculator's. Prints Markdown.

With --write, it also saves the fit and its intervals as data/calibration.json.
"""

import csv
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from math import exp, log
from pathlib import Path

import numpy as np

from bench.accuracy_report import table
from bench.programs import BUILD, PHASES, Json

TIERS = ("projected", "derived", "measured")
DEPTH_STEP = 8192
TFLOPS_A_CORE = 0.1


def read_table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(f"data/{name}.csv").read_text().splitlines()))


DEVICES = {row["device_id"]: row for row in read_table("devices")}


def percentile(values: list[float], rank: float) -> float:
    return float(np.percentile(values, rank))


def interval(results: list[Json], error_class: str) -> list[float]:
    """As factors of the speed. An error is the log of the true time over the predicted one."""
    found = [
        (result["chip"], error["log_error"])
        for result in results
        for error in result["errors"].values()
        if error["class"] == error_class
    ]
    if not found:
        return [1, 1]
    errors = [error for _, error in found]
    tail = 5.0
    if error_class.startswith("projected"):
        # Results on a chip err together, so the sample is of n chips. A new one falls below the
        # k-th with a chance of k / (n + 1), and the k-th stands at (k - 1/2) / n of the results.
        chips = len({chip for chip, _ in found})
        tail = max(0, (tail * (chips + 1) - 50) / chips)
    # The estimate itself always lies inside.
    return [min(1, exp(-percentile(errors, 100 - tail))), max(1, exp(-percentile(errors, tail)))]


def intervals(results: list[Json]) -> Json:
    classes = sorted({error["class"] for result in results for error in result["errors"].values()})
    found = {name: interval(results, name) for name in classes}
    for phase in PHASES:
        # One laptop is all that has spilled, so its errors can widen an interval but not narrow it.
        workers = ("spilled", "cuda_metal", "cpu" if phase == "decode" else "other")
        names = [f"projected.{group}.{phase}" for group in workers]
        parts = [found[name] for name in names if name in found]
        found[f"projected.spilled.{phase}"] = [min(p[0] for p in parts), max(p[1] for p in parts)]
    return found


def ideal_speed(result: Json) -> float:
    device = DEVICES[result["row"]["device_id"]]
    if result["row"]["phase"] == "decode":
        return 1e9 * float(device["bandwidth_gbs"]) / float(result["active_bytes"])
    tflops = float(device["fp16_tflops"] or TFLOPS_A_CORE * int(device["cores"]))
    return 1e12 * tflops / (2 * float(result["active_weights"]))


def baseline_error(result: Json, others: list[Json]) -> float:
    """An efficiency for the back end, and a factor for each step of depth, by least squares."""
    alike = [other for other in others if other["row"]["phase"] == result["row"]["phase"]]
    own = [other for other in alike if other["row"]["backend"] == result["row"]["backend"]] or alike
    design = np.array([[1, other["row"]["depth"] / DEPTH_STEP] for other in own])
    shares = np.array([log(other["row"]["tok_s"] / ideal_speed(other)) for other in own])
    efficiency, decay = np.linalg.lstsq(design, shares, rcond=None)[0]
    predicted = ideal_speed(result) * exp(efficiency + decay * result["row"]["depth"] / DEPTH_STEP)
    return log(predicted / result["row"]["tok_s"])


def judge(results: list[Json]) -> None:
    """Gives each result its baseline, and says if it lay inside the other chips' intervals."""
    for chip in {result["chip"] for result in results}:
        others = [result for result in results if result["chip"] != chip]
        bounds = intervals(others)
        offloaded = [other for other in others if not other["spilled"]]
        for result in (result for result in results if result["chip"] == chip):
            result["baseline"] = baseline_error(result, offloaded)
            for error in result["errors"].values():
                low, high = bounds.get(error["class"], [1, 1])
                error["inside"] = low <= exp(-error["log_error"]) <= high


def spread(errors: list[float]) -> str:
    sizes = [abs(exp(error) - 1) for error in errors]
    return f"{percentile(sizes, 50):.0%}, {percentile(sizes, 90):.0%}"


def rows(
    results: list[Json], label: str, tier: str, chosen: Callable[[Json], bool]
) -> Iterator[list[str]]:
    cells = [label]
    for phase in reversed(PHASES):
        own = [
            r for r in results if tier in r["errors"] and r["row"]["phase"] == phase and chosen(r)
        ]
        if not own:
            return
        errors = [result["errors"][tier] for result in own]
        compared = tier == "projected" and not own[0]["spilled"]
        cells += [
            str(len(own)),
            spread([error["log_error"] for error in errors]),
            spread([result["baseline"] for result in own]) if compared else "",
            f"{np.mean([error['inside'] for error in errors]):.0%}",
        ]
    yield cells


def all_rows(results: list[Json]) -> Iterator[list[str]]:
    offloaded = [result for result in results if not result["spilled"]]
    for tier in TIERS:
        yield from rows(offloaded, f"{tier}, all", tier, lambda _: True)
        if tier == "projected":
            yield from rows(
                offloaded, f"{tier}, GPUs", tier, lambda r: r["row"]["backend"] != "cpu"
            )
        for backend in sorted({result["row"]["backend"] for result in results}):
            own = [result for result in offloaded if result["row"]["backend"] == backend]
            yield from rows(own, f"{tier}, {backend}", tier, lambda _: True)
    yield from rows(results, "projected, spilling", "projected", lambda r: r["spilled"])


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def write(fit: Json) -> None:
    backends = {
        name: {key: rounded(value) for key, value in values.items()}
        for name, values in fit["backends"].items()
    }
    bounds = {name: list(map(rounded, pair)) for name, pair in intervals(fit["results"]).items()}
    text = json.dumps({"backends": backends, "intervals": bounds}, indent=1)
    Path("data/calibration.json").write_text(f"{text}\n")


def main() -> None:
    fit = json.loads(subprocess.check_output([BUILD / "calibrate"]))
    if "--write" in sys.argv:
        write(fit)
    judge(fit["results"])
    headings = [
        f"{name} {part}".strip()
        for name in ("Decode", "Prefill")
        for part in ("rows", "error", "baseline", "inside")
    ]
    print(table(["Tier", *headings], all_rows(fit["results"])))
    left_out = Counter(
        row["suspect"] or "out of memory"
        for row in read_table("measurements")
        if row["suspect"] or not row["tok_s"]
    )
    print("\nLeft out:", ", ".join(f"{count} ({reason})" for reason, count in left_out.items()))


if __name__ == "__main__":
    main()
