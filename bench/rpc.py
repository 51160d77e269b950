"""Measures rehearsals on two RPC servers on loopback against llama-bench. Prints Markdown."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from bench.accuracy_report import table
from bench.cases import Case, model_file
from bench.programs import BUILD, PHASES, PausedLlamaBench, speeds_of, tokdyno

ROUNDS = 3
CASES = (
    (Case("smollm2-135m", "Q8_0", 128, 64), "-ngl 99"),
    (Case("qwen3-0.6b", "Q4_0", 64, 32, 1024), "-ngl 99"),
    (Case("llama-3.2-1b", "Q4_K_M", 64, 32), "-ngl 99"),
    (Case("llama-3.2-1b", "Q8_0", 64, 24), "-ngl 9"),
    (Case("qwen3-4b", "Q4_K_M", 32, 12), "-ngl 24"),
)


@contextmanager
def server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [f"{BUILD}/engine/bin/ggml-rpc-server", "-H", "127.0.0.1", "-p", str(port), "-t", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def rows() -> Iterator[list[str]]:
    for case, offload in CASES:
        # A server takes one client at a time, and llama-bench stays connected.
        with server() as a, server() as b, server() as c, server() as d:
            flags = [*case.flags(), *offload.split(), "-ts", "1/1", "--rpc"]
            with (
                model_file(case.model, case.quant) as path,
                PausedLlamaBench(path, [*flags, f"{a},{b}"], ROUNDS + 1) as reference,
            ):
                runs, predicted = [reference.run()], []
                for _ in range(ROUNDS):
                    predicted.append(speeds_of(tokdyno("predict", str(path), *flags, f"{c},{d}")))
                    runs.append(reference.run())
        errors = (
            median(each[phase] for each in predicted) / median(run[phase] for run in runs) - 1
            for phase in PHASES
        )
        yield [f"{case} {offload}", *(f"{error:+.1%}" for error in errors)]


if __name__ == "__main__":
    print(table(["Case", "Prefill error", "Decode error"], rows()))
