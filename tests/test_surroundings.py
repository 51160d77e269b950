"""Odd paths, locales, homes, pipes and terminals."""

import ctypes
import fcntl
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from tests.support import BUILD, TOKDYNO, document, result, run, warning_codes

QUICK = ["-p", 8, "-n", 2, "-r", 1]


def test_spaces_and_other_letters_in_every_path(model, tmp_path, monkeypatch):
    folder = tmp_path / "größe 模型 100%?"
    folder.mkdir()
    monkeypatch.setenv("TOKDYNO_HOME", str(folder / "hōme"))
    named = shutil.copy(model, folder / "mödel 1.gguf")
    assert result("bench", folder, *QUICK)["model"]["name"] == "mödel 1.gguf"
    assert document("compare", named, named, *QUICK)["results"][0]["error"] is None
    assert run("export", "-O", folder / "ω 1.csv").returncode == 0
    assert result("import", folder / "ω 1.csv")["known"] == 4


def test_a_decimal_comma_changes_nothing(model, tmp_path):
    subprocess.run(
        ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
    )
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    # glibc's newlocale leaks its copy of LOCPATH, and p11-kit calls it as it is loaded.
    (tmp_path / "leaks").write_text("leak:argz_add_sep\n")
    german["LSAN_OPTIONS"] = f"suppressions={tmp_path}/leaks"
    probe = BUILD / "tests/unit/probe_locale"
    assert run("bench", model, *QUICK, "--max-time", "0.5", env=german).returncode == 0
    for command in (
        ["history", "1"],
        ["fit", "qwen3-8b", "--hardware", "4090", "--memory", "22.5"],
    ):
        plain, local = (
            subprocess.check_output([probe, *command], env=variables, text=True).split("\n", 1)
            for variables in (os.environ, german)
        )
        assert (plain[0], local[0]) == ("0.5", "0,5")
        assert plain[1] == local[1]


def obey_permissions():
    drop_from_bounding_set, override_permissions = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0) == 0


def test_a_read_only_home_can_be_read_and_costs_no_result(model, home):
    result("bench", model, *QUICK)
    (home / "history.db").chmod(0o444)
    home.chmod(0o555)
    try:
        assert model.name in run("history", preexec_fn=obey_permissions).stdout
        measured = run("bench", model, *QUICK, preexec_fn=obey_permissions)
    finally:
        home.chmod(0o755)
    assert (measured.returncode, "decode" in measured.stdout) == (0, True)
    assert "TOKDYNO_HOME" in measured.stderr


@pytest.mark.parametrize("folder", [None, "/dev/null/absent"])
def test_a_missing_home(model, monkeypatch, folder):
    for name in [name for name in os.environ if re.match("XDG_|TOKDYNO_HOME|HOME$", name)]:
        monkeypatch.delenv(name)
    if folder:
        monkeypatch.setenv("HOME", folder)
    answer = document("predict", model, "-p", 8, "-n", 2, "--max-time", 0.05)
    assert answer["results"][0]["decode_tok_s"]["value"] > 0
    assert warning_codes(answer) | warning_codes(answer["results"][0]) >= {
        "not_stored",
        "cache_unavailable",
    }
    assert (document("history")["results"], run("models").returncode) == ([], 0)


def test_a_closed_pipe_is_quiet_and_costs_no_result(model):
    reader, writer = os.pipe()
    os.close(reader)
    command = [TOKDYNO, "bench", model, *map(str, QUICK)]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (-signal.SIGPIPE, b"")
    assert len(document("history")["results"]) == 1


def on_a_terminal(columns, *arguments, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    command = [TOKDYNO, *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm"} | variables
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_narrow_terminal_gets_the_whole_table_in_parts():
    wide = run("hardware", "5090").stdout
    narrow = on_a_terminal(50, "hardware", "5090")
    assert max(map(len, narrow.splitlines())) <= 50 < max(map(len, wide.splitlines()))
    assert set(narrow.split()) == set(wide.split())


def test_progress_stays_on_one_line_and_has_no_colour(model):
    *progress, rest = on_a_terminal(20, "bench", model, *QUICK, NO_COLOR="1").split("\r\033[K")
    assert 0 < max(map(len, progress)) < 20
    assert "\033" not in "".join(progress) + rest
