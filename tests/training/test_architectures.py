# SPDX-License-Identifier: GPL-3.0-or-later
import json
from functools import cache

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.errors import InputError
from dronewatch.inference.classifier import Classifier
from dronewatch.sim.dronerf import BANDS_HZ, segment_scene
from dronewatch_training.architectures.kernel_machine import PENALTY, KernelMachine
from dronewatch_training.architectures.parts import Dropout
from dronewatch_training.architectures.registry import ARCHITECTURES, architecture_named
from dronewatch_training.examples import Examples
from dronewatch_training.from_recordings import train_on_recordings
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

SCENE_S = 0.002


def paper_size(name):
    with torch.device("meta"):
        return ARCHITECTURES[name].build(8, 1.0).parameter_count


@pytest.mark.parametrize("name", ["dr-cnn-1d", "dr-cnn-2d", "fcn", "lstm"])
def test_sizes_are_within_a_per_cent_of_table_1(name):
    assert paper_size(name) == pytest.approx(ARCHITECTURES[name].published_parameters, rel=0.01)


def test_sizes_that_the_papers_give_as_ratios():
    assert paper_size("cldnn") / paper_size("dr-cnn-1d") == pytest.approx(4, abs=0.1)
    assert paper_size("dc-cnn") / 2 == pytest.approx(paper_size("dr-cnn-1d"), rel=0.02)  # complex weights


@pytest.mark.parametrize("name, factor", [("dc-cnn", 100), ("resnet-stft", 20)])
def test_compact_versions_are_small(name, factor):
    assert paper_size(f"{name}-compact") <= paper_size(name) / factor


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="choose dc-cnn, cldnn"):
        architecture_named("vgg")


def test_dropout_drops_a_fifth_and_keeps_the_mean():
    torch.manual_seed(0)
    result = Dropout()(torch.ones(1001, 201))
    assert (result == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert result.mean() == pytest.approx(1, abs=0.005)
    assert Dropout().eval()(result) is result


def test_the_svm_decides_as_scikit_learns():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    tensors, others = (rng.normal(labels[:, None], [1, 5, 20], (90, 3)).astype(np.float32) for _ in range(2))
    reference = make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(C=PENALTY, gamma="auto")))
    expected = reference.fit(tensors, labels).decision_function(others)
    np.testing.assert_allclose(
        KernelMachine(Examples(tensors, labels), 3).logits(others) / 2, expected, atol=1e-3
    )


@cache
def recordings(band_count):
    codes = {"background": "00000", "sim_wifi_a": "10011"}
    return {label: [segment_scene(code, 1, SCENE_S, BANDS_HZ[:band_count])] for label, code in codes.items()}


@pytest.mark.parametrize("band_count", [1, 2])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_trains_exports_and_runs_in_the_monitor(name, band_count, tmp_path):
    model, scenes = tmp_path / "model.onnx", recordings(band_count)
    trained = train_on_recordings(
        name, scenes, model, trained_on="a test", width=0.03, epochs=1, frames_per_label=6
    )
    assert Classifier(model).card == trained.card and trained.card.band_count == band_count
    arguments = ["monitor", "--model", str(model), "--rate", "40M", "--json", "--bursts"]
    for center_hz, samples in zip(BANDS_HZ, scenes["sim_wifi_a"][0].render(), strict=False):
        samples.tofile(path := tmp_path / f"{center_hz:.0f}.cf32")
        arguments += [str(path), "--center", str(center_hz)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    *events, summary = (json.loads(line) for line in result.output.splitlines() if line.startswith("{"))
    frames = [event for event in events if event["type"] == "burst"]
    assert summary["samples"] == band_count * SCENE_S * 40e6
    assert frames and {frame["label"] for frame in frames} <= set(scenes)
    assert {frame["bandwidth_hz"] for frame in frames} == {band_count * 40e6}
