# SPDX-License-Identifier: GPL-3.0-or-later
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from dronewatch.cli.commands import monitor
from dronewatch.cli.settings import DEFINITIONS, key_of
from dronewatch.cli.site_file import read_site_file, resolve
from dronewatch.errors import InputError
from hypothesis import given
from hypothesis import strategies as st

ROOT = Path(__file__).parents[2]
SITE = """format_version = 1
source = "uhd:type=b200"
rate = "20M"
band = [2.4, 5.8]
gain = 40
web = true
position = [51.5, -0.25]
log = "journaux/é.jsonl"
clip-quota = "1.5GB"
prometheus = 9464
mqtt = "mqtts://site@broker.example"

[[ignore]]
serial = "ABC"
"""


def settings(*arguments):
    """Opens no source."""
    return resolve(**monitor.command.make_context("monitor", list(map(str, arguments))).params)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(SITE, encoding="utf-8")
    return tmp_path / "site.toml"


def test_the_file_and_the_flags_say_the_same(site):
    flags = "--rate 20e6 --band 2.4,5.8 --gain 40 --web --position 51.5,-0.25 --clip-quota 1500MB"
    more = "--prometheus 127.0.0.1:9464 --mqtt mqtts://site@broker.example:8883 --ignore serial=abc"
    log = site.parent / "journaux" / "é.jsonl"
    assert settings("--site", site) == settings("uhd:type=b200", *flags.split(), *more.split(), "--log", log)


def test_flags_override_the_file(site):
    chosen = settings("--site", site, "--gain", "0", "--no-web", "--center", "915M")
    assert (chosen.gain, chosen.serves_page, chosen.band, chosen.rate) == (0, False, None, 20e6)
    replay = settings("--site", site, "clip.sigmf-meta")
    assert (replay.rate, replay.gain, replay.band, replay.mqtt.port) == (None, None, None, 8883)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_as_windows_saves_it(site, encoding):
    clean = read_site_file(site)
    site.write_text(SITE, encoding=encoding, newline="\r\n")
    assert read_site_file(site) == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gian = 3", "no key 'gian'. Did you mean 'gain'?"),
        ('sensor_id = "a"', "Did you mean 'sensor-id'?"),
        ('mqtt-pasword = "s3cret"', "Did you mean 'mqtt-password'?"),
        ("gain = true", "gain: it must be a number, not true or false"),
        ("gain = nan", "not a number from"),
        ('web = "yes"', "must be true or false, without quotes, not text"),
        ("mqtt-password = 53373", "must be text in quotes, not a number"),
        ('mqtt = "mqtt://site:s3cret/@host"', "percent-encoded"),
        ('mqtt = "site:s3cret@host"', "mqtt://HOST:PORT"),
        ('[mqtt]\npassword = "s3cret"', "not a section"),
        ("webhook = s3cret", "line 2"),
        ('webhook = { env = "DRONEWATCH_NOT_SET" }', "DRONEWATCH_NOT_SET is not set"),
        ('web-token = { file = "absent" }', "absent cannot be read"),
        (r'log = "C:\Users\log"', "single quotes"),
        (r'log = "logs\new"', "single quotes"),
        ("position = [0, 0]", "not a position"),
        ("position = [151.2, -33.8]", "not a position"),
        ('sensor-id = "a/b"', "cannot name a sensor"),
        ("clip-quota = 2", "with a unit"),
        ('log-size = "0MB"', "not a size"),
        ("[[ignore]]", "a rule needs"),
        ('[[ignore]]\nseriel = "A"', "Did you mean 'serial'?"),
        ('[[ignore]]\nserial = "A"\ngain = 3', "move gain above"),
        ("[[ignore]]\nfrequency = 2440", "with its unit"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_000, "larger than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_and_no_secret_repeated(site, line, message):
    site.write_text(f"format_version = 1\n{line}\n")
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read_site_file(site)
    assert not re.search("s3cret|53373", str(caught.value))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "start it with"),
        (b"format_version = 2\nnew = 1", "and not 2"),
        (b"# caf\xe9", "Save it as UTF-8"),
    ],
)
def test_another_version_or_encoding(site, content, message):
    site.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_site_file(site)


def test_secrets_come_from_a_file_or_the_environment(site, monkeypatch):
    (site.parent / "password").write_bytes(b"\xef\xbb\xbfs3cret 1\r\n")
    site.write_text(
        'format_version = 1\nsource = "a.cf32"\nmqtt-password = { file = "password" }\n'
        'webhook = { env = "HOOK" }\nweb-token = "old"'
    )
    monkeypatch.setenv("HOOK", "https://hooks.example/s3cret2")
    monkeypatch.setenv("DRONEWATCH_WEB_TOKEN", "s3cret3")
    chosen = settings("--site", site)
    assert (chosen.mqtt_password, chosen.webhook.target, chosen.web_token) == (
        "s3cret 1",
        "/s3cret2",
        "s3cret3",
    )
    assert chosen.source == (str(site.parent / "a.cf32"),)
    assert "s3cret" not in f"{chosen} {chosen.webhook!r}"


@given(
    st.sampled_from([key_of(name) for name in DEFINITIONS]),
    st.from_regex(
        r"""'[ -&(-~]{0,12}'|-?\d{1,400}|\[\[?\]?\]|\{\}|inf|07:32:00|\[1, 'a'\]""", fullmatch=True
    ),
)
def test_any_value_is_read_or_refused(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text(f"format_version = 1\n{key} = {value}", encoding="utf-8")
    with suppress(InputError):
        assert len(read_site_file(path)) == 1


def test_the_example_holds_and_the_docs_name_every_setting(site):
    example = (ROOT / "examples" / "site.toml").read_text()
    site.write_text(re.sub(r"\{ \w+ = .* \}", '"https://a.example"', re.sub(r"(?m)^#(?=\S)", "", example)))
    assert len(read_site_file(site)) == len(tomllib.loads(site.read_text())) - 1 > 15
    docs = "".join(
        (ROOT / "docs" / f"{page}.md").read_text() for page in ("monitoring", "outputs", "site-file")
    )
    assert [name for name in DEFINITIONS if not re.search(f"`(--)?{key_of(name)}[` ]", docs)] == []
