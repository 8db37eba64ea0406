# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch bench`: times the monitor on this computer."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from dronewatch.cli.setting_types import number
from dronewatch.disk import check_space

_HEADROOM = 0.8  # a live stream needs slack for bursts of work
_BYTES_PER_S = 1.3e9  # of the two scenes, in two bands each


@click.command("bench")
@click.option("--seconds", default=1.0, show_default=True, type=number("s", 0.01, 10), help="Of signal.")
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="The best one counts.")
@click.option("--networks", is_flag=True, help="Also time the papers' networks. Needs the training extra.")
@click.option("--json", "as_json", is_flag=True, help="Write the rows as JSON.")
def command(seconds: float, rounds: int, networks: bool, as_json: bool) -> None:
    """Time dronewatch beside GNU Radio's own spectrogram, and say what rate this computer can sustain.

    The input is simulated: two bands of 40 MS/s, in temporary files of 1.3 GB a second.
    """
    from rich.console import Console
    from rich.table import Table

    from dronewatch.benchmarks import ratios
    from dronewatch.inference.classifier import Classifier

    if networks:
        from dronewatch_training.timing import paper_size_times

    with tempfile.TemporaryDirectory() as name, Console(stderr=True).status("Timing"):
        check_space(Path(name), 1.1 * seconds * _BYTES_PER_S, "Give fewer --seconds, or set TMPDIR.")
        rows = [
            *ratios.flowgraph_rows(Path(name), seconds, rounds, Classifier()),
            *ratios.feature_rows(rounds),
            *ratios.csv_rows(Path(name), rounds),
        ]
        for network in ("dc-cnn", "resnet-stft") if networks else ():
            times = paper_size_times(network)
            for against, ratio in (
                ("PyTorch eager", times.over_eager),
                ("plain ONNX export", times.over_plain),
            ):
                rows.append(ratios.Row(f"{network}, int8", against, ratio, ratio))
    sustained_hz = _HEADROOM * next(row.samples_per_s or 0 for row in rows if row.name == ratios.MONITOR)
    if as_json:
        click.echo(json.dumps({"rows": [*map(asdict, rows)], "sustainable_rate_hz": sustained_hz}))
        return
    table = Table("Simulated input", "MS/s", "Ratio", "By CPU", "Against", box=None)
    for row in rows:
        speed = f"{row.samples_per_s / 1e6:.0f}" if row.samples_per_s else ""
        table.add_row(row.name, speed, f"{row.ratio:.2f}", f"{row.processor_ratio:.2f}", row.against)
    Console().print(table)
    click.echo(
        f"This computer can sustain about {sustained_hz / 1e6:.0f} MS/s of a busy band, bands together."
    )
