"""The current folder may be a downloaded model's, so no code is loaded from it."""

import re
import subprocess

from tests.run_paths import relative_entries
from tests.support import BUILD, TOOLS, WORKER, run


def test_no_run_path_of_the_build_tree_leads_there():
    folders = [BUILD, BUILD / "workers", BUILD / "examples", BUILD / "installable", TOOLS]
    assert relative_entries(path for folder in folders for path in folder.glob("*")) == {}


def test_libraries_in_it_are_not_loaded(model, tmp_path):
    needed = re.findall(r"(\S+) =>", subprocess.check_output(["ldd", WORKER], text=True))
    source = """#include <stdio.h>
        __attribute__((constructor)) static void mark(void) { fopen("loaded", "w"); }"""
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "marker.so"]
    subprocess.run(compiler, input=source, text=True, check=True)
    for name in [*needed, "libggml-cuda.so", "libggml-cpu-x.so", "libnvidia-ml.so.1"]:
        (tmp_path / name).symlink_to("marker.so")
    assert run("bench", model, "-p", 0, "-n", 1, "-r", 1, cwd=tmp_path).returncode == 0
    assert not (tmp_path / "loaded").exists()
