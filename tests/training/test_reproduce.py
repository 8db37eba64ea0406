# SPDX-License-Identifier: GPL-3.0-or-later
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.errors import InputError
from dronewatch.inference.classifier import Classifier
from dronewatch.sim.dronerf import BANDS_HZ, MARKER, write_dronerf
from dronewatch_training.framing import Framing
from dronewatch_training.papers import runner
from dronewatch_training.papers.cache import FeatureCache, Request
from dronewatch_training.papers.dataset import Segment, find_dronerf
from dronewatch_training.papers.plan import Options
from dronewatch_training.papers.splits import split_at_random, split_by_segment
from dronewatch_training.papers.windows import leave_one_recording_out
from dronewatch_training.scores import score
from hypothesis import given
from hypothesis import strategies as st

SMALL = ["--width", "0.03", "--frames-per-class", "20", "--frame-epochs", "2", "--segment-epochs", "1"]
PSD = Framing("psd", {"frame_samples": 20_000})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write_dronerf(folder, duration_s=0.0005, most_segments=3)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def reproduce(folder, output, *arguments):
    return CliRunner().invoke(main, ["reproduce", str(folder), "--output", str(output), *arguments])


def results_in(output):
    return json.loads((output / "results.json").read_text())


def test_every_task_runs_under_both_splits_and_says_it_is_simulated(folder, tmp_path):
    result = reproduce(folder, tmp_path, *SMALL, "--repeats", "2", "--arch", "fcn", "--arch", "psd-svm")
    assert result.exit_code == 0, result.output
    results = results_in(tmp_path)
    class_counts = {name: len(task["labels"]) for name, task in results["tasks"].items()}
    assert class_counts == {
        "4-classes": 4,
        "8-classes": 8,
        "I": 2,
        "II-A": 4,
        "II-B": 3,
        "II-C": 7,
        "III": 10,
    }
    for task in results["tasks"].values():
        (row,) = task["rows"]
        card = Classifier(tmp_path / row["file"]).card
        assert "simulated" in card.trained_on and all("sim_wifi" in label for label in card.drone_labels)
        for split in row["splits"].values():
            accuracies = [np.trace(run["confusion"]) / run["examples"]["test"] for run in split["runs"]]
            assert split["accuracy"] == pytest.approx(
                {"mean": np.mean(accuracies), "std": np.std(accuracies, ddof=1)}
            )
    # The split is saved: one of each drone's three segments is tested, and so one sum for each pair.
    pairs = results["tasks"]["II-B"]["rows"][0]["splits"]["segment"]["runs"][0]["held_out"]["test"]
    tested = {name for pair in pairs for name in pair.split("+")}
    assert len(pairs) == len(tested) == 3 and tested < {each.name for each in find_dronerf(folder).segments}
    page = (tmp_path / "report.html").read_text()
    assert results["data"] == "simulated" and "Simulated data." in page and "42.1" in page


def test_a_stopped_run_leaves_a_report_and_goes_on_without_repeating_work(folder, tmp_path, monkeypatch):
    arguments = [*SMALL, "--repeats", "1", "--task", "II-A", "--arch", "resnet-stft"]
    real_run, calls = runner._run, []

    def run(*arguments):
        calls.append(arguments[0].entry.form)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real_run(*arguments)

    monkeypatch.setattr(runner, "_run", run)
    assert reproduce(folder, tmp_path, *arguments).exit_code != 0
    assert not results_in(tmp_path)["complete"]
    assert reproduce(folder, tmp_path, *arguments).exit_code == 0
    assert calls == [None, "cutting", "cutting", "averaged"] and results_in(tmp_path)["complete"]
    assert "STFT and simple cutting" in (tmp_path / "report.html").read_text()


def test_a_mixture_is_the_sum_of_the_samples_and_is_cached(folder, tmp_path, monkeypatch):
    data, cache = find_dronerf(folder), FeatureCache(tmp_path)
    request = Request((data.of("10000")[0], data.of("11000")[1]), PSD, 1)
    cache.fill([request])
    values = sum(
        np.array([np.loadtxt(p, np.float32, delimiter=",") for p in s.paths]) for s in request.source
    )
    expected = PSD.framer(40e6, BANDS_HZ).push(*values.view(np.complex64))["tensor"][:1]
    monkeypatch.delattr(Segment, "open")
    cache.fill([request])
    np.testing.assert_allclose(cache.read(request), expected, atol=1e-5)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_changed_file_or_a_damaged_cache_is_read_again(copy, tmp_path):
    first, second, _ = find_dronerf(copy).of("10011")
    cache, request = FeatureCache(tmp_path / "cache"), Request((first,), PSD, 1)
    cache.fill([request])
    before = cache.read(request)
    next((tmp_path / "cache").iterdir()).write_bytes(b"")
    cache.fill([request])
    assert np.array_equal(cache.read(request), before)
    shutil.copy(second.paths[0], first.paths[0])
    cache.fill([request])
    assert not np.array_equal(cache.read(request), before)


