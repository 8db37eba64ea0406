# SPDX-License-Identifier: GPL-3.0-or-later
import click
import pytest
from click.testing import CliRunner
from dronewatch.cli.setting_types import HERTZ, SAMPLE_FORMAT
from dronewatch.errors import InputError
from dronewatch.recordings.formats import FORMATS
from dronewatch.units import format_hz, parse_hz
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    "text",
    ["20e6", "20M", "20MHz", " 20 mhz ", "20000000", "20_000_000", "0.02G", "20000k", "20 MS/s", "20Msps"],
)
def test_every_spelling_gives_the_same_hertz(text):
    assert parse_hz(text) == 20e6


@pytest.mark.parametrize("text", ["", "M", "2,4G", "20MM", "nan", "inf", "1e999", "20 dB", "20e", "1.2.3"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="20M"):
        parse_hz(text)


def test_formats_with_a_prefix():
    assert [format_hz(2437.5e6), format_hz(-250e3), format_hz(0)] == ["2.4375 GHz", "-250 kHz", "0 Hz"]
    assert format_hz(19.24e6, "S/s", digits=3) == "19.2 MS/s"


@given(st.integers(-(10**11), 10**11))
def test_formatted_hertz_read_back(hertz):
    assert parse_hz(format_hz(hertz, digits=12)) == hertz


def test_option_type_gives_status_2():
    @click.command()
    @click.option("--rate", type=HERTZ, default=20e6)
    def show(rate):
        click.echo(rate)

    assert CliRunner().invoke(show, []).output == "20000000.0\n"
    refused = CliRunner().invoke(show, ["--rate", "fast"])
    assert refused.exit_code == 2
    assert "'fast' is not a number of hertz" in refused.output


def test_format_option_offers_every_format():
    assert SAMPLE_FORMAT.name.split("|") == list(FORMATS)
