# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the site file, and lays the flags over it. No message repeats a value that may be secret."""

import json
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from dronewatch.cli.setting_types import PATH, TEXT, rule_from_table, unknown
from dronewatch.cli.settings import DEFINITIONS, TUNING, Definition, Settings, key_of
from dronewatch.errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000
_NAMES = {key_of(name): name for name in DEFINITIONS}
_TYPE_WORDS = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
_NOT_A_FILE = re.compile(r"-$|(scene|uhd|soapy):")


def resolve(site: Path | None = None, **flags: Any) -> Settings:
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    _hide_secret_flags()
    if "web_address" in given:
        given.setdefault("web", True)
    filed = read_site_file(site) if site else {}
    if "source" in given and given["source"] != filed.get("source", given["source"]):
        overridden = set(TUNING)  # the radio's rate and centre would misdescribe a recording
    else:
        overridden = {"center", "band"} if given.keys() & {"center", "band"} else set()
    settings = Settings(**{name: value for name, value in filed.items() if name not in overridden} | given)
    if not settings.source:
        raise InputError(
            "give a SOURCE, such as a recording, uhd: or scene:demo, or a --site file that has one."
        )
    return settings


def read_site_file(path: Path) -> dict[str, Any]:
    """Values by the names of the fields of Settings."""
    try:
        table = tomllib.loads(_read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write one key = value a line, with plain spaces, "
            "text in straight quotes, and a path with backslashes in 'single quotes'."
        ) from None
    try:
        return _settings(table, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes. Check that it is the right file.")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def _settings(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    version = table.pop("format_version", None)
    if version is not None and str(version) != str(FORMAT_VERSION):
        raise InputError(f"this release reads only format_version = {FORMAT_VERSION}, and not {version!r}.")
    result = {}
    for key, value in table.items():
        if key not in _NAMES:
            raise unknown(key, "key", ["format_version", *_NAMES])
        try:
            result[_NAMES[key]] = _setting(_NAMES[key], value, folder)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    if version is None:
        raise InputError(f"start it with the line format_version = {FORMAT_VERSION}")
    return result


def _setting(name: str, value: Any, folder: Path) -> Any:
    definition = DEFINITIONS[name]
    if not definition.is_repeated:
        return _value(definition, value, folder)
    values = tuple(
        _value(definition, each, folder) for each in (value if isinstance(value, list) else [value])
    )
    if name == "source":
        return tuple(each if _NOT_A_FILE.match(each) else str(folder / PATH.parse(each)) for each in values)
    return values


def _value(definition: Definition, value: Any, folder: Path) -> Any:
    kind = definition.kind
    if definition.is_secret and isinstance(value, dict):
        value = _fetch_secret(value, folder)
    if type(value) not in (kind.toml if kind else (bool,)):
        expected = kind.expected if kind else "true or false, without quotes"
        raise InputError(f"it must be {expected}, not {_TYPE_WORDS.get(type(value), 'a date or a time')}.")
    if kind is None:
        return value
    if isinstance(value, dict):
        if misplaced := sorted(value.keys() & {"format_version", *_NAMES}):
            raise InputError(f"move {misplaced[0]} above the first [[ignore]], or it is part of that rule.")
        return rule_from_table(value)
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if min(text, default=" ") < " ":
        raise InputError("it holds a control character. Put text with backslashes in 'single quotes'.")
    return folder / kind.parse(text) if kind is PATH else kind.parse(text)


def _fetch_secret(table: dict[str, Any], folder: Path) -> str:
    match table:
        case {"env": str(variable)} if len(table) == 1:
            if not os.environ.get(variable):
                raise InputError(f"the environment variable {variable} is not set. Set it.")
            return os.environ[variable]
        case {"file": str()} if len(table) == 1:
            return TEXT.parse(_read_text(_value(Definition(PATH, ""), table["file"], folder)).strip())
    raise InputError('it must be text in quotes, { env = "NAME" } or { file = "PATH" }, and not a section.')


def _hide_secret_flags() -> None:
    """Anyone on the machine can read a process's arguments."""
    secret = {f"--{key_of(name)}" for name, each in DEFINITIONS.items() if each.is_secret}
    words = []
    for before, word in zip(["", *sys.orig_argv], sys.orig_argv, strict=False):
        flag, equals, _ = word.partition("=")
        words.append("***" if before in secret else f"{flag}=***" if equals and flag in secret else word)
    if words != sys.orig_argv:
        os.environ.setdefault("SPT_NOENV", "1")  # or the title may overwrite the environment
        from setproctitle import setproctitle

        setproctitle(" ".join(words))
