"""Times the history's commands on 100,000 results. Prints Markdown."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.accuracy_report import table
from bench.cases import model_file
from bench.programs import BUILD, TOKDYNO

RESULTS = 100_000
COMMANDS = (
    "history",
    "history --model model-42-",
    "history --model absent",
    "history --kind bench --mode warm --device cpu --engine llama --since 30d",
    "history --limit 500",
    "history 50000",
)


def milliseconds(*arguments: str) -> float:
    start = time.monotonic()
    subprocess.run([TOKDYNO, *arguments], check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.monotonic() - start)


def write_copies(path: Path) -> None:
    """Of a real result, under 1,000 model names."""
    with model_file("smollm2-135m", "Q4_0") as model:
        command = [TOKDYNO, "bench", str(model), "-p", "8", "-n", "2", "-r", "6"]
        document = json.loads(subprocess.check_output([*command, "--no-store", "--json"]))
    [result] = document["results"]
    with path.open("w") as file:
        for index in range(RESULTS):
            result["uid"] = f"{index:032x}"
            result["model"]["name"] = f"model-{index % 1000}-Instruct-Q4_K_M.gguf"
            print(json.dumps(document), file=file)


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        os.environ["TOKDYNO_HOME"] = folder
        write_copies(Path(folder) / "all.jsonl")
        once = {
            "import": milliseconds("import", f"{folder}/all.jsonl"),
            "export": milliseconds("export"),
        }
        times = {name: median(milliseconds(*name.split()) for _ in range(9)) for name in COMMANDS}
    print(
        table(
            ["Command", "ms"], ([f"`{name}`", f"{ms:,.0f}"] for name, ms in (times | once).items())
        )
    )


if __name__ == "__main__":
    main()
