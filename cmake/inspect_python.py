# SPDX-License-Identifier: GPL-3.0-or-later
"""Prints a CMake list: this Python's package folder under a prefix, then the dependencies that it lacks."""

import re
import site
import sys
import sysconfig
import tomllib
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

prefix = Path(sys.argv[1])
searched = [Path(folder) for folder in site.getsitepackages() if Path(folder).is_relative_to(prefix / "lib")]
usual = Path("lib", f"python{sysconfig.get_python_version()}", "site-packages")

pyproject = Path(__file__).parent.parent / "pyproject.toml"
project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
names = [re.split(r"[^\w.-]", requirement)[0] for requirement in project["dependencies"]]
# onnxruntime may come from onnxruntime-gpu, so a module of that name counts too.
missing = [name for name in names if not (any(metadata.distributions(name=name)) or find_spec(name))]
print(searched[0].relative_to(prefix) if searched else usual, *missing, sep=";")
