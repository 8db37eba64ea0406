# SPDX-License-Identifier: GPL-3.0-or-later
"""run.sh with a stand-in Python that only notes what it is asked to do, so that nothing is installed."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
STAND_IN = f"""#!/bin/bash
echo "${{0##*/}} $*" >> "$NOTES"
case "${{0##*/}} $*" in
*_base_executable*) echo "$STAND_INS/python3" ;;
*gnuradio\\ import*) [[ ! -e $STAND_INS/no-gnuradio ]] && echo 1 ;;
apt-get\\ install*) rm -f "$STAND_INS/no-gnuradio" ;;
sudo*) exec "$@" ;;
*"-m venv"*) mkdir -p "$4/bin"; for name in python pip dronewatch; do cp "$0" "$4/bin/$name"; done ;;
*importlib.metadata*) grep -qs "^$3>" "${{0%/bin/*}}/requirements.txt" ;;
"python -P - "*) exec "{sys.executable}" "$@" ;;
dronewatch*) echo "$PWD: $*"; cat ;;
*) echo "chatter" ;;
esac
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a project"
    (folder / "bin").mkdir(parents=True)
    shutil.copy(ROOT / "pyproject.toml", folder)
    # The system's own Python has GNU Radio, so the script must not fall back on it here.
    (folder / "run.sh").write_text((ROOT / "run.sh").read_text().replace(" /usr/bin/python3", ""))
    for name in ("python3", "apt-get", "dpkg-query", "sudo"):
        (folder / "bin" / name).write_text(STAND_IN)
        (folder / "bin" / name).chmod(0o755)
    return folder


def run(project, *arguments, **options):
    """Returns the finished process, and what the stand-ins were asked."""
    notes = project / "notes"
    notes.write_text("")
    environment = {"PATH": f"{project}/bin:{os.defpath}", "NOTES": notes, "STAND_INS": project / "bin"}
    result = subprocess.run(
        ["bash", project / "run.sh", *arguments],
        **(options or {"input": ""}),
        cwd=project.parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    return result, notes.read_text()


def test_sets_up_once_and_leaves_the_streams_and_folder_to_the_command(project):
    result, notes = run(project, "demo", "a b", input="samples")
    assert result.stdout == f"{project.parent}: demo a b\nsamples"
    assert "--system-site-packages" in notes
    assert "numpy==1.*" in notes
    assert "torch" not in notes + (project / ".venv" / "requirements.txt").read_text()
    assert run(project, "monitor")[1] == "dronewatch monitor\n"
    with (project / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert "--editable" in run(project, "monitor")[1]


def test_gpu_runtime_replaces_the_other_and_stays(project):
    requirements = project / ".venv" / "requirements.txt"
    assert "torch==2.13.0" in run(project, "setup")[1]
    assert "uninstall" in run(project, "setup", "--gpu")[1]
    assert "uninstall" not in run(project, "setup")[1]
    assert "onnxruntime-gpu>" in requirements.read_text()
    assert "onnxruntime>" not in requirements.read_text()
    assert "uninstall" in run(project, "setup", "--cpu")[1]
    assert "onnxruntime>" in requirements.read_text()


def test_test_runs_the_checks_in_order(project):
    notes = run(project, "test", "-k", "fast")[1].splitlines()
    assert notes[-4:-1] == ["python -m ruff check", "python -m ruff format --check", "python -m mypy"]
    assert notes[-1].endswith(f"-n 2 -k fast {project}/tests")


@pytest.mark.parametrize(("reply", "status"), [("y", 0), ("n", 1)])
def test_asks_on_a_terminal_before_it_installs_gnuradio(project, reply, status):
    (project / "bin" / "no-gnuradio").touch()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{reply}\n\x04".encode())
    result, notes = run(project, "demo", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "with apt-get: gnuradio" in result.stderr
    assert (result.returncode, "apt-get install" in notes) == (status, reply == "y")
