# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch train`, with fewer simulated scenes and renderings than a user gets."""

import os
import re
import shlex
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import radio_kit
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.evaluation.outcome import Outcome
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.recordings import open_recording
from dronewatch.recordings.labelled import LabelledRecording
from dronewatch.recordings.recording import Recording
from dronewatch.recordings.sigmf_writer import SigmfWriter
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.scene import Emitter, Scene
from dronewatch.stream import Annotation, Chunk
from dronewatch_training import loop
from dronewatch_training.bursts.data import LABELS, simulated_examples
from dronewatch_training.finetune import job, lessons
from dronewatch_training.finetune.bursts import BOX, Reservoir, gather
from dronewatch_training.finetune.choosing import choose, matched_labels
from dronewatch_training.finetune.network import Base

PAGE = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
WALK_THROUGH, WITH_RADIO = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)[:2])
QUICK = ["--replay", "80", "--epochs", "3"]
RATE_HZ = 2e6
ODD_LABEL = "Zoë's [red]$quad$"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setattr(lessons, "RENDERINGS", 12)


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def train(*options, output="mine.onnx"):
    return run("train", "set", "--output", output, *QUICK, *options)


def alerts(samples, rate_hz, model):
    names = Outcome.of(watch(samples, rate_hz, model=model)).names
    return [labels[-1] for labels in names.values()]


def clip(kind, seed):
    """4 ms with one burst: a slow sweep, or keyed phase."""
    rng = np.random.default_rng(seed)
    samples = 0.01 * rng.standard_normal(16_000).view(complex)
    steps = np.arange(3000)
    wave = np.exp(4e-4j * (steps - 1500) ** 2) if kind == 0 else np.repeat(rng.choice([-1, 1], 150), 20)
    samples[2000:5000] += 0.2 * wave * np.exp(1j * rng.uniform(-0.5, 0.5) * steps)
    return samples.astype(np.complex64)


def write_clips(labels=(ODD_LABEL, "frsky")):
    for kind, label in enumerate(labels):
        Path("set", label).mkdir(parents=True)
        for seed in range(4):
            clip(kind, seed).tofile(Path("set", label, f"{seed}.cf32"))


def test_the_manual_s_walk_through_names_the_drone_and_keeps_the_families(monkeypatch):
    monkeypatch.setattr(lessons, "RENDERINGS", 24)
    for line in WALK_THROUGH:
        words = shlex.split(line)[1:]
        result = run(*words, *QUICK * (words[0] == "train"))
        assert result.exit_code == 0, result.output
        if words[0] == "train":
            assert "Too little data for an honest test" in result.output
    assert "1 alert: my_quad" in result.output
    assert Path("mine.bursts.png").read_bytes().startswith(b"\x89PNG")
    tuned, shipped = Classifier("mine.onnx"), Classifier()
    assert not alerts(open_recording(next(Path("recordings/background").glob("*meta"))), None, tuned)
    examples = simulated_examples(range(700_000, 700_030))
    tensors = examples.read(np.flatnonzero(examples.labels != LABELS.index("other")))
    before, after = (np.array(m.card.labels)[m.probabilities(tensors).argmax(1)] for m in (shipped, tuned))
    assert np.mean(before == after) > 0.93


def test_the_manual_s_radio_command_records(monkeypatch, tmp_path):
    device = radio_kit.plug_in(monkeypatch, tmp_path, {})
    words = [word + device * (word == "uhd:") for word in shlex.split(WITH_RADIO[-1])[1:]]
    assert run(*words, "--seconds", "0.05", "--rate", "1M").exit_code == 0
    assert open_recording(next(Path("recordings/my_quad").glob("*meta"))).sample_count == 50_000


