# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs any dronewatch model on a framer's records."""

import math
from pathlib import Path

import numpy as np
import onnxruntime

from dronewatch.arrays import Floats
from dronewatch.dsp.records import PROGRESS, TRUNCATED, Records, flagged_spacing_hz, unpack_findings
from dronewatch.errors import InputError
from dronewatch.events import Detection, Progress
from dronewatch.inference.card import CARD_KEY, DEFAULT_MODEL, ModelCard
from dronewatch.labels import OTHER

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
BATCH_FRAMES = 32
_HEADER_FIELDS = ["time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db", "flags"]


def _open_session(path: Path, provider: str, threads: int) -> onnxruntime.InferenceSession:
    if provider != "auto" and provider not in PROVIDERS:
        raise InputError(f"unknown provider {provider!r}: choose auto, {', '.join(PROVIDERS)}")
    if not path.is_file():
        raise InputError(f"there is no model file {path}: give the path of an .onnx file")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = dict.fromkeys([PROVIDERS.get(provider, PROVIDERS["cuda"]), PROVIDERS["cpu"]])
    available = [name for name in wanted if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=available)
    except Exception as error:  # ONNX Runtime's exceptions share no base class
        raise InputError(
            f"{path} is not a usable ONNX model ({error}). Give a file made by `dronewatch train`."
        ) from error


class Classifier:
    """An ONNX model with its card. `provider` becomes the one that is really in use."""

    def __init__(self, path: Path | str = DEFAULT_MODEL, provider: str = "auto", threads: int = 1) -> None:
        self._session = _open_session(Path(path), provider, threads)
        active = self._session.get_providers()[0]
        self.provider = next(name for name, long_name in PROVIDERS.items() if long_name == active)
        if provider not in ("auto", self.provider):
            raise InputError(
                f"the {provider} provider is not active. Run `./run.sh setup --gpu` and check the CUDA "
                "libraries, or choose the cpu provider."
            )
        metadata = self._session.get_modelmeta().custom_metadata_map
        if CARD_KEY not in metadata:
            raise InputError(f"{path} has no dronewatch model card. Give a file made by `dronewatch train`.")
        self.card = ModelCard.from_json(metadata[CARD_KEY])
        self._input_shapes = {port.name: tuple(port.shape[1:]) for port in self._session.get_inputs()}
        output = self._session.get_outputs()[0]
        self._output_name = output.name
        sized = all(isinstance(size, int) for shape in self._input_shapes.values() for size in shape)
        if not sized or output.shape[1:] != [len(self.card.labels)]:
            raise InputError(f"the card of {path} does not fit its network. Export the model again.")
        self.tensor_size = sum(math.prod(shape) for shape in self._input_shapes.values())

    def probabilities(self, tensors: Floats) -> Floats:
        """One row of label probabilities for each row of `tensors`."""
        result = np.empty((len(tensors), len(self.card.labels)), np.float32)
        for first in range(0, len(tensors), BATCH_FRAMES):
            batch, inputs, offset = tensors[first : first + BATCH_FRAMES], {}, 0
            for name, shape in self._input_shapes.items():
                size = math.prod(shape)
                inputs[name] = np.ascontiguousarray(batch[:, offset : offset + size]).reshape(-1, *shape)
                offset += size
            result[first : first + len(batch)] = self._session.run([self._output_name], inputs)[0]
        return result

    def detect(self, records: Records) -> list[Detection | Progress]:
        """One event for each record, in order."""
        tensors = np.asarray(records["tensor"], np.float32)
        rows = iter(self.probabilities(tensors[np.bitwise_and(records["flags"], PROGRESS) == 0]).tolist())
        events: list[Detection | Progress] = []
        for header, findings in zip(records[_HEADER_FIELDS].tolist(), records["findings"], strict=True):
            time_s, duration_s, center_hz, bandwidth_hz, snr_db, flags = header
            if flags & PROGRESS:
                events.append(Progress(time_s, center_hz, bandwidth_hz))
                continue
            probabilities = dict(zip(self.card.labels, next(rows), strict=True))
            label = max(probabilities, key=probabilities.__getitem__)
            confidence = probabilities[label]
            if confidence < self.card.rejection_threshold and label in self.card.drone_labels:
                label = OTHER
            proof = unpack_findings(findings)
            if proof and label not in self.card.own_labels:
                label, confidence = proof[0].label, proof[0].confidence
            box = (time_s, duration_s, center_hz, bandwidth_hz, snr_db, bool(flags & TRUNCATED))
            events.append(Detection(label, confidence, *box, probabilities, proof, flagged_spacing_hz(flags)))
        return events
