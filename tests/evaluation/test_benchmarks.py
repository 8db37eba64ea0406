# SPDX-License-Identifier: GPL-3.0-or-later
from dronewatch.benchmarks import ratios
from dronewatch.inference.classifier import Classifier


def test_every_flowgraph_runs_and_is_compared_with_the_yardstick(tmp_path):
    yardstick, *rows = ratios.flowgraph_rows(tmp_path, 0.005, 1, Classifier())
    assert (yardstick.name, yardstick.ratio) == (ratios.YARDSTICK, 1)
    assert {"burst finding, busy", ratios.MONITOR} <= {row.name for row in rows}
    assert all(row.against == ratios.YARDSTICK and row.samples_per_s > 0 for row in rows)
