# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds every GRC definition to the block that it makes."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest
import yaml
from dronewatch import blocks
from dronewatch.dsp.burst_framer import TENSOR_SIZE
from dronewatch.dsp.records import HEADER_FLOATS
from dronewatch.inference.card import DEFAULT_MODEL, MODELS_FOLDER

GRC = Path(__file__).parents[2] / "grc"
NAMES = sorted(path.name.removeprefix("dronewatch_").removesuffix(".block.yml") for path in GRC.glob("*.yml"))


def definition(name):
    return yaml.safe_load((GRC / f"dronewatch_{name}.block.yml").read_text())


def test_every_block_has_a_definition():
    modules = Path(blocks.__file__).parent.glob("*.py")
    assert (
        sorted(path.stem for path in modules if re.search(rf"class {path.stem}\b", path.read_text())) == NAMES
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_template_calls_the_constructor(name):
    block = definition(name)
    assert block["id"] == f"dronewatch_{name}"
    assert block["documentation"]
    assert f"from dronewatch.blocks.{name} import {name}" in block["templates"]["imports"]
    constructor = inspect.signature(getattr(importlib.import_module(f"dronewatch.blocks.{name}"), name))

    call = ast.parse(re.sub(r"\$\{\s*(.*?)\s*\}", r"(\1)", block["templates"]["make"]), mode="eval").body
    assert call.func.id == name
    given = constructor.bind(
        *call.args, **{keyword.arg: keyword.value for keyword in call.keywords}
    ).arguments
    assert set(given) == set(constructor.parameters)
    declared = {parameter["id"] for parameter in block["parameters"]}
    for argument, value in given.items():
        used = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)} & declared
        assert argument in used if argument in declared else used
    elsewhere = str([block.get(part) for part in ("inputs", "outputs", "templates")])
    assert all(re.search(rf"\b{parameter}\b", elsewhere) for parameter in declared)


@pytest.mark.parametrize("name", NAMES)
def test_defaults_are_the_constructors(name):
    constructor = inspect.signature(getattr(importlib.import_module(f"dronewatch.blocks.{name}"), name))
    for each in definition(name)["parameters"]:
        argument = constructor.parameters.get(each["id"])
        # Rate, centres and tensor size shape the ports, so Companion needs a value of its own for them.
        shapes_ports = each["id"] in ("sample_rate_hz", "centers_hz", "tensor_size")
        if argument and argument.default is not argument.empty and not shapes_ports:
            is_text = each["dtype"] in ("string", "file_open", "file_save")
            assert (each["default"] if is_text else ast.literal_eval(each["default"])) == argument.default


@pytest.mark.parametrize("name", ["classifier", "tracker"])
def test_every_shipped_model_is_on_offer(name):
    (choice,) = (each for each in definition(name)["parameters"] if each["id"] == "shipped_model")
    assert choice["options"] == sorted(path.name for path in MODELS_FOLDER.glob("*.onnx"))
    assert choice["default"] == DEFAULT_MODEL.name


def test_the_default_classifier_fits_the_burst_framer():
    assert definition("burst_framer")["outputs"][0]["vlen"] == f"${{ {HEADER_FLOATS} + {TENSOR_SIZE} }}"
    block = definition("classifier")
    assert block["inputs"][0]["vlen"] == f"${{ {HEADER_FLOATS} + tensor_size }}"
    assert {each["id"]: each["default"] for each in block["parameters"]}["tensor_size"] == str(TENSOR_SIZE)
