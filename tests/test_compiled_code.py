# SPDX-License-Identifier: GPL-3.0-or-later
"""numba's cache notices a change only in a function's own file, not in the files of those that it calls."""

import ast
import hashlib
import re
from pathlib import Path

import dronewatch

ROOT = Path(dronewatch.__file__).parent


def compiled(tree):
    return [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and re.search("njit|kernel", "".join(map(ast.unparse, node.decorator_list)))
    ]


def test_a_file_names_the_digest_of_the_compiled_code_that_it_calls():
    trees = {
        ".".join(("dronewatch", *path.relative_to(ROOT).with_suffix("").parts)): (
            path,
            ast.parse(path.read_text()),
        )
        for path in ROOT.rglob("*.py")
    }
    missing, callers = {}, 0
    for name, (path, tree) in trees.items():
        used = {
            node.id
            for function in compiled(tree)
            for part in function.body
            for node in ast.walk(part)
            if isinstance(node, ast.Name)
        }
        imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module in trees]
        callees = sorted(
            {
                node.module
                for node in imports
                if used & {alias.name for alias in node.names} and compiled(trees[node.module][1])
            }
        )
        if callees:
            callers += 1
            digest = hashlib.sha256(
                "".join(trees[each][0].read_text() for each in callees).encode()
            ).hexdigest()[:8]
            line = f"# Digest of the compiled code that this file calls, for numba's cache: {digest}"
            missing |= {} if line in path.read_text() else {name: line}
    assert callers and not missing, f"put these lines in these modules: {missing}"
