"""Runs tokdyno and llama-bench for the benchmarks."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

BUILD = Path(os.environ.get("TOKDYNO_BUILD", "build"))
TOKDYNO = str(BUILD / "tokdyno")
LLAMA_BENCH = str(BUILD / "engine/bin/llama-bench")
PHASES = ("prefill", "decode")

Json = dict[str, Any]
Speeds = dict[str, float]


def all_results(*arguments: str) -> list[Json]:
    """Of a command, which neither reads nor writes cached timings."""
    command = [TOKDYNO, *arguments, "--json", "--no-store"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed: {finished.stderr}")
    results: list[Json] = json.loads(finished.stdout)["results"]
    return results


def tokdyno(*arguments: str) -> Json:
    return all_results(*arguments)[0]


def llama_bench(model: Path, *flags: str) -> list[Json]:
    command = [LLAMA_BENCH, "-m", str(model), *flags, "-o", "json"]
    tests: list[Json] = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return tests


def speeds_of(result: Json) -> Speeds:
    return {phase: result[f"{phase}_tok_s"]["value"] for phase in PHASES}


def proc_bytes(pid: int, file: str, key: str) -> int:
    """A size from /proc, or 0 once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{key}:"))


class PausedLlamaBench:
    """One llama-bench that is stopped between its runs, so that others can take turns with it.

    It loads the model and fills the depth once. It is stopped as it starts to set up a test, well
    before that test's clock starts.
    """

    def __init__(self, model: Path, flags: Sequence[str], runs: int) -> None:
        # Repeating a value repeats the tests. The spare one keeps the process there to be read.
        repeats = ["-ub", ",".join(["512"] * (runs + 1))]
        self._process = subprocess.Popen(
            [LLAMA_BENCH, "-m", str(model), *flags, *repeats, "-r", "1", "-o", "jsonl"],
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def run(self) -> Speeds:
        assert self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        lines = [self._process.stdout.readline() for _ in PHASES]
        self._process.send_signal(signal.SIGSTOP)
        if not all(lines):
            raise SystemExit("llama-bench stopped early")
        tests = [json.loads(line) for line in lines]
        return {"prefill" if test["n_prompt"] else "decode": test["avg_ts"] for test in tests}

    def peak_rss_bytes(self) -> int:
        return proc_bytes(self._process.pid, "status", "VmHWM")