@given(st.integers(2, 21), st.integers(0, 100))
def test_no_segment_serves_two_parts_of_a_split_by_segment(count, seed):
    first, second = ([Segment(code, n, (Path(), Path())) for n in range(count)] for code in "ab")
    sources = [(a,) for a in first * 3] + [(a, b) for a in first for b in second]
    parts = [
        {s for index in part for s in sources[index]} for part in split_by_segment(sources, (0.1, 0.1), seed)
    ]
    assert sum(map(len, parts)) == len(set().union(*parts)) == 2 * count
    assert parts[0] and len(parts[2]) == 2 * max(1, round(count / 10))


def test_the_papers_splits_have_their_shares_in_every_class():
    labels = np.repeat([0, 1], [100, 200])
    for shares, expected in [((0, 0.3), [70, 0, 30]), ((0.1, 0.1), [80, 10, 10])]:
        split = split_at_random(labels, shares, 0)
        assert [np.bincount(labels[part], minlength=2).tolist() for part in split] == [
            [n, 2 * n] for n in expected
        ]


def test_scores_of_a_known_case():
    scores = score(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]), 2)
    assert (scores.accuracy, scores.precision, scores.recall) == pytest.approx((0.75, 0.75, 5 / 6))
    assert scores.f1 == pytest.approx((0.8 + 2 / 3) / 2) and scores.confusion == [[2, 1], [0, 1]]


def test_files_are_found_by_name_at_any_depth_and_damaged_segments_are_named(copy):
    deep = copy / "Background RF activites" / "FR Data_00000_H2"
    deep.mkdir(parents=True)
    (copy / "background/00000H_1.csv").rename(deep / "00000H_1.csv")
    shutil.copy(copy / "background/00000H_0.csv", deep)  # unpacked twice
    (deep / "loop").symlink_to(copy)
    (copy / "sim_wifi_a/10000H_2.csv").unlink()
    (copy / "sim_wifi_b/10100L_0.csv").write_text("1.000000,2.000000")
    data = find_dronerf(copy)
    assert (len(data.segments), len(data.of("00000")), data.frame_samples) == (28, 3, 20_000)
    assert "10000L_2.csv" in data.notes[0] and "10100_0" in data.notes[1]


def test_ambiguous_folders_are_refused(copy):
    (copy / "sim_wifi_c" / MARKER).unlink()
    with pytest.raises(InputError, match="both simulated and real"):
        find_dronerf(copy)
    (copy / "00000L_0.csv").write_text("1,2")
    with pytest.raises(InputError, match="one name but differ"):
        find_dronerf(copy)


def test_bad_usage_exits_with_2_and_writes_nothing(folder, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    for source, arguments, message in [
        (tmp_path / "absent", [], "there is no folder"),
        (tmp_path, [], "holds no pair of files"),
        (tmp_path, ["--simulate"], "is not empty"),
        (folder, [], "holds other files"),
        (folder, ["--task", "V"], "there is no task"),
        (folder, ["--task", "I", "--arch", "fcn"], "no chosen task"),
        (folder, ["--width", "nan"], "the width is nan"),
    ]:
        result = reproduce(source, tmp_path, *arguments)
        assert result.exit_code == 2 and message in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_runs_cannot_share_an_output(tmp_path):
    with runner.claimed(tmp_path), pytest.raises(InputError, match="another run"), runner.claimed(tmp_path):
        pass


def test_the_defaults_run_every_model_of_both_papers():
    assert len(Options().chosen()) == 2 * 10 + 5 * 4 + 2 * 2


def test_real_excerpts_run_what_one_segment_allows_and_explain_the_rest(recordings, tmp_path):
    result = reproduce(recordings / "dronerf/excerpts", tmp_path, "--arch", "td-dt", "--arch", "psd-svm")
    assert result.exit_code == 0, result.output
    results = results_in(tmp_path)
    splits = results["tasks"]["4-classes"]["rows"][0]["splits"]
    assert results["data"] == "real" and results["tasks"]["4-classes"]["labels"][1:] == [
        "bebop",
        "ar",
        "phantom",
    ]
    assert len(splits["paper"]["runs"]) == 5 and "too few segments" in splits["segment"]["not_run"]
    assert "no segment of bebop_hovering" in result.output


def test_real_windows_give_an_estimate_from_eleven_recordings(recordings):
    result = leave_one_recording_out(recordings / "dronerf/windows", averaged=True)
    assert (result.examples, result.recordings, result.majority) == (11, 11, 4 / 11)
    assert 0 <= result.low <= result.accuracy <= result.high <= 1 and result.high - result.low > 0.25
