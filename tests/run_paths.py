"""Where the loader looks for a program's libraries."""

import re
import subprocess


def is_elf(path):
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and path.suffix != ".o"


def relative_entries(paths):
    """By file, the entries that depend on the current folder. An empty one is that folder."""
    programs = [path for path in paths if is_elf(path)]
    assert programs
    found = {}
    for path in programs:
        listed = subprocess.check_output(["readelf", "-d", path], text=True, errors="replace")
        for run_path in re.findall(r"\((?:RPATH|RUNPATH)\).*?\[(.*)\]", listed):
            if wrong := [e for e in run_path.split(":") if not e.startswith(("/", "$ORIGIN"))]:
                found[str(path)] = wrong
    return found
