"""The archive of `make dist`."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support import BUILD, ROOT
from tests.test_build_script import TAG
from tests.test_install import output_of

pytestmark = [
    pytest.mark.installs,
    pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="it packs Debian's builds"),
]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    archive = Path(output_of("scripts/dist.sh", folder, cwd=ROOT).strip())
    assert archive.stat().st_size < 40e6
    with tarfile.open(archive) as file:
        top = file.next().name
    output_of("tar", "-xzf", archive, "-C", folder)
    return folder / top


def test_the_engine_comes_from_the_archive(unpacked, tmp_path):
    offline = {"TOKDYNO_BUILD_CACHE": str(tmp_path), "LLAMA_SOURCE": "none"}
    source = output_of(unpacked / "scripts/build-llama.sh", "--source", env=os.environ | offline)
    assert source == f"{unpacked}/vendor/llama.cpp-{TAG}\n"
    assert (unpacked / f"vendor/llama.cpp-{TAG}/ggml/src/ggml-cuda/CMakeLists.txt").exists()


def test_it_links_only_its_own_libraries_and_the_runtimes(unpacked):
    prefix = re.search("LLAMA_PREFIX:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    flags = [f"-DLLAMA_PREFIX={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON"]
    output_of("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=None", *flags, cwd=unpacked)
    output_of("cmake", "--build", "build", "-j", os.cpu_count(), "-t", "cli", cwd=unpacked)
    loaded = re.findall(r"=> (\S+)", output_of("ldd", unpacked / "build/tokdyno"))
    outside = {Path(path).name.split(".")[0] for path in loaded if str(unpacked) not in path}
    assert outside <= {"libc", "libm", "libresolv"}
    assert "rtx-4090" in output_of(unpacked / "build/tokdyno", "hardware")


def test_it_refuses_to_install(unpacked):
    finished = subprocess.run(["make", "package"], cwd=unpacked, capture_output=True, check=False)
    assert b"runs from its own folder" in finished.stderr
