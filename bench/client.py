"""Measures what the HTTP client adds to a latency, and its CPU time beside its peers'.

PEERS names the folder that has the programs llama-benchy and guidellm. Prints Markdown.
"""

import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bench.accuracy_report import table
from bench.programs import BUILD, TOKDYNO, tokdyno

STREAMS = 32
TOKENS = "128"
FEW_ROUNDS, MANY_ROUNDS = 2, 10
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def server(hold_ms: int, gap_ms: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([BUILD / "paced_server", *map(str, (port, hold_ms, gap_ms))]) as process:
        try:
            time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def latency_rows() -> Iterator[list[str]]:
    """Added is our time to first token, less the time for which the server held that token."""
    for streams, repeats, tokens in ((1, 100, 2), (100, 3, 40), (1000, 4, 40)):
        with server(100, 50) as url:
            flags = f"--url {url} --concurrency {streams} -r {repeats} -p 128 -n {tokens}"
            result = tokdyno("bench", "--engine", "http", *flags.split())
        held = 1000 / np.array(result["http"]["server_prefill_tok_s"]["samples"])
        added = np.percentile(np.array(result["ttft_ms"]["samples"]) - held, [50, 90, 99])
        yield [
            str(streams),
            f"{result['http']['output_tok_s']:,.0f}",
            *(f"{ms:.2f}" for ms in added),
        ]


def ours(url: str, rounds: int) -> list[str]:
    flags = f"--url {url} --concurrency {STREAMS} -r {rounds} -p {TOKENS} -n {TOKENS} --no-store"
    return [str(Path(TOKDYNO).resolve()), "bench", "--engine", "http", *flags.split()]


def llama_benchy(url: str, rounds: int) -> list[str]:
    flags = f"""--base-url {url}/v1 --model paced --tokenizer {TOKENIZER} --book-url {url}/book
        --pp {TOKENS} --tg {TOKENS} --concurrency {STREAMS} --runs {rounds} --latency-mode none
        --no-warmup --skip-coherence --no-adapt-prompt"""
    return [f"{os.environ['PEERS']}/llama-benchy", *flags.split()]


def guidellm(url: str, rounds: int) -> list[str]:
    flags = f"""run --backend kind=openai_http,target={url},model=paced
        --profile kind=concurrent,streams={STREAMS}
        --tokenizer kind=huggingface_auto,model={TOKENIZER}
        --constraint kind=max_requests,count={STREAMS * rounds} --disable-console
        --data kind=synthetic_text,prompt_tokens={TOKENS},output_tokens={TOKENS}"""
    return [f"{os.environ['PEERS']}/guidellm", *flags.split()]


def cpu_seconds(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if finished.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {finished.stderr[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cpu_rows() -> Iterator[list[str]]:
    """The difference between a long run and a short one leaves out the start."""
    clients: dict[str, Callable[[str, int], list[str]]] = {"tokdyno": ours}
    if "PEERS" in os.environ:
        clients |= {"llama-benchy": llama_benchy, "GuideLLM": guidellm}
    with server(50, 10) as url:
        for name, command in clients.items():
            cpu_seconds(command(url, 1))
            short, long = (
                cpu_seconds(command(url, rounds)) for rounds in (FEW_ROUNDS, MANY_ROUNDS)
            )
            tokens = STREAMS * (MANY_ROUNDS - FEW_ROUNDS) * int(TOKENS)
            row = [name, f"{long:.2f}", f"{1e6 * (long - short) / tokens:.1f}"]
            print(*row, file=sys.stderr, flush=True)
            yield row


if __name__ == "__main__":
    print(table(["Streams", "tok/s", "Added ms, p50", "p90", "p99"], latency_rows()), flush=True)
    print()
    print(table(["Client", "CPU seconds", "µs for each further token"], cpu_rows()))
