"""Machines as the files that the probes read: captured, or made up for other hardware."""

import json
import subprocess
from pathlib import Path

from tests.support import BUILD

CPUS = "sys/devices/system/cpu"


def captured(name):
    """The output of scripts/capture-machine.sh: each file follows a line '== PATH'."""
    parts = ("\n" + (Path(__file__).parent / "machines" / name).read_text()).split("\n== /")[1:]
    return {path: f"{text}\n" for path, _, text in (part.partition("\n") for part in parts)}


def mask(cpus):
    return f"{sum(1 << cpu for cpu in cpus):08x}\n"


def made_up(cores, cpuinfo="model name\t: Test CPU\nflags\t\t: fpu avx avx2\n"):
    """`cores` lists (threads, files for each of its CPUs), laid out as the kernel documents."""
    count = sum(threads for threads, _ in cores)
    files = {
        f"{CPUS}/online": f"0-{count - 1}\n",
        "proc/cpuinfo": "".join(f"processor\t: {cpu}\n{cpuinfo}\n" for cpu in range(count)),
        "proc/meminfo": f"MemTotal: {64 << 20} kB\nMemFree: 9 kB\nMemAvailable: {60 << 20} kB\n",
    }
    first = 0
    for core, (threads, own_files) in enumerate(cores):
        siblings = range(first, first + threads)
        first += threads
        for cpu in siblings:
            topology = {
                "core_id": f"{core}\n",
                "physical_package_id": "0\n",
                "core_cpus": mask(siblings),
                "package_cpus": mask(range(count)),
            }
            files |= {f"{CPUS}/cpu{cpu}/topology/{name}": text for name, text in topology.items()}
            files |= {f"{CPUS}/cpu{cpu}/{name}": f"{value}\n" for name, value in own_files.items()}
    return files


def probe(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return json.loads(subprocess.check_output([BUILD / "tests/unit/probe_machine", root]))
