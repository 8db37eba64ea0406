# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch simulate`: writes a scene as annotated SigMF."""

import sys
from pathlib import Path

import click

from dronewatch.cli.setting_types import HERTZ, PATH, SAMPLE_FORMAT
from dronewatch.disk import check_space
from dronewatch.errors import InputError


@click.command()
@click.argument("name")
@click.argument("output", type=PATH)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Picks the variation.")
@click.option("--seconds", type=float, help="Length. [default: the scene's own]")
@click.option("--rate", type=HERTZ, help="Sample rate, such as 20M. [default: the scene's own]")
@click.option("--center", type=HERTZ, multiple=True, help="Centre frequency; twice for two bands.")
@click.option("--format", "sample_format", type=SAMPLE_FORMAT, default="cf32", show_default=True)
def command(
    name: str,
    output: Path,
    seed: int,
    seconds: float | None,
    rate: float | None,
    center: tuple[float, ...],
    sample_format: str,
) -> None:
    """Write a simulated scene as annotated SigMF.

    NAME is demo, quiet, background or a drone label such as frsky. OUTPUT.sigmf-data and
    OUTPUT.sigmf-meta are created, and never overwritten.
    """
    from dronewatch.recordings.formats import named_format
    from dronewatch.recordings.sigmf_writer import SigmfWriter
    from dronewatch.sim.scenes import named_scene

    scene = named_scene(
        name.removeprefix("scene:"), seed=seed, sample_rate_hz=rate, centers_hz=center, duration_s=seconds
    )
    if scene.sample_count is None:
        raise InputError("a recording must end: give a finite --seconds")
    size_bytes = scene.sample_count * len(scene.centers_hz) * named_format(sample_format).sample_bytes
    check_space(output, size_bytes, "Lower --seconds or --rate, or use --format cs16.")
    with SigmfWriter(
        output,
        scene.sample_rate_hz,
        sample_format=sample_format,
        full_scale=scene.full_scale,
        description=f"Simulated scene {name}, seed {seed}",
    ) as writer:
        for annotation in scene.annotations:
            writer.annotate(annotation)
        with click.progressbar(length=scene.sample_count, label="Simulating", file=sys.stderr) as progress:
            for chunk in scene.chunks():
                writer.write(chunk)
                progress.update(len(chunk.bands[0]))
    click.echo(f"Wrote {writer.meta_path}: {scene.duration_s:g} s, {len(scene.annotations)} annotated bursts")
