"""Runs the libFuzzer targets. A finding is saved beside its log, in build/fuzz/findings."""

import argparse
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.seeds import commands, seeds_of, write_model
from tests.support import BUILD

TARGETS = sorted(path.stem for path in Path(__file__).parent.glob("*.c") if path.stem != "mutator")
FUZZ = BUILD / "fuzz"


def what_happened(log):
    start = re.search(r"^.*(runtime error|ERROR|does not hold)", log, re.M)
    return "\n".join(log[start.start() if start else -2000 :].splitlines()[:12])


def fuzz(target, options, folder, model):
    home, findings = folder / f"home-{target}", FUZZ / "findings"
    # A seeded run starts from the seeds alone, and a long one goes on from the last.
    corpus = folder / f"corpus-{target}" if options.runs else FUZZ / "corpus" / target
    for needed in (home, findings, corpus):
        needed.mkdir(parents=True, exist_ok=True)
    length = (
        [f"-runs={options.runs}", "-seed=1"]
        if options.runs
        else [f"-max_total_time={options.seconds}"]
    )
    flags = ["-timeout=30", "-rss_limit_mb=2048", f"-artifact_prefix={findings}/{target}-"]
    environment = os.environ | {
        "TOKDYNO_HOME": str(home),
        "FUZZ_COMMANDS": "\n".join(map("\t".join, commands(model))),
        "TOKDYNO_WORKERS": str(BUILD / "workers"),
        "HF_HUB_OFFLINE": "1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    log = findings / f"{target}.log"
    with log.open("w") as output:
        program = FUZZ / f"tests/fuzz/fuzz_{target}"
        command = [program, *length, *flags, corpus, folder / target]
        status = subprocess.call(command, env=environment, cwd=home, stderr=output)
    text = log.read_text(errors="replace")
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", text, re.M)
    if status == 0 and done:
        print(f"fuzz: {target}: {int(done[1]):,} inputs, {done[2]} edges, no finding", flush=True)
    else:
        print(f"fuzz: {target} FAILED; see {log}\n{what_happened(text)}", flush=True)
    return status == 0 and done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--runs", type=int, help="a seeded run of so many inputs")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    # Some targets write a file for each input.
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    ) as name:
        folder = Path(name)
        os.environ["TOKDYNO_HOME"] = str(folder / "home")
        (FUZZ / "seeds").mkdir(exist_ok=True)
        model = write_model(FUZZ / "seeds")
        for target in options.targets:
            (folder / target).mkdir()
            for index, seed in enumerate(seeds_of(target, model)):
                (folder / target / str(index)).write_bytes(seed)
        with ThreadPoolExecutor(options.jobs) as pool:
            passed = list(
                pool.map(lambda each: fuzz(each, options, folder, model), options.targets)
            )
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
