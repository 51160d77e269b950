"""A real model: its header alone predicts what its weights then measure."""

import statistics

import pytest

from tests.smollm import trained_model
from tests.support import MIB, result

pytestmark = pytest.mark.resident

LENGTHS = ["-p", 128, "-n", 32]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    model = trained_model()
    header = tmp_path_factory.mktemp("download") / model.name
    with model.open("rb") as file:
        header.write_bytes(file.read(4 * MIB))
    return [
        (
            result("predict", header, *LENGTHS, "--max-time", 1.5, "--no-store"),
            result("bench", model, *LENGTHS, "-r", 2),
        )
        for _ in range(5)
    ]


@pytest.mark.parametrize("key", ["prefill_tok_s", "decode_tok_s", "ttft_ms"])
def test_speeds_agree(pairs, key):
    """Loose enough for a shared machine. The close comparison is `make bench-accuracy`."""
    assert all(predicted["basis"] == "rehearsal" for predicted, _ in pairs)
    ratio = statistics.median(
        predicted[key]["value"] / measured[key]["value"] for predicted, measured in pairs
    )
    assert 1 / 1.6 < ratio < 1.6


def test_memory_agrees(pairs):
    predicted, measured = pairs[0]
    assert predicted["model"]["parameters"] == measured["model"]["parameters"] == 134_515_008
    memory = predicted["memory"]
    assert memory["total_bytes"] + memory["droppable_bytes"] == pytest.approx(
        measured["peak_rss_bytes"], rel=0.05
    )