def test_a_stopped_run_keeps_the_old_output_and_resumes_to_the_same_model(monkeypatch):
    write_clips()
    assert ODD_LABEL in train("--rate", "2M", "--no-built-in").output
    model, whole = Classifier("mine.onnx"), Path("mine.onnx").read_bytes()
    assert set(model.card.drone_labels) == {ODD_LABEL, "frsky"}
    assert [alerts(clip(kind, 9), RATE_HZ, model) for kind in range(2)] == [[ODD_LABEL], ["frsky"]]

    Path("mine.onnx").write_text("old")
    epoch, calls = loop._Run.epoch, []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return epoch(*arguments)

    monkeypatch.setattr(loop._Run, "epoch", counted)
    assert train("--rate", "2M", "--no-built-in").exit_code == 1
    assert Path("mine.onnx").read_text() == "old"
    assert train("--rate", "2M", "--no-built-in").exit_code == 0
    assert (len(calls), Path("mine.onnx").read_bytes() == whole) == (7, True)
    assert sorted(path.name for path in Path().iterdir()) == ["mine.bursts.png", "mine.onnx", "set"]


def test_four_short_real_captures_of_each_class_are_enough(recordings):
    def samples(name, rate_hz):
        return next(open_recording(recordings / name, sample_rate_hz=rate_hz).chunks(1 << 20)).bands[0]

    names = sorted(path.relative_to(recordings) for path in recordings.glob("background/wifi_dot11a*"))
    clips = {
        "background": (20e6, [samples(name, 20e6) for name in names]),
        "tower": (19.2e6, np.split(samples("background/lte_1815.cs8", 19.2e6)[:300_000], 5)),
        "camera": (10e6, np.split(samples("drones/analog_fpv_ntsc.cf32", 10e6), 5)),
    }
    for label, (rate_hz, parts) in clips.items():
        for index, part in enumerate(parts[:4]):
            with SigmfWriter(f"set/{label}/{index}", rate_hz) as writer:
                writer.write(Chunk((part,), 0.0, (0.0,)))
    assert train().exit_code == 0
    model = Classifier("mine.onnx")
    found = {label: alerts(parts[4], rate_hz, model) for label, (rate_hz, parts) in clips.items()}
    assert found == {"background": [], "tower": ["tower"], "camera": ["camera"]}


def test_two_processes_under_torchrun_write_one_model():
    write_clips(["quad"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    words = ["dronewatch", "train", "set", "--output", "mine.onnx", "--rate", "2M", *QUICK, "--epochs", "1"]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
    }
    output = subprocess.check_output(
        [sys.executable, "-m", *launcher, "-m", *words], env=environment, text=True
    )
    assert output.count("Wrote mine.onnx") == 1
    assert alerts(clip(0, 9), RATE_HZ, "mine.onnx") == ["quad"]


def test_arch_trains_a_frame_model():
    write_clips()
    report = train("--rate", "2M", "--arch", "td-rf", "--width", "0.1").output
    assert "held-out recordings" in report and "There is no background" in report
    assert Classifier("mine.onnx").card.architecture == "td-rf"


def test_a_session_s_files_are_joined_with_gaps():
    parts = [Recording("part", lambda count, n=n: iter([(clip(0, n),)]), 8000, RATE_HZ) for n in range(3)]
    assert [chunk.follows_gap for chunk in job._joined(parts).chunks()] == [False, True, True]


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ([], [], "no labelled recordings"),
        (["background/a.cf32"], [], "no drone to learn"),
        (["a/a.cf32", "background/"], [], "background' is empty"),
        (["a/a.cf32", "other/a.cf32"], [], "Rename that folder"),
        (["a/a.cf32", "b/broken.sigmf-meta"], [], "broken.sigmf-meta"),
        (["a/a.cf32"], ["--rate", "50k"], "a.cf32"),
        (["a/a.cf32"], ["--arch", "td-dt"], "two labels"),
        (["a/a.cf32", "b/rate.sigmf-meta"], ["--arch", "td-dt"], "one sample rate"),
        (["a/a.cf32"], ["--arch", "vgg"], "no architecture"),
        (["a/a.cf32"], ["--width", "nan"], "width"),
        (["a/a.cf32"], ["--output", "set/a/a.cf32"], ".onnx"),
    ],
)
def test_bad_input_is_named_before_any_long_work(monkeypatch, files, options, cause):
    monkeypatch.setattr("dronewatch_training.finetune.tuning.gather", None)
    Path("set").mkdir()
    for name in files:
        Path("set", name.partition("/")[0]).mkdir(exist_ok=True)
        if "rate" in name:
            with SigmfWriter(Path("set", name), 4e6) as writer:
                writer.write(Chunk((clip(0, 0),), 0.0, (0.0,)))
        elif not name.endswith("/"):
            clip(0, 0).tofile(Path("set", name))
    result = train("--rate", "2M", *options)
    assert (result.exit_code, cause in result.output) == (2, True), result.output


