# SPDX-License-Identifier: GPL-3.0-or-later
"""Without the CUDA libraries, ONNX Runtime lists the provider and then quietly runs on the processor."""

import onnxruntime
import pytest
from dronewatch.errors import InputError
from dronewatch.inference.classifier import PROVIDERS, Classifier


def test_a_provider_that_is_listed_but_does_not_load_is_noticed(monkeypatch):
    session = onnxruntime.InferenceSession

    def falling_back(model, options, providers):
        assert providers[0] == PROVIDERS["cuda"]
        return session(model, options, providers=[PROVIDERS["cpu"]])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(PROVIDERS.values()))
    monkeypatch.setattr(onnxruntime, "InferenceSession", falling_back)
    assert Classifier(provider="auto").provider == "cpu"
    with pytest.raises(InputError, match="not active"):
        Classifier(provider="cuda")
