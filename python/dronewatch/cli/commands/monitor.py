# SPDX-License-Identifier: GPL-3.0-or-later
"""dronewatch monitor"""

from pathlib import Path

import click

from dronewatch.cli.options import HERTZ, SAMPLE_FORMAT
from dronewatch.inference.card import DEFAULT_MODEL


@click.command("monitor")
@click.argument("sources", metavar="SOURCE [SOURCE]", nargs=-1, required=True)
@click.option("--rate", type=HERTZ, help="Sample rate, such as 20M, if the source does not state it.")
@click.option("--center", "centers", type=HERTZ, multiple=True, help="Centre frequency, once for each band.")
@click.option("--format", "sample_format", type=SAMPLE_FORMAT, help="Format of raw samples.")
@click.option("--model", type=click.Path(path_type=Path), help="An ONNX model in place of the default one.")
@click.option(
    "--json", "as_json", is_flag=True, help="Write JSON lines, and nothing else, to standard output."
)
@click.option("--bursts", is_flag=True, help="Report every burst, not only alerts.")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Draw a spectrogram with labelled bursts.",
)
@click.option(
    "--provider",
    type=click.Choice(["auto", "cpu", "cuda", "tensorrt"]),
    default="auto",
    show_default=True,
    help="Where the model runs.",
)
def command(
    sources: tuple[str, ...],
    rate: float | None,
    centers: tuple[float, ...],
    sample_format: str | None,
    model: Path | None,
    as_json: bool,
    bursts: bool,
    plot: Path | None,
    provider: str,
) -> None:
    """Report the drones in a stream of IQ samples.

    SOURCE is a recording, - for standard input, or scene:NAME. Two recordings are the lower and upper band.
    """
    from dronewatch.cli.monitoring import run_monitor
    from dronewatch.inference.classifier import Classifier
    from dronewatch.monitor.sources import open_source

    source = open_source(sources, rate, centers, sample_format)
    run_monitor(source, Classifier((model or DEFAULT_MODEL).expanduser(), provider), as_json, bursts, plot)
