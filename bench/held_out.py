"""Holds estimates for other hardware against results that did not shape them. Prints Markdown."""

import json
import subprocess
import sys
from collections.abc import Iterator
from math import log
from statistics import mean

from bench.accuracy_report import table
from bench.devices import read_table, spread
from bench.programs import PHASES, TOKDYNO, Json

Row = dict[str, str]


def estimate(row: Row) -> Json | None:
    """The figure for a row, or None where tokdyno does not know its quant."""
    prefill = row["phase"] == "prefill"
    flags = {
        "--quant": row["quant"],
        "--hardware": row["device_id"],
        "--hardware-count": row["device_count"],
        "--backend": row["backend"],
        "-p": row["n_tokens"] if prefill else "0",
        "-n": "0" if prefill else row["n_tokens"],
        "-d": row["depth"],
        "-ngl": "-1",
        "-fa": row["flash_attn"],
        "-ub": row["n_ubatch"],
        "-ctk": row["kv_type"],
        "-ctv": row["kv_type"],
    }
    given = [word for flag, value in flags.items() if value for word in (flag, value)]
    command = [TOKDYNO, "predict", row["model"], *given, "--assume-fit", "--no-store", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        print(f"{row['model']} {row['quant']}: {finished.stderr.strip()}", file=sys.stderr)
        return None
    figure: Json = json.loads(finished.stdout)["results"][0][f"{row['phase']}_tok_s"]
    return figure


def summary(pairs: list[tuple[Row, Json]]) -> Iterator[str]:
    for phase in reversed(PHASES):
        own = [(float(row["tok_s"]), figure) for row, figure in pairs if row["phase"] == phase]
        yield str(len(own))
        yield spread([log(figure["value"] / truth) for truth, figure in own])
        yield f"{mean(figure['low'] <= truth <= figure['high'] for truth, figure in own):.0%}"


def main() -> None:
    rows = read_table("held_out")
    pairs = [(row, figure) for row in rows if (figure := estimate(row))]
    groups = {"all": pairs} | {
        backend: [pair for pair in pairs if pair[0]["backend"] == backend]
        for backend in sorted({row["backend"] for row, _ in pairs})
    }
    headings = ["Back end", "Decode rows", "Error", "Inside", "Prefill rows", "Error", "Inside"]
    print(table(headings, ([name, *summary(own)] for name, own in groups.items())))
    print(f"\n{len(rows) - len(pairs)} of {len(rows)} rows got no estimate.")


if __name__ == "__main__":
    main()
