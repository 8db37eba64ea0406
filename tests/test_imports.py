# SPDX-License-Identifier: GPL-3.0-or-later
"""Imports point one way, and heavy libraries stay where they belong."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
RUNTIME, TRAINING = ROOT / "python" / "dronewatch", ROOT / "training" / "dronewatch_training"
# A package may import those of its own layer and below. Modules that stand alone are below them all.
LAYERS = [
    {"dsp", "links"},
    {"tracking", "inference", "recordings", "sim"},
    {"blocks", "outputs", "radios"},
    {"monitor"},
    {"evaluation", "benchmarks"},
    {"cli", "__main__"},
]
HEIGHTS = {package: height for height, layer in enumerate(LAYERS, 1) for package in layer}
FLOWGRAPH_HEIGHT = HEIGHTS["blocks"]


def imports(folder):
    """The top package of each file, with the parts of each name that the file imports."""
    for path in folder.rglob("*.py"):
        package = path.relative_to(folder).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((package, f"{prefix}{alias.name}.".split(".")) for alias in node.names)


def test_every_package_has_a_layer():
    assert {path.parent.name for path in RUNTIME.glob("*/__init__.py")} <= set(HEIGHTS)


def test_imports_point_down():
    ours = {(package, name[1]) for package, name in imports(RUNTIME) if name[0] == "dronewatch"}
    assert not {(user, used) for user, used in ours if HEIGHTS.get(used, 0) > HEIGHTS.get(user, 0)}


def test_only_blocks_and_flowgraphs_import_gnu_radio():
    users = {package for package, name in imports(RUNTIME) if name[0] in ("gnuradio", "pmt")}
    assert not {user for user in users if HEIGHTS.get(user, 0) < FLOWGRAPH_HEIGHT or user == "outputs"}


def test_the_runtime_needs_no_torch_and_training_no_gnu_radio():
    assert not [package for package, name in imports(RUNTIME) if name[0] == "torch"]
    for package, name in imports(TRAINING):
        assert name[0] not in ("gnuradio", "pmt"), package
        assert name[0] != "dronewatch" or name[1] not in ("blocks", "monitor"), package
