"""Times refusals under a memory cap, and sound inputs at two sizes. Prints Markdown."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench.accuracy_report import table
from bench.programs import BUILD, TOKDYNO
from tests import oversized

Command = list[str | Path]
ROW = "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CPU | 8 | tg128 | {}.50 ± 0.59 |\n"
HEADINGS = "| model | size | params | backend | threads | test | t/s |\n"


def cost(command: Command, status: int) -> tuple[float, float]:
    """Seconds and peak MiB. GNU time starts it, as a child's peak begins at its parent's."""
    with tempfile.TemporaryDirectory(dir=BUILD) as home:
        start = time.monotonic()
        finished = subprocess.run(
            ["time", "-f", "%M", TOKDYNO, *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=os.environ | {"TOKDYNO_HOME": home},
            preexec_fn=oversized.cap_memory,
        )
        if finished.returncode != status:
            raise SystemExit(finished.stderr.decode())
        return time.monotonic() - start, int(finished.stderr.split()[-1]) / 1024


def median_cost(command: Command, status: int = 0) -> list[float]:
    return [median(part) for part in zip(*(cost(command, status) for _ in range(3)), strict=True)]


def growers(folder: Path) -> dict[str, tuple[int, Callable[[int], Command]]]:
    """The usual size of each input, and what makes one of a size."""

    def saved(name: str, text: str, *command: str) -> Command:
        (folder / name).write_text(text)
        return [*command, folder / name]

    def tests(count: int) -> list[dict[str, object]]:
        common = {"build_commit": "abc", "model_filename": "a.gguf", "n_prompt": 8, "n_gen": 0}
        return [common | {"avg_ts": index + 0.5} for index in range(count)]

    def as_csv(count: int) -> str:
        rows = [[*tests(1)[0]], *([str(cell) for cell in test.values()] for test in tests(count))]
        return "".join(",".join(row) + "\n" for row in rows)

    def config(layers: int) -> Command:
        shape = json.loads(Path("data/models.json").read_text())["llama-3.1-8b"]["config"]
        text = json.dumps(shape | {"num_hidden_layers": layers})
        return saved("config.json", text, "predict", *oversized.ELSEWHERE)

    def files(count: int) -> Command:
        (folder / "models").mkdir(exist_ok=True)
        for index in range(count):
            (folder / f"models/m{index}-Q4_0.gguf").write_text("GGUF")
        return ["models", folder / "models"]

    return {
        "JSON results to import": (2000, lambda n: saved("r", json.dumps(tests(n)), "import")),
        "CSV rows to import": (2000, lambda n: saved("r", as_csv(n), "import")),
        "Markdown rows to import": (
            2000,
            lambda n: saved("r", HEADINGS + "".join(map(ROW.format, range(n))), "import"),
        ),
        "layers in a config": (50, config),
        "combinations": (
            100,
            lambda n: ["predict", "qwen3-8b", *oversized.ELSEWHERE, "-d", f"1-{n}", "--no-store"],
        ),
        "models in a folder": (1000, files),
    }


def growth_rows(folder: Path) -> Iterator[list[str]]:
    for name, (usual, make) in growers(folder).items():
        costs = [median_cost(make(size)) for size in (usual, 10 * usual)]
        yield [f"{usual:,} {name}", *(f"{s:.2f} s, {mib:.0f} MiB" for s, mib in costs)]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        refusals = [
            [case, "{:.2f} s, {:.0f} MiB".format(*median_cost(prepare(folder), 2))]
            for case, (prepare, _) in oversized.CASES.items()
        ]
        print(table(["Input", "Refused in"], refusals), end="\n\n")
        print(table(["Input", "As it is", "Ten times that"], growth_rows(folder)))


if __name__ == "__main__":
    main()
