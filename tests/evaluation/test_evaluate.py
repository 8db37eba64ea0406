# SPDX-License-Identifier: GPL-3.0-or-later
import json

import numpy as np
import pytest
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.evaluation.scores import balanced_accuracy, calibration_error, poisson_upper_bound
from dronewatch.evaluation.truth import match_annotations
from dronewatch.events import Detection
from dronewatch.stream import Annotation


def dronewatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def figures_of(*arguments):
    result = dronewatch("evaluate", *arguments, "--json")
    assert result.exit_code == 0, result.output
    (by_model,) = json.loads(result.stdout.splitlines()[-1]).values()
    return by_model["bursts.onnx"]


def test_scores_have_their_textbook_values():
    assert balanced_accuracy([("a", "a")] * 9 + [("b", "a")]) == 0.5
    assert poisson_upper_bound(0) == pytest.approx(-np.log(0.05))
    assert calibration_error([0.85] * 4, [1, 1, 1, 0]) == pytest.approx(0.1)


def test_an_annotation_goes_to_the_box_most_like_it():
    wide, own = Detection("wifi", 1, 0, 5e-3, 0, 20e6, 9), Detection("frsky", 1, 1e-3, 2.9e-3, 0, 0.2e6, 9)
    annotations = [Annotation("frsky", 1e-3, 3e-3, 0, 0.2e6), Annotation("frsky", 1, 3e-3, 0, 0.2e6)]
    assert match_annotations(annotations, [wide, own]) == [own, None]
    assert match_annotations(annotations, []) == [None, None]


def test_annotated_sigmf_and_a_labelled_folder_are_scored(tmp_path):
    for scene, label in (("frsky", "frsky"), ("quiet", "background")):
        (tmp_path / label).mkdir()
        assert (
            dronewatch(
                "simulate", scene, tmp_path / label / "one", "--seconds", 0.3, "--rate", "20M"
            ).exit_code
            == 0
        )
    figures = figures_of(tmp_path / "frsky/one.sigmf-meta", "--plot", tmp_path / "scores.png")
    assert figures["alerts"] == ["frsky"] and figures["airtime_right"] > 0.8 and not figures["links_missed"]
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")
    assert figures_of(tmp_path)["confusion"] == {"background": {"background": 1}, "frsky": {"frsky": 1}}
    refused = dronewatch("evaluate", tmp_path / "background/one.sigmf-meta")
    assert refused.exit_code == 2 and "no labelled annotations" in refused.output


def test_a_misspelt_target_is_refused_before_any_work():
    result = dronewatch("evaluate", "target:false-alarms", "target:nameing")
    assert result.exit_code == 2 and "naming" in result.output


def test_the_benchmark_reports_every_ratio():
    result = dronewatch("bench", "--seconds", 0.02, "--rounds", 1, "--json")
    report = json.loads(result.stdout.splitlines()[-1])
    ratios = {row["name"]: row["ratio"] for row in report["rows"]}
    assert ratios["GNU Radio spectrogram"] == 1 and {"whole monitor, busy", "TD features"} <= set(ratios)
    assert report["sustainable_rate_hz"] > 0
