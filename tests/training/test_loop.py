# SPDX-License-Identifier: GPL-3.0-or-later
import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from dronewatch.errors import InputError
from dronewatch_training.examples import Examples
from dronewatch_training.loop import balanced_weights, fit, loss_and_accuracy
from training.toy import SETTINGS, ToyNetwork, tones

from training import toy

SHORT = replace(SETTINGS, epochs=3)


def jitter(tensors, labels, rng):
    tensors += 0.1 * rng.standard_normal(tensors.shape, np.float32)
    return tensors


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_learns_from_a_memory_mapped_file(tmp_path, mixed_precision):
    examples = tones()
    np.save(tmp_path / "tensors.npy", examples.tensors.astype(np.float16))
    mapped = Examples(np.load(tmp_path / "tensors.npy", mmap_mode="r"), examples.labels)
    settings = replace(SETTINGS, mixed_precision=mixed_precision, label_smoothing=0.05)
    curves = fit(ToyNetwork(), mapped, settings, validation=tones(seed=1), augment=jitter)
    assert len(curves) == SETTINGS.epochs
    assert curves[-1].loss < curves[0].loss / 2
    assert curves[-1].validation_accuracy > 0.95


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tmp_path):
    def interrupt(number, epoch):
        raise KeyboardInterrupt

    whole, resumed, path = ToyNetwork(), ToyNetwork(seed=9), tmp_path / "checkpoint.pt"
    curves = fit(whole, tones(64), SHORT, augment=jitter)
    with pytest.raises(KeyboardInterrupt):
        fit(ToyNetwork(), tones(64), SHORT, augment=jitter, checkpoint=path, on_epoch=interrupt)
    assert fit(resumed, tones(64), SHORT, augment=jitter, checkpoint=path) == curves
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_foreign_or_broken_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "checkpoint.pt"
    fit(ToyNetwork(), tones(8), SHORT, checkpoint=path)
    saved = path.read_bytes()
    for examples, settings in [(tones(8, seed=1), SHORT), (tones(8), replace(SHORT, seed=1))]:
        with pytest.raises(InputError, match="other data or settings"):
            fit(ToyNetwork(), examples, settings, checkpoint=path)
    assert path.read_bytes() == saved
    for broken in (saved[:500], b"", b"some text"):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="not a readable checkpoint"):
            fit(ToyNetwork(), tones(8), SHORT, checkpoint=path)


def test_class_weights_undo_an_imbalance():
    labels = np.repeat([0, 1], [180, 20])
    examples = Examples(np.random.default_rng(0).normal(0, 1e-9, (200, 65)), labels)  # nothing to learn
    for weights, expected in [(None, 0.1), (balanced_weights(labels, 4), 0.5)]:
        network = ToyNetwork()
        fit(
            network,
            examples,
            replace(SETTINGS, epochs=40, batch_size=200, class_weights=weights, learning_rate=0.1),
        )
        rare = network.train()(*network.inputs(examples.read())).softmax(1)[:, 1].mean().item()
        assert rare == pytest.approx(expected, abs=0.07)


def test_no_batch_is_too_small_to_normalise():
    assert len(fit(ToyNetwork(), tones(17), SHORT)) == 3
    with pytest.raises(InputError, match="too few"):
        fit(ToyNetwork(), tones(1), SHORT)


def test_two_processes_under_torchrun_share_the_work_and_agree(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, *launcher, f"--master-port={port}", toy.__file__, tmp_path]
    subprocess.run(command, env=environment, check=True)
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert first["seen"] == second["seen"] == len(tones()) * SETTINGS.epochs / 2
    network = ToyNetwork()
    network.load_state_dict(first["weights"])
    for name, parameter in network.named_parameters():
        assert torch.equal(parameter, second["weights"][name])
    assert loss_and_accuracy(network, tones(seed=1))[1] > 0.95
