# SPDX-License-Identifier: GPL-3.0-or-later
"""The link files and their reader."""

import pytest
from dronewatch.errors import InputError
from dronewatch.labels import DRONE_WAVEFORMS
from dronewatch.links.family import FAMILY_FOLDER, load_families, read_family

FRSKY = (FAMILY_FOLDER / "frsky.toml").read_text(encoding="utf-8")


def test_every_drone_waveform_has_a_file_with_sources():
    assert set(load_families()) == set(DRONE_WAVEFORMS)
    assert all(family.sources and family.modes for family in load_families().values())


def test_channels_fit_their_raster():
    for mode in (mode for family in load_families().values() for mode in family.modes):
        for plan in mode.bands:
            assert plan.centers_hz[-1] == pytest.approx(plan.high_hz, abs=1), mode.name


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "frsky.toml"
    path.write_text(FRSKY, encoding="utf-8-sig", newline="\r\n")
    assert read_family(path) == load_families()["frsky"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "format_version = 2", "format_version must be 1"),
        ("period_s = 9e-3", "", "lacks 'period_s'"),
        ("period_s = 9e-3", "period_s = [9e-3, 8e-3]", "low to high"),
        ("period_s = 9e-3", "period_s = 9 ms", "not valid"),
        ("period_s = 9e-3", "period_s = 9e-3\npacket_per_hop = 2", "no key 'packet_per_hop'"),
        ("period_s = 9e-3", "period_s = 9e-6", "end within its period_s"),
        ("period_s = 9e-3", "period_s = 9e-3\npackets_per_hop = 0", "above 0"),
        ('["gfsk"]', '["msk"]', "modulations from fsk, gfsk"),
        ('["gfsk"]', '"gfsk"', "a list of modulations"),
        ('["gfsk"]', '["lora"]', "lacks 'preamble_symbols'"),
        ("count = 47", "count = 470", "at least its count"),
        ("spacing_hz = 1.5e6", "spacing_hz = 0", "at least its count"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, old, new, message):
    path = tmp_path / "frsky.toml"
    path.write_text(FRSKY.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_family(path)
