# SPDX-License-Identifier: GPL-3.0-or-later
"""No test here looks for a real radio: UHD's discovery broadcasts."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from dronewatch import installation
from dronewatch.cli.commands import doctor
from dronewatch.cli.main import main


@pytest.fixture(autouse=True)
def listings(monkeypatch):
    """What each driver's discovery program would print."""
    printed = {}
    monkeypatch.setattr(installation, "list_devices", lambda program, *_: printed.get(program, ""))
    return printed


@pytest.fixture
def shadow(tmp_path, monkeypatch):
    """Puts modules ahead of the real ones, in child processes."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return lambda name, code: (tmp_path / f"{name}.py").write_text(code)


def test_starts_and_names_the_fix_when_numpy_is_broken(shadow):
    shadow("numpy", "raise ImportError('damaged')")
    command = [sys.executable, "-m", "dronewatch", "doctor", "--no-radio"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert "--force-reinstall numpy" in result.stdout


def test_the_monitor_points_to_the_doctor_when_gnuradio_does_not_load(shadow):
    shadow("gnuradio", "raise ImportError('damaged')")
    command = [sys.executable, "-m", "dronewatch", "monitor", "scene:quiet"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "damaged. Run `dronewatch doctor`" in result.stderr


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("raise ModuleNotFoundError('No module named pmt')", "--system-site-packages"),
        ("import os; os._exit(139)", "--system-site-packages"),
        (
            "raise ImportError('A module that was compiled using NumPy 1.x cannot be run')",
            "install 'numpy<2'",
        ),
    ],
)
def test_names_the_fix_for_gnuradio(shadow, code, fix):
    shadow("numpy", "__version__ = '2.1.0'")
    shadow("pmt", code)
    check = doctor._gnuradio()
    assert check.state == "fault"
    assert fix in check.fix


def test_a_working_gnuradio_passes():
    assert doctor._gnuradio().state == "ok"


def test_notices_both_onnx_runtimes(tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    check = doctor._onnxruntime()
    assert check.state == "fault"
    assert "uninstall -y onnxruntime onnxruntime-gpu" in check.fix


def test_grc_command_is_the_fix_for_missing_or_stale_blocks(tmp_path, monkeypatch):
    monkeypatch.setenv("GRC_HIER_PATH", str(tmp_path))
    user_folder, searched = installation.grc_folders()
    assert tmp_path in searched
    monkeypatch.setattr(installation, "grc_folders", lambda: (user_folder, [tmp_path]))
    assert "cannot find" in doctor._blocks().text
    assert CliRunner().invoke(main, ["grc"]).exit_code == 0
    assert doctor._blocks().state == "ok"
    next(user_folder.iterdir()).write_text("id: old")
    assert "another release" in doctor._blocks().text
    assert CliRunner().invoke(main, ["grc", "--remove"]).exit_code == 0
    assert not list(user_folder.iterdir())


def test_lists_radios_as_sources(listings):
    assert "no radio" in doctor._radios().text
    listings["uhd_find_devices"] = "-- UHD Device 0\nDevice Address:\n    serial: 30C5\n    type: b200\n"
    listings["SoapySDRUtil"] = "Found device 0\n  driver = audio\n\nFound device 1\n  driver = hackrf\n"
    assert installation.find_radios() == ["uhd:serial=30C5", "soapy:driver=hackrf"]