def test_a_missing_torch_is_explained(monkeypatch):
    write_clips()
    for name in [name for name in sys.modules if name.startswith("dronewatch_training")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    result = train("--rate", "2M")
    assert (result.exit_code, "training needs torch" in result.output) == (2, True)


def site(seed, *names):
    emitters = [Emitter(partial(TRANSMITTERS["wifi"], center_hz=2437e6, duty=0.2), 18, snr_bandwidth_hz=None)]
    emitters += [
        Emitter(partial(TRANSMITTERS[name], mode="lora_500hz"), 25, snr_bandwidth_hz=None) for name in names
    ]
    return Scene(20e6, (2440e6,), 0.6, emitters, seed=seed)


def chosen(scenes, annotations=()):
    """The bursts of the first scene, and their labels."""
    entries = []
    for label, scene in scenes.items():
        recording = Recording(
            label, lambda n, s=scene: (c.bands for c in s.chunks(n)), scene.sample_count, 20e6
        )
        recording = replace(recording.retuned(scene.centers_hz), annotations=() if entries else annotations)
        entries.append(LabelledRecording(label, label, lambda each=recording: each, Path(label)))
    base = Base()
    bursts = gather(entries, base, 0, False)
    first = bursts.boxes["entry"] == 0
    return bursts.boxes[first], choose(bursts, entries, base)[first]


def test_only_bursts_unlike_the_background_get_the_label():
    scene = site(1, "expresslrs")
    boxes, labels = chosen({"quad": scene, "background": site(2)})
    truth = np.array(matched_labels(boxes, scene.annotations))
    assert np.mean(truth[labels == "quad"] == "expresslrs") > 0.9
    assert np.mean(labels[truth == "expresslrs"] == "quad") > 0.6


def test_a_drone_that_was_also_on_in_the_background_is_an_error():
    scene = replace(site(1, "expresslrs"), duration_s=0.2)
    with pytest.raises(ValueError, match="like those of background"):
        chosen({"quad": scene, "background": scene})


def test_annotations_take_precedence():
    scene = replace(site(1, "expresslrs"), duration_s=0.1)
    boxes, labels = chosen({"quad": scene}, scene.annotations)
    assert set(labels[boxes["bandwidth_hz"] > 10e6]) == {"background"}
    assert set(labels[(boxes["bandwidth_hz"] < 1.5e6) & (boxes["snr_db"] > 15)]) == {"quad"}
    boxes, labels = chosen({"quad": scene}, [Annotation("quad", 0.0, 0.05, 2440e6, 20e6)])
    assert set(labels[boxes["time_s"] > 0.05]) == {""}
    assert "quad" in labels[boxes["bandwidth_hz"] > 10e6]


def test_the_sample_is_bounded_and_keeps_rare_shapes():
    reservoir, batch = Reservoir(100, np.random.default_rng(0)), np.zeros(200, BOX)
    batch["bandwidth_hz"], batch["duration_s"] = 17e6, 1e-3
    batch["bandwidth_hz"][0] = 1e6
    for entry in range(30):
        reservoir.add(batch, np.zeros((200, 3), np.float32), entry)
        assert reservoir._held <= 200
    boxes, features = reservoir.thinned()
    assert (len(features), (boxes["bandwidth_hz"] == 1e6).sum()) == (100, 30)
    assert 10 < np.median(boxes["entry"]) < 20
