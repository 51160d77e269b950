"""The examples, and the pool on ggml's back ends."""

import json
import subprocess

import pytest

from tests.smollm import trained_model
from tests.support import BUILD, ROOT, result, run


def output_of(*command, **options):
    finished = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def test_the_generation_loop_writes_sense_and_profiles_it():
    prompts = ["The capital of France is", "One, two, three,"]
    finished = output_of(BUILD / "examples/generate", trained_model(), "json", *prompts)
    assert "France is Paris" in finished.stderr
    assert "hit rate was 0.50" in finished.stderr
    first, second = json.loads(finished.stdout)["requests"]
    assert (first["input_tokens"], second["request_id"]) == (5, "request-2")
    assert len(first["phases"]) == 5
    assert 0 < sum(phase["duration_ms"] for phase in first["phases"]) <= first["total_ms"]


def test_promtool_accepts_the_metrics(model, tmp_path):
    odd = tmp_path / 'a"b\\c\nö.gguf'
    odd.symlink_to(model)
    command = [BUILD / "examples/generate", odd.name, "prometheus", "one", "two"]
    metrics = output_of(*command, cwd=tmp_path, errors="replace").stdout
    assert r'{model="a\"b\\c ö.gguf",phase="prefill",percentile="90"}' in metrics
    promtool = output_of(ROOT / "scripts/promtool.sh").stdout.strip()
    checked = output_of(promtool, "check", "metrics", input=metrics)
    assert checked.stdout + checked.stderr == ""


@pytest.mark.usefixtures("ceilings")
@pytest.mark.parametrize("command", ["predict --max-time 0.05", "bench -r 1", "profile -r 1"])
def test_commands_are_reachable_through_the_public_header(model, command):
    finished = output_of(BUILD / "examples/decode_speed", *command.split(), model, "-p", 8, "-n", 4)
    assert float(finished.stdout.split()[0]) > 0


@pytest.mark.parametrize("servers", [0, 1])
def test_ggml_computes_in_pooled_buffers(rpc_servers, servers):
    assert (
        "PASSED" in output_of(BUILD / "tests/unit/check_ggml_pool", *rpc_servers[:servers]).stderr
    )


def test_the_pool_suite_needs_no_model(rpc_servers):
    trials = result("bench", "--suite", "pool", "--rpc", rpc_servers[0])["pool"]
    assert {trial["device"] for trial in trials} == {"host", "CPU", "RPC0"}
    for trial in trials:
        pooled, plain, speedup = (
            trial[key]["samples"] for key in ("pooled_per_s", "unpooled_per_s", "speedup")
        )
        assert speedup == pytest.approx([a / b for a, b in zip(pooled, plain, strict=True)])
        counts = trial["statistics"]
        assert (counts["allocations"], counts["in_use"], counts["peak_in_use"]) == (1, 0, 1)
        assert counts["hit_rate"] == pytest.approx(counts["reuses"] / (counts["reuses"] + 1))


def test_the_pool_suite_follows_the_models(model):
    text = run("bench", model, "-p", 8, "-n", 1, "-r", 1, "--suite", "pool,speed").stdout
    assert 0 < text.index("decode") < text.index("speed-up")


def test_the_example_worker_is_an_engine():
    worker = ROOT / "examples/worker.py"
    measured = result(
        "bench", ROOT / "README.md", "--engine", worker, "--suite", "speed,load", "-r", 2
    )
    assert measured["model"]["architecture"] == "markov"
    assert all(
        measured[key]["value"] > 0
        for key in ("load_ms", "prefill_tok_s", "decode_tok_s", "ttft_ms")
    )
    assert len(worker.read_text().splitlines()) <= 50
