# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from dronewatch.errors import InputError
from dronewatch.links.wifi.vendors import PATH_VARIABLE, load_vendors

HEAD = 'format_version = 1\n[[drone]]\nvendor = "Acme"\n'


@pytest.mark.parametrize("prefix", ["02:AB:CD", "02-ab-cd", "02ABCD", " 02:ab:cd:e "])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_own_table_adds_to_the_shipped_one(tmp_path, monkeypatch, prefix, encoding):
    path = tmp_path / "dronewatch" / "wifi_vendors.toml"
    path.parent.mkdir()
    path.write_text(
        HEAD + f'model = "X"\nprefixes = ["{prefix}"]\nssids = ["Bebop2-9*"]', encoding, newline="\r\n"
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    vendors = load_vendors()
    assert vendors.maker(bytes.fromhex("02abcde00000")) == "Acme"
    assert vendors.maker(bytes.fromhex("60601f000000")) == "DJI"
    assert [vendors.product(ssid, None).model for ssid in ("BEBOP2-91", "Bebop2-1")] == ["X", "Bebop 2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "format_version"),
        ("format_version = 1\n[drone]", r"\[\[drone\]\]"),
        (HEAD + "prefixes = [", "Invalid value"),
        (HEAD, "prefixes or ssids"),
        (HEAD + 'prefix = ["02:AB:CD"]', "no key 'prefix'"),
        (HEAD + 'prefixes = "02:AB:CD"', "must be a list"),
        (HEAD + 'prefixes = ["02"]', "hexadecimal"),
        (HEAD + "prefixes = [123456]", "in quotes"),
        (HEAD + 'ssids = ["*"]', "fixed text"),
    ],
)
def test_bad_table_is_refused_with_its_cause(tmp_path, monkeypatch, text, cause):
    path = tmp_path / "mine.toml"
    if text is not None:
        path.write_text(text)
    monkeypatch.setenv(PATH_VARIABLE, str(path))
    with pytest.raises(InputError, match=f"mine.toml.*{cause}"):
        load_vendors()
