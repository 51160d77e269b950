#!/usr/bin/env python3
"""A whole engine for tokdyno: a Markov chain over the words of a text file.

tokdyno bench README.md --engine examples/worker.py
"""

import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

Message = dict[str, Any]
successors: dict[str, list[str]] = defaultdict(list)


def load(request: Message) -> Message:
    start = time.perf_counter()
    words = Path(request["model"]["name"]).read_text().split()
    for word, following in zip(words, words[1:] + words[:1], strict=True):
        successors[word].append(following)
    model = {"architecture": "markov", "parameters": len(words)}
    ms = 1000 * (time.perf_counter() - start)
    return {"model": model, "load_ms": ms, "context": {"generates": True}}


def run(request: Message) -> Message:
    word = next(iter(successors))
    start = time.perf_counter()
    for _ in range(request["tokens"]):
        choices = successors[word]
        word = choices[0] if request["phase"] == "prefill" else random.choice(choices)
    ms = 1000 * (time.perf_counter() - start)
    return {"duration_ms": ms, "first_token_ms": ms if request["phase"] == "prefill" else None}


def describe(_: Message) -> Message:
    return {"protocol": 1, "engine": {"kind": "Markov chain"}, "devices": []}


for line in sys.stdin:
    request = json.loads(line)
    handle = {"describe": describe, "load": load, "run": run}.get(request["op"])
    try:
        reply = handle(request) if handle else {"error": {"type": "unsupported", "message": ""}}
    except (OSError, UnicodeError) as error:
        reply = {"error": {"type": "input_error", "message": f"{error}; name a text file"}}
    print(json.dumps(reply), flush=True)
