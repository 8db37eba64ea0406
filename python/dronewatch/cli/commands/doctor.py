# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch doctor`: checks the installation and names each fix. It needs only click to start."""

import re
import sys
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import click

from dronewatch import installation
from dronewatch.installation import ProbeError

_NUMPY_MISMATCH = re.compile(r"NumPy 1\.x|_ARRAY_API|numpy\S*multiarray|ABI version|API version|numpy\._core")
_LIBRARIES = ("numba", "pyfftw", "scipy", "matplotlib", "rich", "soundfile")
_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


class Check(NamedTuple):
    state: str
    text: str
    fix: str = ""


def _cause(error: ProbeError) -> str:
    return str(error).splitlines()[-1]


def _pip(arguments: str) -> str:
    return f"`{sys.executable} -m pip {arguments}`"


def _gnuradio() -> Check:
    try:
        numpy_version = installation.probe("import numpy; answer = numpy.__version__")
    except ProbeError as error:
        return Check(
            "fault", f"numpy does not load: {_cause(error)}", _pip("install --force-reinstall numpy")
        )
    try:
        # GNU Radio meets numpy's binary interface only once an array crosses into C++.
        version = installation.probe(
            "import numpy, pmt; from gnuradio import blocks, gr\n"
            "blocks.vector_source_c(numpy.zeros(1, 'c8')); answer = gr.version()"
        )
    except ProbeError as error:
        if _NUMPY_MISMATCH.search(str(error)):
            wanted = "numpy>=2" if numpy_version.startswith("1.") else "numpy<2"
            text = f"numpy {numpy_version} is not the major version that GNU Radio was built for"
            return Check("fault", text, _pip(f"install '{wanted}'"))
        return Check(
            "fault",
            f"GNU Radio does not load in {sys.executable}: {_cause(error)}",
            "install it (`sudo apt-get install gnuradio`, or conda-forge's gnuradio), and install dronewatch "
            "in a venv made by that Python with --system-site-packages; ./run.sh does both. If you installed "
            "`pmt` from PyPI, uninstall it: it is unrelated.",
        )
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (3, 10):
        return Check("fault", f"GNU Radio {version} is too old", "install GNU Radio 3.10")
    return Check("ok", f"GNU Radio {version} with numpy {numpy_version}")


def _libraries() -> Check:
    try:
        installation.probe(f"import {', '.join(_LIBRARIES)}; answer = None")
    except ProbeError as error:
        fix = f"run `./run.sh setup`, or see what {_pip('check')} reports"
        return Check("fault", f"a library does not load: {_cause(error)}", fix)
    return Check("ok", ", ".join(_LIBRARIES))


def _onnxruntime() -> Check:
    names = [name for name in ("onnxruntime", "onnxruntime-gpu") if any(metadata.distributions(name=name))]
    fix = f"{_pip('uninstall -y onnxruntime onnxruntime-gpu')}, then install only one of them"
    if len(names) > 1:
        return Check("fault", "onnxruntime and onnxruntime-gpu are both installed, and share files", fix)
    try:
        version, providers = installation.probe(
            "import onnxruntime as runtime; answer = [runtime.__version__, runtime.get_available_providers()]"
        )
    except ProbeError as error:
        return Check("fault", f"ONNX Runtime does not load: {_cause(error)}", fix)
    built_with = ", ".join(provider.removesuffix("ExecutionProvider") for provider in providers)
    return Check("ok", f"ONNX Runtime {version}, built with {built_with}")


def _model() -> Check:
    try:
        provider = installation.probe(
            "from dronewatch.inference.classifier import Classifier; answer = Classifier().provider"
        )
    except ProbeError as error:
        return Check("fault", f"the default model does not load: {_cause(error)}", "install dronewatch again")
    return Check("ok", f"the default model runs on the {provider} provider")


def _blocks() -> Check:
    try:
        _, searched = installation.grc_folders()
    except ProbeError as error:
        return Check(
            "note", f"GNU Radio Companion does not load: {_cause(error)}", "install it, if you want it"
        )
    found = {path.name: path.read_bytes() for folder in searched for path in folder.rglob("dronewatch*.yml")}
    if not found:
        return Check("note", "GNU Radio Companion cannot find the blocks", "run `dronewatch grc`")
    if any(found.get(path.name) != path.read_bytes() for path in installation.block_files()):
        return Check("note", "GNU Radio Companion finds blocks of another release", "run `dronewatch grc`")
    return Check("ok", "GNU Radio Companion finds the blocks")


def _radios() -> Check:
    if radios := installation.find_radios():
        return Check("ok", f"radios: {', '.join(map(repr, radios))}")
    return Check(
        "note",
        "no radio was found; recordings and scenes need none",
        "check its cable and power, and install its driver. On Debian that is uhd-host for a USRP, and "
        "soapysdr-tools with soapysdr-module-all for others.",
    )


def _checks(look_for_radios: bool) -> Iterator[Check]:
    yield (gnuradio := _gnuradio())
    yield _libraries()
    yield (onnxruntime := _onnxruntime())
    if onnxruntime.state == "ok":
        yield _model()
    if gnuradio.state == "ok":
        yield _blocks()
        if look_for_radios:
            yield _radios()


@click.command()
@click.option("--radio/--no-radio", default=True, help="Look for radios, on USB and on the local network.")
def command(radio: bool) -> None:
    """Check the installation, and name the fix for each problem.

    The exit status is 1 if there is a fault that stops the monitor.
    """
    states = set()
    for check in _checks(radio):
        states.add(check.state)
        click.echo(f"{click.style(check.state.ljust(5), fg=_COLOURS[check.state])}  {check.text}")
        if check.fix:
            click.echo(f"       Fix: {check.fix}")
    sys.exit(1 if "fault" in states else 0)
